"""The whole product on a real model."""

import numpy as np
import onnx
import pytest
from support.commands import npu_opt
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
