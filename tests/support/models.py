"""Real models, for the tests marked `model`."""

from pathlib import Path

import numpy as np


def minilm():
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))


def minilm_inputs(batch, sequence):
    mask = np.ones((batch, sequence), np.int64)
    mask[-1, -3:] = 0
    ids = np.random.default_rng(0).integers(1000, 20000, (batch, sequence))
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
