"""The peak memory of -O3 on a model that lists its weight as numbers, in each field that can.

python benchmarks/listed_weights.py [MEGABYTES]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from measuring import header, measure, program, row, target
from onnx import helper, numpy_helper

TYPES = {
    "int64_data": np.int64,
    "int32_data": np.int32,
    "uint64_data": np.uint64,
    "float_data": np.float32,
    "double_data": np.float64,
    "value_ints": np.int64,
    "value_floats": np.float32,
}
FORMS = [(field, "initializer") for field in TYPES if field.endswith("data")]
FORMS += [(field, "Constant") for field in ("int64_data", "float_data", "value_ints", "value_floats")]


def lookup(table: np.ndarray, field: str, holder: str) -> onnx.ModelProto:
    """A model that gathers from `table`."""
    code = helper.np_dtype_to_tensor_dtype(table.dtype)
    graph = helper.make_graph(
        [],
        "lookup",
        [helper.make_tensor_value_info("index", onnx.TensorProto.INT64, ["n"])],
        [helper.make_tensor_value_info("found", code, ["n"])],
    )
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)])
    described = {"name": "table", "data_type": code, "dims": table.shape}
    if holder == "initializer":
        numbers = getattr(model.graph.initializer.add(**described), field)
    else:
        attributes = model.graph.node.add(op_type="Constant", output=["table"]).attribute
        if field.endswith("data"):
            numbers = getattr(attributes.add(name="value", type="TENSOR", t=described).t, field)
        else:
            kind = field.removeprefix("value_")
            numbers = getattr(attributes.add(name=field, type=kind.upper()), kind)
    for part in np.array_split(table, 64):
        numbers.extend(part.tolist())
    model.graph.node.append(helper.make_node("Gather", ["table", "index"], ["found"]))
    return model


def written_table(path: Path) -> np.ndarray:
    graph = onnx.load(path).graph
    (tensor,) = [*graph.initializer, *(n.attribute[0].t for n in graph.node if n.op_type == "Constant")]
    return numpy_helper.to_array(tensor)


def main(megabytes: str = "160") -> int:
    header(f"{megabytes} MB in", "Of", "Seconds", "MB")
    peak = 0.0
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "in.onnx"), Path(folder, "out.onnx")
        for field, holder in FORMS:
            size = int(float(megabytes) * 1e6) // np.dtype(TYPES[field]).itemsize
            table = np.random.default_rng(0).integers(-1000, 10**6, size).astype(TYPES[field])
            onnx.save(lookup(table, field, holder), source)
            cost = measure([program("npu-opt"), source, "-O3", "-o", output])
            np.testing.assert_array_equal(written_table(output), table, strict=True)
            row(field, holder, f"{cost.seconds:.2f}", f"{cost.megabytes:.0f}")
            peak = max(peak, cost.megabytes)
    print()
    return int(not target("Peak memory, MB", peak, 150))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
