"""Compiles a generated model with external data, beside a plain copy of its files.

python benchmarks/large_model.py [GIGABYTES]
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from measuring import Command, alternate, header, program, row, target
from onnx import TensorProto, helper

WIDTH = 4096
LAYER_BYTES = WIDTH * WIDTH * 4


def generate(folder: Path, layers: int) -> None:
    block = np.random.default_rng(0).normal(0, 0.01, (WIDTH, WIDTH)).astype(np.float32)
    nodes: list[onnx.NodeProto] = []
    weights: list[TensorProto] = []
    with (folder / "model.data").open("wb") as data:
        for layer in range(layers):
            weight = TensorProto(name=f"w{layer}", data_type=TensorProto.FLOAT, dims=block.shape)
            weight.data_location = TensorProto.EXTERNAL
            for key, value in (("location", "model.data"), ("offset", data.tell()), ("length", LAYER_BYTES)):
                weight.external_data.add(key=key, value=str(value))
            np.roll(block, layer).tofile(data)
            weights.append(weight)
            nodes.append(helper.make_node("MatMul", [f"x{layer}", weight.name], [f"y{layer}"]))
            nodes.append(helper.make_node("Relu", [f"y{layer}"], [f"x{layer + 1}"]))
    given, result = (
        helper.make_tensor_value_info(f"x{i}", TensorProto.FLOAT, ["n", WIDTH]) for i in (0, layers)
    )
    graph = helper.make_graph(nodes, "large", [given], [result], weights)
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)])
    (folder / "model.onnx").write_bytes(model.SerializeToString())


def main(gigabytes: str = "5") -> int:
    with tempfile.TemporaryDirectory() as temporary:
        source, output = Path(temporary, "in"), Path(temporary, "out")
        source.mkdir()
        output.mkdir()
        generate(source, round(float(gigabytes) * 1e9 / LAYER_BYTES))

        def clear(name: str) -> None:
            for path in output.iterdir():
                path.unlink()

        commands: dict[str, Command] = {
            "cp": [shutil.which("cp") or "cp", *source.iterdir(), output],
            "npu-opt -O3": [program("npu-opt"), source / "model.onnx", "-O3", "-o", output / "model.onnx"],
        }
        costs = alternate(commands, 3, clear)
    header(f"{gigabytes} GB", "Seconds", "MB")
    for name, cost in costs.items():
        row(name, f"{cost.seconds:.2f}", f"{cost.megabytes:.0f}")
    print()
    own, allowed = costs["npu-opt -O3"], 1.5 * costs["cp"].seconds + 2
    return int(
        not all(
            [target("Peak memory, MB", own.megabytes, 400), target("Seconds", own.seconds, round(allowed, 2))]
        )
    )


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
