"""Runs what `npu-opt --partition` wrote: the device's parts in Qualcomm's emulator, the others on the CPU.

    python examples/hexagon/emulator.py PARTS INPUTS.npz [ORIGINAL.onnx]

With the original model, it says how far each output is from that model's. Needs the extra `hexagon`.
"""

import argparse
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnxruntime
import onnxruntime_qnn

PROVIDER = "QNNExecutionProvider"
SNAPDRAGON_8_GEN_3 = {"soc_model": "57", "htp_arch": "75", "enable_htp_fp16_precision": "1"}


def plain_options() -> onnxruntime.SessionOptions:
    """Options under which onnxruntime rewrites nothing, so that a compiler sees the model as written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    return options


def on_hexagon(model: Path | bytes) -> onnxruntime.InferenceSession:
    """A session in the emulator. Raises unless Qualcomm's compiler takes the whole model."""
    onnxruntime.disable_telemetry_events()
    if PROVIDER not in (device.ep_name for device in onnxruntime.get_ep_devices()):
        onnxruntime.register_execution_provider_library(PROVIDER, onnxruntime_qnn.get_library_path())
    options = plain_options()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    options.add_provider_for_devices(
        [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER],
        {"backend_path": onnxruntime_qnn.get_qnn_htp_path(), **SNAPDRAGON_8_GEN_3},
    )
    session = onnxruntime.InferenceSession(model, options)
    session.disable_fallback()
    return session


def on_cpu(model: Path | bytes) -> onnxruntime.InferenceSession:
    """A session on the CPU."""
    return onnxruntime.InferenceSession(model, plain_options(), ["CPUExecutionProvider"])


def run(session: onnxruntime.InferenceSession, values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The session's outputs by name. It takes what it needs from `values`."""
    results = session.run(None, {wanted.name: values[wanted.name] for wanted in session.get_inputs()})
    return {output.name: result for output, result in zip(session.get_outputs(), results)}


def run_parts(folder: Path, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The inputs and every part's outputs, by name."""
    values = dict(inputs)
    for part in json.loads((folder / "parts.json").read_bytes())["parts"]:
        open_session = on_hexagon if part["engine"] == "device" else on_cpu
        values |= run(open_session(folder / part["file"]), values)
    return values


def share_of_peak(expected: np.ndarray, found: np.ndarray) -> float:
    """The largest difference, over the largest expected magnitude. Infinite if the shapes differ."""
    if expected.shape != found.shape:
        return np.inf
    wide = expected.astype(np.float64)
    return float(np.abs(wide - found).max(initial=0) / (np.abs(wide).max(initial=0) or 1))


def main() -> None:
    parser = argparse.ArgumentParser(description="Run a partitioned model in Qualcomm's emulator.")
    parser.add_argument("parts", type=Path)
    parser.add_argument("inputs", type=Path)
    parser.add_argument("original", type=Path, nargs="?")
    args = parser.parse_args()
    inputs = dict(np.load(args.inputs))
    values = run_parts(args.parts, inputs)
    if args.original is None:
        for name in sorted(values.keys() - inputs.keys()):
            print(f"{name}: {values[name].dtype}{list(values[name].shape)}")
        return
    for name, expected in run(on_cpu(args.original), inputs).items():
        print(f"{name}: off by {share_of_peak(expected, values[name]):.2%} of its peak")


if __name__ == "__main__":
    main()
