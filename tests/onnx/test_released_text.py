"""Text in which the first release carried, as `npu.opaque`, ops that are modelled today."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from support.commands import npu_opt
from support.oracle import op_types, run

from xdsl_npu import api
from xdsl_npu.dialects.npu import OpaqueOp

TEXT = Path(__file__).parent / "released" / "carried.mlir"
"""What that release wrote for the model beside it. Never regenerate it."""


@pytest.mark.parametrize("flags", [["-O0"], ["-O3"], ["-O3", "--precision", "fp16"]])
def test_the_text_still_exports_the_model(flags, tmp_path):
    original = onnx.parser.parse_model(TEXT.with_suffix(".onnxtxt").read_text())
    npu_opt(TEXT, *flags, "-o", tmp_path / "out.onnx").succeeded()
    exported = onnx.load(tmp_path / "out.onnx")
    onnx.checker.check_model(exported, full_check=True)
    assert exported.opset_import == original.opset_import and exported.graph.input == original.graph.input
    assert op_types(exported) == op_types(original)
    x = np.random.default_rng(0).standard_normal((3, 4), np.float32)
    feed = {"x": x, "rows": [-x], "bias": x[0], "boxes": x[None, :2], "scores": x[None, :1, :2]}
    for got, want in zip(run(exported, feed), run(original, feed), strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


def test_the_model_has_no_carried_standard_op_today():
    assert "npu.opaque" in api.to_text(api.load(TEXT))
    module = api.load(TEXT.with_suffix(".onnxtxt"))
    assert all(op.domain for op in module.walk() if isinstance(op, OpaqueOp))
