"""The small models in tests/cases, each with a trap that optimisers are known to fall into."""

import json
from pathlib import Path

import numpy as np
import onnx.parser

FOLDER = Path(__file__).parents[1] / "cases"
CASES = json.loads((FOLDER / "cases.json").read_text())
FOLDERS = {
    name: (folder, case)
    for folder in (FOLDER, FOLDER / "soundness", FOLDER / "shipped", FOLDER / "fitting")
    for name, case in json.loads((folder / "cases.json").read_text()).items()
}
FLAGGED = {name: case for name, (folder, case) in FOLDERS.items() if folder != FOLDER}
"""The cases that may name their flags, and say what the output must hold."""


def load_case(name):
    folder, case = FOLDERS[name]
    model = onnx.parser.parse_model((folder / f"{name}.onnxtxt").read_text())
    feeds = [
        {key: np.array(array["data"], array["dtype"]).reshape(array["shape"]) for key, array in feed.items()}
        for feed in case["feeds"]
    ]
    return model, feeds
