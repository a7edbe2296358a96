"""The cast's kernel against exact arithmetic, and each route against the cast that it stands for."""

import math
from bisect import bisect_left
from fractions import Fraction
from functools import cache
from itertools import product

import numpy as np
import pytest
from support.single_op import run

from xdsl_npu.devices import load_device
from xdsl_npu.dialects.npu import CastOp
from xdsl_npu.dialects.npu.dtypes import ANY, BF16, BY_NAME, F16, F32, I8, I32, INTEGER, widen
from xdsl_npu.dialects.npu.ops.cast import convert
from xdsl_npu.passes.precision.casts.routes import find_route

MODES = ("none", "rint", "round", "floor", "ceil", "trunc")
SMALL_FLOATS = ("f16", "bf16", "f8E4M3FN", "f8E4M3FNUZ", "f8E5M2", "f8E5M2FNUZ")


def every_value(dtype):
    return np.arange(2**dtype.bits, dtype=f"u{dtype.bits // 8}").view(dtype.numpy)


@cache
def grid(dtype):
    """The magnitudes in order, and then the one that a wider exponent would add."""
    with np.errstate(invalid="ignore"):
        values = widen(every_value(dtype)).astype(float)
    steps = np.unique(np.abs(values[np.isfinite(values)])).tolist()
    return [*steps, 2 * steps[-1] - steps[-2]]


def goes_outward(mode, number, inner, outer, inner_is_odd):
    """For a magnitude strictly between two neighbours."""
    excess = 2 * abs(Fraction(number)) - Fraction(inner) - Fraction(outer)
    nearest = excess > 0 or (excess == 0 and inner_is_odd)
    directed = {"round": excess >= 0, "floor": number < 0, "ceil": number > 0, "trunc": False}
    return (directed | {"odd": not inner_is_odd}).get(mode, nearest)


def exact_float(number, dtype, mode, saturate):
    steps, size = grid(dtype), abs(number)
    if math.isnan(number):
        return math.nan
    index = min(bisect_left(steps, size), len(steps) - 1)
    if steps[index] != size or index == len(steps) - 1:
        index -= math.isfinite(size) and not goes_outward(
            mode, number, steps[index - 1], steps[index], (index - 1) % 2
        )
    if index < len(steps) - 1 or saturate:
        return math.copysign(steps[min(index, len(steps) - 2)], number)
    return math.nan if "FN" in dtype.name else math.copysign(math.inf, number)


def exact_integer(number, dtype, mode, saturate):
    least, most = int(dtype.info.min), int(dtype.info.max)
    if not math.isfinite(number):
        whole = (0 if math.isnan(number) else most if number > 0 else least) if saturate else -(2**63)
    else:
        size = int(abs(number))
        size += size != abs(number) and goes_outward(
            mode.replace("none", "trunc"), number, size, size + 1, size % 2
        )
        whole = -size if number < 0 else size
        if not saturate and isinstance(number, float) and not -(2**63) <= whole <= max(most, 2**63 - 1):
            whole = -(2**63)
    return min(max(whole, least), most) if saturate else (whole - least) % 2**dtype.bits + least


def hard_numbers(source, points):
    """`points`, their negatives, and the neighbours that they have in `source`."""
    points = [*points, *(-point for point in points)]
    if source.is_integer:
        near = {int(point) + step for point in points for step in (-1, 0, 1)}
        return np.array(sorted(n for n in near if source.info.min <= n <= source.info.max), source.numpy)
    with np.errstate(over="ignore"):
        middle = np.array([*points, math.inf, -math.inf, math.nan], source.numpy)
        return np.concatenate([middle, np.nextafter(middle, np.inf), np.nextafter(middle, -np.inf)])


@pytest.mark.parametrize("target", SMALL_FLOATS)
@pytest.mark.parametrize("source", ["f32", "f64", "i64"])
def test_rounding_to_a_float(source, target):
    source, target = BY_NAME[source], BY_NAME[target]
    steps = grid(target)
    picks = [
        0,
        1,
        2,
        len(steps) - 3,
        len(steps) - 2,
        *np.random.default_rng(0).integers(len(steps) - 1, size=12),
    ]
    points = [steps[i] + share * (steps[i + 1] - steps[i]) for i in picks for share in (0, 0.25, 0.5)]
    numbers = hard_numbers(source, [*points, steps[-1], 4 * steps[-1], 2**40 + 2**32])
    for mode, saturate in product(MODES + ("odd",) * ((source, target) == (F32, F16)), (False, True)):
        expected = [exact_float(number, target, mode, saturate) for number in numbers.tolist()]
        actual = widen(convert(numbers, target, mode, saturate))
        np.testing.assert_array_equal(actual, expected, f"{mode}, saturate={saturate}")


@pytest.mark.parametrize("source", ["f16", "f32", "f64", "i64", "ui64", "i8"])
def test_rounding_to_an_integer(source):
    numbers = hard_numbers(
        BY_NAME[source], [0, 0.5, 1.5, 2.5, 300.25, *(2**n for n in (7, 8, 31, 32, 63, 64))]
    )
    for target, mode, saturate in product(INTEGER, MODES, (False, True)):
        expected = [exact_integer(number, target, mode, saturate) for number in numbers.tolist()]
        assert convert(numbers, target, mode, saturate).tolist() == expected, (target, mode, saturate)


def test_saturation_clamps_what_would_wrap():
    numbers = np.array([300, -300, 50], np.float16)
    assert run(CastOp, numbers, to=I8, saturate=True).tolist() == [127, -128, 50]
    assert run(CastOp, numbers, to=I8).tolist() == [44, -44, 50]


def test_scalars_and_booleans():
    assert convert(np.array([0, -0.0, 0.1, np.nan], np.float16), BY_NAME["i1"]).tolist() == [0, 0, 1, 1]
    for target, mode, saturate in product(ANY, MODES, (False, True)):
        for one in (np.array(True), np.array(1, np.float32)):
            result = convert(one, target, mode, saturate)
            assert (result.dtype, result.shape, float(result)) == (target.numpy, (), 1)


@cache
def probes(dtype):
    if dtype.bits == 8 and dtype in INTEGER | set(map(BY_NAME.get, SMALL_FLOATS)):
        return every_value(dtype)
    if dtype.is_narrow:
        return every_value(dtype)[::37]
    # A number just beside a tie is the one that a second rounding gets wrong.
    ties = [2**n + 2 ** (n - bits) for n in range(-8, 65) for bits in (1, 3, 4, 8, 11, 24)]
    return hard_numbers(dtype, [0, 65504, 65520, *ties, *(2**n for n in range(65))])


def test_a_route_gives_the_values_of_the_cast():
    routes = {
        (source, target, saturate, stops)
        for native in {load_device(name).native_casts for name in ("ascend910b", "ascend950")}
        for source, target, saturate in product(ANY, ANY, (False, True))
        if source is not target and (stops := find_route(native, source, target, saturate))
    }
    assert len(routes) > 50
    for (source, target, saturate, stops), mode in product(routes, ("none", "round", "floor")):
        value = probes(source)
        expected = convert(value, target, mode, saturate)
        for dtype, rounds in stops:
            value = convert(value, dtype, mode, saturate) if rounds else convert(value, dtype)
        actual = convert(value, target, mode, saturate)
        assert np.array_equal(widen(actual), widen(expected), True), (source, stops, target, mode, saturate)


def test_no_route_rounds_twice():
    native = load_device("ascend950").native_casts
    assert [stop.dtype for stop in find_route(native, I32, F16, False)] == [F32]
    assert find_route(native, I32, BF16, False) is None
