"""The small models in tests/cases, each with a trap that optimisers are known to fall into."""

import json
from pathlib import Path

import numpy as np
import onnx.parser

FOLDER = Path(__file__).parents[1] / "cases"
CASES = json.loads((FOLDER / "cases.json").read_text())
SOUNDNESS = json.loads((FOLDER / "soundness" / "cases.json").read_text())


def load_case(name):
    folder = FOLDER if name in CASES else FOLDER / "soundness"
    model = onnx.parser.parse_model((folder / f"{name}.onnxtxt").read_text())
    feeds = [
        {key: np.array(array["data"], array["dtype"]).reshape(array["shape"]) for key, array in feed.items()}
        for feed in (CASES | SOUNDNESS)[name]["feeds"]
    ]
    return model, feeds
