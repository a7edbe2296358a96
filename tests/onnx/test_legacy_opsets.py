"""Opsets below 7. onnxruntime has kernels for few of these forms, so NumPy is the oracle."""

import numpy as np
import onnx
import pytest
from support.commands import npu_opt
from support.oracle import parse, run

from xdsl_npu import api

X = np.random.default_rng(0).standard_normal((2, 3, 4, 3)).astype(np.float32)
V = np.float32([1, 2, 4])
CHANNELS = V[:, None, None]
CONSTANTS = "float[3] v = {1, 2, 4}, float two = {2}, float one = {1}, float[2] parts = {1, 2}"


def model_of(nodes, opset, result="float"):
    return parse(f"g (float[n,3,4,3] x) => ({result}[] y) <{CONSTANTS}> {{ {nodes} }}", opset)


@pytest.mark.parametrize(
    "opset, nodes, expected",
    [
        (1, "y = Relu <consumed_inputs = [0]> (x)", np.maximum(X, 0)),
        (6, "y = Add <broadcast = 1> (x, v)", X + V),
        (6, "y = Sub <broadcast = 1, axis = 1> (x, v)", X - CHANNELS),
        (1, "y = Mul <broadcast = 1, axis = -3, consumed_inputs = [0, 0]> (x, v)", X * CHANNELS),
        (6, "y = Div <broadcast = 1, axis = 3> (x, two)", X / 2),
        (6, "y = Less <broadcast = 1, axis = 1> (x, v)", np.less(X, CHANNELS)),
        (6, "y = PRelu (x, v)", np.where(X < 0, X * CHANNELS, X)),
        (
            6,
            "y = BatchNormalization <is_test = 1, epsilon = 0.0> (x, v, v, v, v)",
            (X - CHANNELS) * CHANNELS**0.5 + CHANNELS,
        ),
        (6, "y, mask = Dropout <is_test = 1> (x)", X),
        (1, 'y = Cast <to = "INT32"> (x)', X.astype(np.int32)),
        (1, "y = Concat (x, x)", np.concatenate([X, X], 1)),
        (1, "y = GlobalLpPool <p = 1.0> (x)", abs(X).sum((2, 3), keepdims=True)),
        (1, "y = Pad <paddings = [0, 0, 1, 0, 0, 0, 0, 2]> (x)", np.pad(X, [(0, 0), (0, 0), (1, 0), (0, 2)])),
        (4, "y = Reshape <shape = [0, -1]> (x)", X.reshape(2, -1)),
        (1, "y = Selu (x)", 1.0507 * np.where(X < 0, 1.6732 * np.expm1(X), X)),
        (1, "first, y = Split <axis = 1> (x, parts)", X[:, 1:]),
        (1, "y = Tile (x, two, one)", np.tile(X, (1, 2, 1, 1))),
        (1, "y = Upsample <height_scale = 2.0, width_scale = 3.0> (x)", X.repeat(2, 2).repeat(3, 3)),
        (
            6,
            "f = Flatten <axis = 3> (x) y = Gemm <broadcast = 1, transA = 1> (f, f, v)",
            X.reshape(-1, 3).T @ X.reshape(-1, 3) + V,
        ),
        (
            6,
            "m = ReduceMax <keepdims = 0> (x) c = Less (one, m) y = If (c) <"
            "then_branch = a () => (float[] p) { p = Add <broadcast = 1, axis = 1> (x, v) }, "
            "else_branch = b () => (float[] q) { q = Neg (x) }>",
            X + CHANNELS,
        ),
    ],
)
def test_a_node_keeps_its_meaning(opset, nodes, expected):
    kind = {"b": "bool", "i": "int32", "f": "float"}[expected.dtype.kind]
    module = api.from_proto(model_of(nodes, opset, kind))
    result = api.to_proto(module)
    onnx.checker.check_model(result, full_check=True)
    assert result.opset_import[0].version == 7
    for got in (api.run(module, {"x": X})["y"], *run(api.to_proto(module, opset=13), {"x": X})):
        np.testing.assert_allclose(got, expected, 1e-5, 1e-6, strict=True)


@pytest.mark.parametrize(
    "opset, nodes, words",
    [
        (6, "y = Dropout <is_test = 0> (x)", "it trains"),
        (1, "y = GlobalLpPool <p = 1.5> (x)", "its p is 1.5"),
        (1, 'y = Cast <to = "REAL"> (x)', "malformed"),
        (1, "y = Upsample (x)", "malformed"),
        (1, "y = Tile (x, x, one)", "'x' must be a constant"),
    ],
)
def test_a_node_without_a_later_form_is_named(opset, nodes, words):
    with pytest.raises(api.NpuError, match=f"gives 'y'.*{words}"):
        api.from_proto(model_of(nodes, opset))


def test_the_user_hears_that_the_opset_rose(tmp_path):
    onnx.save(model_of("y = Relu (x)", 6), tmp_path / "old.onnx")
    assert "was at opset 6" in npu_opt(tmp_path / "old.onnx", "-o", tmp_path / "new.onnx").err
