"""The whole product on a real model."""

import json

import numpy as np
import onnx
import pytest
from support.commands import npu_diff, npu_opt
from support.models import minilm, minilm_inputs
from support.oracle import op_types, run

from xdsl_npu import api

pytestmark = pytest.mark.model


def assert_matches(path, sizes=((2, 16), (3, 27))):
    for size in sizes:
        feed = minilm_inputs(*size)
        np.testing.assert_allclose(run(path, feed)[0], run(minilm(), feed)[0], atol=2e-5)


def test_text_for_a_device_is_small_known_ordered_and_exports(tmp_path):
    text = tmp_path / "out.mlir"
    npu_opt(minilm(), "-O1", "--device", "ascend910b", "--profile", "-o", text).succeeded()
    assert text.stat().st_size < 1e6
    assert npu_opt(text).succeeded() == text.read_text()

    function = api.entry_function(api.load(text))
    shapes = api.analyze_shapes(function)
    assert [part.name for part in shapes.symbols] == ["batch_size", "sequence_length"]
    assert all(shapes.is_resolved(value) and value.type == fact.type for value, fact in shapes.facts.items())
    marker, *others = function.body.ops
    after = {marker}
    for op in others:
        assert any(value.owner in after for value in op.operands), op
        after.add(op)
    assert marker.name == "npu.start_of_sequence"

    npu_opt(text, "-o", tmp_path / "out.onnx").succeeded()
    assert_matches(tmp_path / "out.onnx")


def test_o3_holds_under_check_and_leaves_fewer_nodes_than_the_best_peer(tmp_path):
    npu_opt(minilm(), "-O3", "--check", "-o", tmp_path / "out.onnx").succeeded()
    assert len(op_types(onnx.load(tmp_path / "out.onnx"))) < 323
    assert_matches(tmp_path / "out.onnx")


def test_with_fixed_sizes_no_shape_op_remains(tmp_path):
    sizes = "--dim", "batch_size=2", "--dim", "sequence_length=16"
    npu_opt(minilm(), *sizes, "-o", tmp_path / "out.onnx").succeeded()
    assert "Shape" not in op_types(onnx.load(tmp_path / "out.onnx"))
    assert_matches(tmp_path / "out.onnx", [(2, 16)])


def test_the_interpreter_matches_onnxruntime():
    feed = minilm_inputs(2, 16)
    (got,) = api.run(api.load(minilm()), feed).values()
    np.testing.assert_allclose(got, run(minilm(), feed)[0], atol=2e-5)


def test_o3_holds_in_onnxruntime(tmp_path):
    outcome = npu_opt(minilm(), "-O3", "--check-with", "onnxruntime", "-o", tmp_path / "out.onnx")
    assert outcome.status == 0 and "the results hold in onnxruntime" in outcome.err


def test_diff_names_the_layer_of_an_altered_weight_first(tmp_path):
    model = onnx.load(minilm())
    (node,) = (node for node in model.graph.node if node.name == "/encoder/layer.3/intermediate/dense/MatMul")
    (tensor,) = (tensor for tensor in model.graph.initializer if tensor.name == node.input[1])
    weight = onnx.numpy_helper.to_array(tensor).copy()
    weight[5, 7] += 0.05
    tensor.CopyFrom(onnx.numpy_helper.from_array(weight, tensor.name))
    onnx.save(model, tmp_path / "altered.onnx")
    data = json.loads(npu_diff(minilm(), tmp_path / "altered.onnx", "--json").succeeded())
    assert data["first_jump"] == data["first_difference"] == node.output[0]
    assert [row["name"] for row in data["changed_constants"]] == [tensor.name]
    text = npu_diff(minilm(), tmp_path / "altered.onnx").succeeded()
    assert next(line for line in text.splitlines() if "jump" in line).startswith(node.output[0])


def test_diff_takes_the_rounding_of_fp16_for_no_jump(tmp_path):
    npu_opt(minilm(), "--precision", "fp16", "-o", tmp_path / "half.onnx").succeeded()
    data = json.loads(npu_diff(minilm(), tmp_path / "half.onnx", "--json").succeeded())
    assert data["first_jump"] is None and data["first_difference"] is not None
    assert all(40 < row["sqnr_db"] < 100 for row in data["values"] if row["error"])
