"""An op of another package steers mixed precision by what it declares."""

import numpy as np
import pytest
from xdsl.parser import Parser

from xdsl_npu import api
from xdsl_npu.dialects.npu import ElementwiseOp, Input, Numerics, intervals
from xdsl_npu.passes.precision.mixed import MixedPrecisionPass


def causes(declared):
    """The type and the cause for each op of `mine(x, x + 0.001) @ x`, where `mine` has these numerics."""

    class MineOp(ElementwiseOp):
        name = "test.mine"
        a = Input()
        b = Input()
        numerics = declared

    context = api.create_context()
    context.load_op(MineOp)
    text = """
        func.func @main(%input: tensor<8x8xf32>) -> tensor<8x8xf32> {
          %x = npu.mat_mul %input, %input : tensor<8x8xf32>
          %small = npu.constant dense<0.001> : tensor<f32>
          %guarded = npu.add %x, %small : tensor<8x8xf32>
          %mine = test.mine %x, %guarded : tensor<8x8xf32>
          %y = npu.mat_mul %mine, %x : tensor<8x8xf32>
          func.return %y : tensor<8x8xf32>
        }"""
    decisions = MixedPrecisionPass().decisions(Parser(context, text).parse_module())
    return {decision.node: (decision.dtype, decision.cause) for decision in decisions}


def test_an_op_that_declares_nothing_goes_narrow_between_matrix_ops():
    assert {dtype for dtype, _ in causes(Numerics()).values()} == {"f16"}


@pytest.mark.parametrize(("gain", "expected"), [(10, ("f16", "matrix")), (1e6, ("f32", "overflow"))])
def test_a_range_rule_decides_whether_the_reader_overflows(gain, expected):
    def rule(a, b):
        return intervals.mul(intervals.add(a, b), intervals.between(gain, gain))

    assert causes(Numerics(range_rule=rule))["%y"] == expected


@pytest.mark.parametrize(("position", "guard"), [(0, "placement"), (1, "sensitive")])
def test_an_op_that_is_steep_at_zero_stays_wide_with_the_guard_of_that_operand(position, guard):
    found = causes(Numerics(steep_at_zero=position))
    assert found["%mine"] == ("f32", "sensitive")
    assert found["%guarded"][1] == guard


@pytest.mark.parametrize(
    ("rule", "function", "arity"),
    [
        (intervals.add, np.add, 2),
        (intervals.mul, np.multiply, 2),
        (intervals.div, np.divide, 2),
        (intervals.maximum, np.maximum, 2),
        (intervals.minimum, np.minimum, 2),
        (intervals.exp, np.exp, 1),
        (lambda x: intervals.power(x, 2), np.square, 1),
        (lambda x: intervals.power(x, 3), lambda x: x**3, 1),
    ],
)
def test_a_proven_range_holds_what_numpy_computes(rule, function, arity):
    random, proven = np.random.default_rng(0), 0
    for _ in range(50):
        bounds = np.sort(random.uniform(-9, 9, (arity, 2)))
        estimate = rule(*(intervals.between(low, high) for low, high in bounds))
        if estimate.is_proven:
            results = function(*np.meshgrid(*(np.linspace(low, high, 9) for low, high in bounds)))
            slack = 1e-9 * estimate.peak
            assert estimate.low - slack <= results.min() <= results.max() <= estimate.high + slack
            proven += 1
    assert proven > 10
