"""Runs ONNX's node cases through the backend. The conformance test and the support table share this."""

import warnings
from functools import cache
from typing import NamedTuple

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests
from xdsl_npu.dialects.npu import NpuError
from xdsl_npu.interop.onnx import backend


class Outcome(NamedTuple):
    case: object
    verdict: str
    """passed, random (right shape and type; the draws are our own), refused or wrong."""
    detail: str = ""


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def draws_random_numbers(case):
    return any(word in case.name for word in ("bernoulli", "random")) or (
        "training_dropout" in case.name and "zero_ratio" not in case.name
    )


def compare(case, got, want):
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if draws_random_numbers(case):
        return
    if want.dtype.kind in "biu":
        np.testing.assert_array_equal(got, want)
    else:
        # ONNX's own runner allows bf16 two steps of its last bit.
        rtol = max(case.rtol, 2**-6) if want.dtype.name == "bfloat16" else case.rtol
        np.testing.assert_allclose(got.astype(np.float64), want.astype(np.float64), rtol, case.atol)


def judge(case, model=None):
    try:
        prepared = backend.prepare(model or case.model)
        for inputs, expected in case.data_sets:
            outputs = prepared.run([as_array(value) for value in inputs])
            for got, want in zip(outputs, expected, strict=True):
                compare(case, got, as_array(want))
    except NpuError as error:
        return Outcome(case, "refused", str(error))
    except AssertionError as error:
        return Outcome(case, "wrong", str(error))
    return Outcome(case, "random" if draws_random_numbers(case) else "passed")


@cache
def cases():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return load_model_tests(kind="node")


@cache
def outcomes():
    return [judge(case) for case in cases()]
