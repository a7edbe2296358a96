"""Ops that ONNX defines by a function, under mixed precision and auto-cast."""

import numpy as np
import onnx
import pytest
from onnx.numpy_helper import from_array
from onnx.reference import ReferenceEvaluator
from support.oracle import parse, run

from xdsl_npu import api
from xdsl_npu.dialects.npu import CompositeOp, MatMulOp
from xdsl_npu.dialects.npu.dtypes import BF16, F16, F32
from xdsl_npu.dialects.npu.tensors.types import dtype_of
from xdsl_npu.passes.precision.mixed import MixedPrecisionPass

RANDOM = np.random.default_rng(0)
FEED = {name: RANDOM.standard_normal((1, 2, 4, 8)).astype(np.float32) for name in "qkv"}
KEPT = np.tril(np.ones((4, 4), bool), -1)
"""The first row is all masked."""
LEAST = np.finfo(np.float32).min
DEVICE = """format_version = 2
name = "chip"
description = "A chip that lacks one op in bf16"
[promote]
f16 = []
bf16 = ["{}"]
[casts.native]
f32 = ["bf16"]
bf16 = ["f32"]
[casts.shorten]
"""


def attention(nodes, inputs="", **constants):
    tensors = ", ".join(f"float[1,2,n,8] {name}" for name in "qkv")
    model = parse(f"g ({tensors}{inputs}) => (float[1,2,n,8] y) {{ {nodes} }}", 23)
    model.graph.initializer.extend(from_array(np.asarray(array), name) for name, array in constants.items())
    return model


def composite_in(module):
    (op,) = (op for op in module.walk() if isinstance(op, CompositeOp))
    return op


def convert(model, feed=FEED, **options):
    """The type that the composite gets and the reason, once the results are shown to hold in true fp16."""
    module, conversion = api.from_proto(model), MixedPrecisionPass(**options)
    (decision,) = (d for d in conversion.decisions(module) if d.op == CompositeOp.name)
    conversion.apply(api.create_context(), module)
    api.verify(module)
    op, once = composite_in(module), api.to_text(module)
    assert {dtype_of(i.result) for i in op.walk() if isinstance(i, MatMulOp)} <= {dtype_of(op.result)}
    conversion.apply(api.create_context(), module)
    assert api.to_text(module) == once
    onnx.checker.check_model(result := api.to_proto(module), full_check=True)
    # Each is held against itself, since onnxruntime departs from ONNX on a row of the least f32.
    interpreted = [api.run(each, feed)["y"] for each in (module, api.from_proto(model))]
    for got, expected in ((run(result, feed)[0], run(model, feed)[0]), interpreted):
        np.testing.assert_allclose(got, expected, atol=1e-2 * np.abs(expected).max())
    return dtype_of(op.result), decision.detail


@pytest.mark.parametrize("attributes", ["", "<is_causal = 1, softcap = 20.0>", "<softmax_precision = 1>"])
def test_attention_goes_narrow(attributes):
    assert convert(attention(f"y = Attention {attributes} (q, k, v)")) == (F16, "is a matrix op")


def test_skipped_operands_and_results_stay_skipped():
    model = attention('a, "", "", s = Attention(q, k, v)  y = MatMul(s, a)')
    assert convert(model)[0] is F16
    assert convert(attention('y, pk, pv = Attention(q, k, v, "", k, v)'))[0] is F16


@pytest.mark.parametrize(("fill", "dtype"), [(-np.inf, F16), (-30, F16), (-1e4, F32), (LEAST, F32)])
@pytest.mark.parametrize("is_computed", [False, True])
def test_a_mask_goes_narrow_only_if_masked_rows_stay_the_same(fill, dtype, is_computed):
    kept = KEPT | np.eye(4, dtype=bool) if np.isinf(fill) else KEPT
    zero, fill = np.float32(0), np.float32(fill)
    if is_computed:
        model = attention(
            "m = Where(c, zero, fill)  y = Attention(q, k, v, m)", ", bool[n,n] c", zero=zero, fill=fill
        )
    else:
        model = attention("y = Attention(q, k, v, m)", m=np.where(kept, zero, fill))
    assert convert(model, FEED | ({"c": kept} if is_computed else {}))[0] is dtype


def test_a_mask_that_is_an_input_needs_samples(tmp_path):
    model = attention("y = Attention(q, k, v, m)", ", float[n,n] m")
    for fill, dtype in ((LEAST, F32), (-5, F16)):
        feed = FEED | {"m": np.where(KEPT, 0, fill).astype(np.float32)}
        assert convert(model, feed) == (F32, "adds a mask to its scores that no sample bounds")
        np.savez(tmp_path / "x.npz", **feed)
        assert convert(model, feed, calibrate=(str(tmp_path),))[0] is dtype


def test_scores_that_overflow_keep_it_wide(tmp_path):
    large = {name: array * 300 for name, array in FEED.items()}
    np.savez(tmp_path / "x.npz", **large)
    dtype, detail = convert(attention("y = Attention(q, k, v)"), large, calibrate=(str(tmp_path),))
    assert dtype is F32 and detail.startswith("a value inside it reaches")
    model = attention("a = Mul(q, gain)  b = Mul(k, gain)  y = Attention(a, b, v)", gain=np.float32(400))
    dtype, detail = convert(model)
    assert dtype is F32 and detail.startswith("a value inside it may reach")


def test_other_composites_follow_their_neighbours_or_their_bodies():
    angles = RANDOM.standard_normal((1, 4, 4)).astype(np.float32)
    constants = {"cos": np.cos(angles), "sin": np.sin(angles), "w": np.eye(8, dtype=np.float32)}
    for node, dtype in (
        ("RotaryEmbedding(a, cos, sin)", F16),
        ("MeanVarianceNormalization <axes = [2, 3]> (a)", F32),
    ):
        model = attention(f"a = MatMul(q, w)  b = {node}  y = MatMul(b, w)", **constants)
        assert convert(model)[0] is dtype


def test_it_is_requested_by_its_onnx_name():
    assert convert(attention("y = Attention(q, k, v)"), wide_ops=("Attention",)) == (F32, "by op type")


@pytest.mark.parametrize(("listed", "dtype"), [("softmax", F32), ("erf", BF16)])
def test_a_device_promotes_it_for_an_op_of_its_body(listed, dtype, tmp_path):
    model = attention("y = Attention(q, k, v)")
    device = tmp_path / "chip.toml"
    device.write_text(DEVICE.format(listed))
    narrow, direct = api.from_proto(model), api.from_proto(model)
    api.optimize(narrow, api.pipeline(0, precision="bf16"))
    assert dtype_of(composite_in(narrow).result) is BF16
    api.optimize(narrow, api.pipeline(0, device=device))
    api.optimize(direct, api.pipeline(0, precision="bf16", device=device))
    for module in (narrow, direct):
        assert dtype_of(composite_in(module).result) is dtype
        (got,) = ReferenceEvaluator(api.to_proto(module)).run(None, FEED)
        np.testing.assert_allclose(got, run(model, FEED)[0], atol=0.05)
