"""Arithmetic on sizes wraps and rounds as its element type does, and is followed where it is exact."""

# ruff: noqa: E501

from itertools import product

import numpy as np
import pytest
from onnx import numpy_helper
from support.oracle import op_types, optimised, parse, run

from xdsl_npu import api

CONSTANTS = {
    **{
        f"l{name}": np.int64(value)
        for name, value in {"0": 0, "1": 1, "2": 2, "4": 4, "10": 10, "4097": 4097}.items()
    },
    "lhuge": np.int64(2**62 + 2**61),
    "lmax": np.int64(2**63 - 1),
    "l1e9": np.int64(10**9),
    **{f"i{value}": np.int32(value) for value in (0, 1, 10, 1_000_000_000, 2**31 - 1)},
    **{f"f{value}": np.float32(value) for value in (0, 1, 2, 3, 4097, 2**24)},
    "half": np.float32(0.5),
    "minus0": np.float32(-0.0),
    **{name: np.float64(value) for name, value in {"d1": 1, "d4097": 4097, "d2to24": 2**24}.items()},
    **{f"v{n}".replace("-", "_"): np.array([n]) for n in (-1, 0, 1, 2, 3)},
}
SIZES = [(0, 3), (1, 1), (2, 6), (3, 2), (4097, 0), (50_001, 1)]
PRELUDE = """s = Shape(x) n = Gather(s, l0) m = Gather(s, l1) ni = Cast <to = 6> (n) nf = Cast <to = 1> (n)
    nd = Cast <to = 11> (n) least = Cast <to = 6> (k)"""

# Treating each as algebra over the integers would give another result at one of SIZES.
INEXACT = {
    "i64 product": ("int64", "a = Mul(n, lhuge) y = Div(a, lhuge)"),
    "i64 sum": ("bool", "a = Add(n, lmax) y = Greater(a, l0)"),
    "i64 power": ("bool", "a = Mul(n, n) b = Mul(a, a) c = Mul(b, b) y = Less(c, l0)"),
    "i64 reduction": ("bool", "a = Expand(n, v3) b = Mul(a, a) c = ReduceProd <keepdims = 0> (b) y = Less(c, l0)"),
    "i32 product": ("int32", "a = Mul(ni, i1000000000) y = Mod(a, i10)"),
    "i32 square": ("bool", "a = Mul(ni, ni) y = Less(a, i0)"),
    "i32 sum": ("bool", "a = Add(ni, i2147483647) y = Greater(a, i0)"),
    "a cast to i32": ("int64", "a = Mul(n, l1e9) b = Cast <to = 6> (a) y = Cast <to = 7> (b)"),
    "abs of data": ("bool", "a = Abs(least) y = Less(a, i0)"),
    "negated data": ("int64", "a = Neg(least) b = Cast <to = 7> (a) c = Cast <to = 7> (least) y = Add(b, c)"),
    "f32 sum": ("int64", "a = Add(nf, f16777216) b = Sub(a, f16777216) y = Cast <to = 7> (b)"),
    "f32 product": ("int64", "a = Mul(nf, f4097) b = Cast <to = 7> (a) y = Mod(b, l4097)"),
    "a cast to f32": ("int64", "a = Mul(n, n) b = Cast <to = 1> (a) c = Cast <to = 7> (b) y = Sub(c, a)"),
    "f64 sum": ("int64", "a = Mul(nd, d2to24) b = Mul(a, d2to24) c = Add(b, d1) d = Sub(c, b) y = Cast <to = 7> (d)"),
    "f64 product": ("int64", "a = Mul(nd, nd) b = Mul(a, nd) c = Mul(b, d4097) d = Cast <to = 7> (c) y = Mod(d, l4097)"),
    "a product with -0.0": ("float", "a = Mul(nf, minus0) y = Reciprocal(a)"),
    "a negative size times 0.0": ("float", "a = Neg(nf) b = Mul(a, f0) y = Reciprocal(b)"),
    "a computed -1": ("bool[2]", "a = Sub(n, l4) b = Max(a, v_1) c = Min(b, v1) t = Concat <axis = 0> (c, v2) r = Reshape(x, t) u = Shape(r) y = Greater(u, v1)"),
}  # fmt: skip

# Each is 0 at every size, which inference must see.
EXACT = {
    "sizes of one tensor": "a = Mul(n, m) b = Mul(a, l10) c = Div(b, l10) d = Size(x) y = Sub(c, d)",
    "i32 within its range": "a = Sub(ni, i1) b = Cast <to = 7> (a) c = Sub(n, l1) y = Sub(b, c)",
    "f32 times a power of two": "a = Mul(nf, f2) b = Cast <to = 7> (a) c = Add(n, n) y = Sub(b, c)",
    "f32 halved": "a = Mul(nf, half) b = Floor(a) c = Cast <to = 7> (b) d = Div(n, l2) y = Sub(c, d)",
    "the length of an axis": "j = Concat <axis = 0> (x, x, x) t = Shape(j) a = Gather(t, l0) b = Cast <to = 1> (a) c = Cast <to = 7> (b) y = Sub(c, a)",
}  # fmt: skip


def model_of(result_type, nodes):
    model = parse(f"g (float[N, M] x, int64 k) => ({result_type} y) {{ {PRELUDE} {nodes} }}")
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(v), n) for n, v in CONSTANTS.items())
    return model


def assert_same_results(model, result):
    compared = 0
    for shape in SIZES:
        feed = {"x": np.zeros(shape, np.float32), "k": np.array(-(2**31))}
        try:
            (want,) = run(model, feed)
        except Exception:  # onnxruntime has no common base class for its refusals
            continue
        np.testing.assert_array_equal(run(result, feed)[0], want, f"at {shape}", strict=True)
        compared += 1
    assert compared >= 2


@pytest.mark.parametrize("name", INEXACT)
def test_what_wraps_or_rounds_keeps_its_result(name):
    model = model_of(*INEXACT[name])
    assert_same_results(model, optimised(model, 3))


@pytest.mark.parametrize("name", EXACT)
def test_what_is_exact_is_folded(name):
    model = model_of("int64", EXACT[name])
    result = optimised(model, 3)
    assert op_types(result) == []
    assert_same_results(model, result)


@pytest.mark.parametrize("dtype", ["float", "double"])
def test_the_length_of_a_float_range_is_worked_out_in_double(dtype):
    for start, limit, delta in product((0.1, 0.2, 0.3), (0.4, 0.5, 0.9), (0.1, 0.2)):
        constants = f"{dtype} a = {{{start}}}, {dtype} b = {{{limit}}}, {dtype} d = {{{delta}}}"
        model = parse(f"g () => ({dtype}[?] y) <{constants}> {{ y = Range(a, b, d) }}")
        assert api.run(api.from_proto(model), {})["y"].shape == run(model, {})[0].shape
