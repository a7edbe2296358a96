"""The small models in tests/cases, each with a trap that optimisers are known to fall into."""

import json
from pathlib import Path

import numpy as np
import onnx.parser

FOLDER = Path(__file__).parents[1] / "cases"
CASES = json.loads((FOLDER / "cases.json").read_text())


def load_case(name):
    model = onnx.parser.parse_model((FOLDER / f"{name}.onnxtxt").read_text())
    feeds = [
        {key: np.array(array["data"], array["dtype"]).reshape(array["shape"]) for key, array in feed.items()}
        for feed in CASES[name]["feeds"]
    ]
    return model, feeds
