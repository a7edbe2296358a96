"""Mixed precision treats onnxruntime's ops as it does the ops that they are made of."""

import numpy as np
import pytest
from support.oracle import run
from support.ort_forms import FORMS

from xdsl_npu import api
from xdsl_npu.passes.precision.mixed import MixedPrecisionPass


def with_weights(name, **changes):
    """The model for a form whose first operand alone is an input, and the array for that."""
    arrays = FORMS[name].arrays()
    arrays |= {key: arrays[key] * factor for key, factor in changes.items()}
    return FORMS[name].model(arrays, constants=list(arrays)[1:]), {"in0": arrays["in0"]}


def decision(model, **options):
    (found,) = MixedPrecisionPass(**options).decisions(api.from_proto(model))
    return found.dtype, found.cause


@pytest.mark.parametrize("name", ["attention_past", "mha_cross", "gqa_uneven", "conv_relu", "product"])
def test_products_go_narrow_and_stay_close(name):
    model, feed = with_weights(name)
    assert decision(model) == ("f16", "matrix")
    module = api.from_proto(model)
    api.optimize(module, api.pipeline(3, precision="fp16"))
    for got, wanted in zip(run(api.to_proto(module), feed), run(model, feed), strict=True):
        np.testing.assert_allclose(got, wanted, 5e-3, 5e-3, strict=True)


@pytest.mark.parametrize("name", ["layer_norm", "rms_norm", "skip_norm_sum", "skip_rms_norm_sum", "embed"])
def test_norms_stay_wide(name):
    assert decision(with_weights(name)[0]) == ("f32", "sensitive")


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("product", {"in1": 1.5e4}),
        ("conv_sigmoid", {"in1": 1e4}),
        ("attention", {"in1": 300}),
    ],
)
def test_a_product_inside_that_would_overflow_keeps_the_op_wide(name, changes):
    """The weights themselves fit, and so would the results."""
    assert decision(with_weights(name, **changes)[0]) == ("f32", "overflow")


@pytest.mark.parametrize(("gain", "expected"), [(1, ("f16", "matrix")), (500, ("f32", "overflow"))])
def test_samples_show_the_scores_inside_attention(tmp_path, gain, expected):
    model, feed = with_weights("attention", in0=gain)
    np.savez(tmp_path / "sample.npz", **feed)
    assert np.abs(run(model, feed)[0]).max() < 5000
    assert decision(model, calibrate=(str(tmp_path / "sample.npz"),)) == expected


def test_no_op_gets_a_type_that_onnxruntime_does_not_define_for_it():
    assert decision(with_weights("conv")[0], precision="bf16") == ("f32", "fixed")
    assert decision(with_weights("product")[0], precision="bf16") == ("bf16", "matrix")


def test_deciding_leaves_no_reader_behind():
    module = api.from_proto(with_weights("attention_past")[0])
    MixedPrecisionPass().apply(api.create_context(), module)
    ops = set(module.walk())
    assert all(use.operation in ops for op in ops for value in op.operands for use in value.uses)
