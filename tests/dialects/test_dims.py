"""Dimension expressions against plain integer arithmetic and SymPy."""

import operator

import sympy
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from xdsl.context import Context
from xdsl.parser import Parser

from xdsl_npu.dialects.npu import dims

NAMES = ("a", "b", "batch size")
FUNCTIONS = [
    (operator.add, operator.add),
    (operator.sub, operator.sub),
    (operator.mul, operator.mul),
    (dims.floordiv, operator.floordiv),
    (dims.ceildiv, lambda a, b: -(-a // b)),
    (dims.mod, operator.mod),
    (dims.minimum, min),
    (dims.maximum, max),
    (dims.broadcast, lambda a, b: b if a == 1 else a),
]
TREES = st.recursive(
    st.sampled_from(NAMES) | st.integers(-3, 6),
    lambda inner: st.tuples(st.sampled_from(FUNCTIONS), inner, inner),
    max_leaves=7,
)
SIZES = st.fixed_dictionaries({name: st.integers(0, 9) for name in NAMES})
quick = settings(max_examples=400, derandomize=True, deadline=None, database=None)


def compute(tree, sizes=None):
    """As an expression, or given sizes as a number."""
    if isinstance(tree, tuple):
        return tree[0][sizes is not None](compute(tree[1], sizes), compute(tree[2], sizes))
    return tree if isinstance(tree, int) else dims.symbol(tree) if sizes is None else sizes[tree]


def both(tree, sizes):
    try:
        number = compute(tree, sizes)
    except ZeroDivisionError:
        assume(False)
    return compute(tree), number


@quick
@given(TREES, SIZES)
def test_the_normal_form_has_the_value_and_the_bounds_of_what_was_written(tree, sizes):
    expr, number = both(tree, sizes)
    assert dims.evaluate(expr, sizes) == number
    assert dims.low(expr) <= number <= dims.high(expr)
    assert number >= 0 or not dims.is_nonnegative(expr)


@quick
@given(TREES, SIZES)
def test_text_reads_back_as_the_same_object(tree, sizes):
    expr, _ = both(tree, sizes)
    assert dims.parse_dim(Parser(Context(), str(expr))) == expr


@settings(quick, max_examples=120)
@given(TREES, SIZES)
def test_sympy_agrees_and_converts_back(tree, sizes):
    expr, number = both(tree, sizes)
    converted = sympy.sympify(dims.to_sympy(expr))
    assert (
        converted.subs({part: sizes[part.name] for part in converted.free_symbols}, simultaneous=True)
        == number
    )
    assert dims.evaluate(dims.from_sympy(converted), sizes) == number


def test_polynomials_are_equal_exactly_when_they_are_one_object():
    a, b = dims.symbol("a"), dims.symbol("b")
    assert (a + b) * (a - b) is a * a - b * b
    assert (a + 1) * b != a * b
