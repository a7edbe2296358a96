"""Spellings of the ops that read or mark elements by position."""

import numpy as np
import pytest
from support.one_node import Fed, noise, one_node, spelled
from support.oracle import parse, run
from support.spelling import assert_same, fitted, types_in

from xdsl_npu import api
from xdsl_npu.dialects.npu import Inference, NpuError, ops
from xdsl_npu.passes.fit.spelling import spell_refused

X = noise(3, 4, 5)
both_shapes = pytest.mark.parametrize("dynamic", [False, True])


def tuples(*ranges):
    return np.stack(np.meshgrid(*ranges, indexing="ij"), -1)


def test_picking_every_element_in_order_is_a_reshape():
    mask = noise(2, 6) > 0
    assert spelled("GatherND", Fed(mask), tuples(range(2), range(6)).reshape(2, 1, 1, 6, 2)) == ["Reshape"]


def test_picking_a_block_is_a_slice():
    assert spelled("GatherND", Fed(X), tuples([1, 2], [-4, -2])) == ["Slice"]
    assert spelled("GatherElements", Fed(X), np.full((2, 1, 3), 2), axis=1) == ["Slice"]


def test_indices_that_folding_has_left_as_ops_are_known():
    model = parse("""g (float[200,2] x) => (float[200,2] y) <int64[1,2] i = {0, 1}, int64[2] s = {200, 2}> {
        at = Expand (i, s) y = GatherElements <axis = 1> (x, at) }""")
    assert types_in(fitted(model, [{"x": noise(200, 2)}], without=("GatherElements",))) == {"Identity"}


@both_shapes
@pytest.mark.parametrize("given", [np.asarray, Fed])
@pytest.mark.parametrize(
    ("indices", "batch_dims"),
    [
        ([[2, 3], [-3, -1], [2, 3]], 0),
        (tuples([1, 0], [0, 1]), 0),
        (tuples([0, 1], [0, 1, 3]), 0),
        ([1, -2, 4], 0),
        ([[[-1]], [[0]]], 0),
        ([[[3, -5], [0, 0]], [[1, 1], [-4, 4]], [[2, 2], [2, 2]]], 1),
        (np.arange(12).reshape(3, 4, 1) % 7 - 3, 2),
        (np.zeros((2, 0, 2), np.int64), 0),
    ],
)
def test_gather_nd(indices, batch_dims, given, dynamic):
    types = spelled("GatherND", Fed(X), given(indices), batch_dims=batch_dims, dynamic=dynamic)
    assert given is Fed or dynamic or set(types) <= {"Reshape", "Gather", "Slice", "Identity"}


@both_shapes
@pytest.mark.parametrize("given", [np.asarray, Fed])
@pytest.mark.parametrize(("shape", "axis"), [((3, 4, 7), -1), ((2, 6, 3), 1), ((1, 1, 5), 0), ((3, 0, 5), 1)])
def test_gather_elements(shape, axis, given, dynamic):
    indices = np.random.default_rng(0).integers(-X.shape[axis], X.shape[axis], shape, np.int32)
    spelled("GatherElements", Fed(X), given(indices), axis=axis, dynamic=dynamic)


def test_equal_lines_of_indices_are_one_gather():
    indices = np.broadcast_to(np.array([[3], [0], [-2]]), (3, 3, 5))
    assert spelled("GatherElements", Fed(X), indices, axis=1) == ["Gather"]


@both_shapes
@pytest.mark.parametrize("indices", [-1, 2, [[0, 1], [2, 0]], [-2, -1, 0, 1], np.zeros(0, np.int64)])
def test_gather_as_slices(indices, dynamic):
    spelled("Gather", Fed(X), indices, axis=1, dynamic=dynamic)


@pytest.mark.parametrize(
    ("axis", "condition"), [(1, [1, 0, 1]), (None, [0, 1] * 9), (-3, [0, 0, 0]), (0, [0, 1, 1, 1])]
)
def test_compress(axis, condition):
    spelled("Compress", Fed(X), np.array(condition, bool), axis=axis)


@both_shapes
@pytest.mark.parametrize(
    ("indices", "depth", "values", "axis"),
    [
        ([[0, -1, 4], [-5, -4, 3]], 4, np.float32([-np.inf, 2]), -1),
        ([[0, 2**32 + 1]], [3], np.int64([0, 1]), 0),
        (np.float32([1.0, -2.0, 7.0]), np.float32(3), np.float32([1, 0]), 1),
        ([2], Fed(np.int64(5)), Fed(np.float32([0, 1])), 0),
    ],
)
def test_one_hot(indices, depth, values, axis, dynamic):
    spelled("OneHot", Fed(indices), depth, values, axis=axis, dynamic=dynamic)


@both_shapes
@pytest.mark.parametrize(("opset", "axis"), [(13, 1), (13, -1), (11, 1)])
def test_hardmax_marks_the_first_of_equals(opset, axis, dynamic):
    spelled("Hardmax", Fed(X.round()), opset=opset, axis=axis, dynamic=dynamic)


@pytest.mark.parametrize("fill", [0, 3])
@pytest.mark.parametrize("shapes", [[(4,), (0,)], [(2, 1, 3), (2, 0, 3)]])
def test_non_zero_of_one_number_at_a_symbolic_size(fill, shapes):
    rank = len(shapes[0])
    model = parse(f"""g (float[{",".join("abc"[:rank])}] x) => (int64[{rank},?] y) {{
        s = Shape (x) f = ConstantOfShape <value = int64[1] {{{fill}}}> (s)
        b = Cast <to = 9> (f) t = Transpose (b) y = NonZero (t) }}""")
    fitted(model, [{"x": noise(*shape)} for shape in shapes], without=("NonZero",))


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        (("NonZero", Fed(X)), "which elements are 0.* depends on the run"),
        (("Compress", Fed(X), Fed([True])), "only a run gives its condition"),
        (("Gather", Fed(noise(600)), np.arange(0, 600, 2)), "300 slices, past the limit of 256"),
    ],
)
def test_a_refusal_says_why(node, reason):
    with pytest.raises(NpuError, match=reason):
        spelled(*node)


def test_a_known_index_out_of_range_is_not_wrapped():
    model = parse("g (float[2,3] x) => (float[1] y) <int64[1,2] i = {0, 3}> { y = GatherND (x, i) }")
    with pytest.raises(NpuError, match="index 3 is out of range"):
        fitted(model, [], without=("GatherND",))


@both_shapes
def test_negative_indices_for_a_target_that_refuses_them(dynamic):
    model, feed = one_node("Gather", Fed(X), np.int32([[-1, 0], [2, -4]]), axis=1, dynamic=dynamic)
    function = api.entry_function(module := api.from_proto(model))
    facts = Inference.of(function)

    def refusal(op):
        is_negative = isinstance(op, ops.GatherOp) and min(facts[op.indices].ints or [0]) < 0
        return "it has a negative index" if is_negative else None

    outcome = spell_refused(function, facts, refusal)
    assert (outcome.spelled, outcome.refused) == (1, [])
    result = api.to_proto(module)
    assert "Concat" not in types_in(result)
    assert_same(run(result, feed), run(model, feed))
