"""The nine opset-9 networks in the onnx wheel go through import, text and export."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from support.layers import assert_close, in_onnxruntime, normal
from xdsl.context import Context
from xdsl.dialects.builtin import Builtin
from xdsl.dialects.func import Func

from xdsl_npu.dialects.npu import NPU
from xdsl_npu.interop.mlir import parse_mlir, print_mlir
from xdsl_npu.interop.onnx import backend
from xdsl_npu.interop.onnx.exporter import to_proto
from xdsl_npu.interop.onnx.importer import from_proto

FOLDER = Path(onnx.__file__).parent / "backend/test/data/light"
QUICK = ("squeezenet", "shufflenet", "inception_v1")
LARGE = ("bvlc_alexnet", "densenet121", "inception_v2", "resnet50", "vgg19", "zfnet512")
"""These take seconds each, so they run with the downloaded models."""


def with_logits(model):
    """All weights are equal, so the probabilities are too, whatever came before them."""
    last = next((node for node in model.graph.node if node.op_type == "Softmax"), None)
    if last is not None:
        model.graph.output.append(onnx.helper.make_empty_tensor_value_info(last.input[0]))
    return model


@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(name, marks=pytest.mark.model) for name in LARGE)])
def test_light_model(name):
    model = with_logits(onnx.load(FOLDER / f"light_{name}.onnx"))
    defaults = {tensor.name for tensor in model.graph.initializer}
    (image,) = (value for value in model.graph.input if value.name not in defaults)
    shape = [dim.dim_value for dim in image.type.tensor_type.shape.dim]
    inputs = {image.name: normal(np.random.default_rng(0), *shape)}
    context = Context()
    for dialect in (Builtin, Func, NPU):
        context.load_dialect(dialect)
    text = print_mlir(from_proto(model))
    assert "npu.opaque" not in text
    exported = to_proto(parse_mlir(text, context))
    onnx.checker.check_model(exported, full_check=True)
    assert (exported.opset_import[0].version, exported.ir_version) == (9, model.ir_version)
    expected = in_onnxruntime(model, inputs)
    assert np.isfinite(expected[-1]).all()
    assert_close(in_onnxruntime(exported, inputs), expected, 0)
    assert_close(backend.run_model(model, inputs)[-1:], expected[-1:], 1e-3)
