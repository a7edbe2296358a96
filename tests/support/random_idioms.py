"""The pieces of a random graph. Each adds nodes that read `x`, and returns the names of its results."""

from functools import partial, reduce

import numpy as np
from onnx import helper, numpy_helper

END = 2**63 - 1
IDIOMS = []


def idiom(weight=1, least_rank=0, floats=False):
    def register(function):
        def guarded(g, x):
            if x.rank < least_rank or (floats and x.dtype != np.float32):
                x = g.pick(lambda v: v.rank >= least_rank and (not floats or v.dtype == np.float32))
            return function(g, x) if x and (g.reads_empty or all(a.size for a in x.arrays)) else None

        IDIOMS.extend([guarded] * weight)
        return function

    return register


def any_axis(g, x, extra=0):
    return g.random.randrange(-x.rank - extra, x.rank + extra)


def broadcastable(g, shape):
    """A constant that broadcasts to `shape`."""
    sizes = [size if isinstance(size, int) and g.chance() else 1 for size in shape]
    return g.array(sizes[g.random.randint(0, len(sizes)) :])


def size_expression(g, depth=2):
    if depth == 0 or g.chance(0.3):
        sizes = [size for value in g.values for size in value.shape]
        return (
            g.size(g.random.choice(sizes)) if sizes and g.chance(0.8) else g.constant(g.random.randint(-2, 3))
        )
    a, kind = (
        size_expression(g, depth - 1),
        g.random.choice(["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "?", "/"]),
    )
    if kind == "?":
        b = size_expression(g, depth - 1)
        return g.add(
            "Where", g.add(g.random.choice(["Less", "Equal", "Greater"]), a, b), a, size_expression(g, 0)
        )
    if kind == "/":
        ratio = g.add("Div", g.add("Cast", a, to=1), g.random.choice([2.0, 3.0]))
        return g.add("Cast", g.add(g.random.choice(["Floor", "Ceil", "Identity"]), ratio), to=7)
    return g.add(
        kind, a, g.random.choice([2, 3, -2]) if kind in ("Div", "Mod") else size_expression(g, depth - 1)
    )


@idiom(2)
def sizes_as_data(g, x):
    if g.chance():
        return g.vector([size_expression(g) for _ in range(g.random.randint(1, 3))])
    return g.add(g.random.choice(["Size", "Shape"]), g.add("Shape", x) if g.chance(0.2) else x)


@idiom(5, 1)
def reshape(g, x, in_branch=False):
    entries = [g.size(size) for size in x.shape]
    at, kind = g.random.randrange(x.rank), g.random.randrange(5)
    if kind == 0 and at:
        entries[at - 1 : at + 1] = [g.add("Mul", entries[at - 1], entries[at])]
    elif kind == 1 and x.shape[at] != 1:
        entries[at : at + 1] = [g.add("Div", entries[at], 2), g.constant(2)]
    elif kind == 2:
        entries.insert(at, g.constant(1))
    elif kind == 3:
        other = g.pick(lambda v: all(a.size == b.size for a, b in zip(v.arrays, x.arrays)))
        entries = [g.size(size) for size in other.shape]
    allows_zero, copied = g.opset >= 14 and (in_branch or g.chance()), None
    if entries and g.chance(0.4) and not in_branch:
        at = g.random.randrange(len(entries))
        copied = at if g.chance(0.3) and not allows_zero else None
        entries[at] = g.constant(-1 if copied is None else 0)
    if in_branch and not allows_zero:
        return x.name
    result = g.add("Reshape", x, g.vector(entries), **({"allowzero": 1} if allows_zero else {}))
    g.written_zeros[result] = copied
    return result


@idiom(3)
def change_ones(g, x):
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    if ones and g.chance():
        return g.with_axes("Squeeze", x, [g.random.choice(ones)])
    return (
        g.with_axes("Unsqueeze", x, [any_axis(g, x, 1)])
        if g.chance(0.7)
        else g.add("Flatten", x, axis=x.rank // 2)
    )


def _order(g, x):
    return g.random.sample(range(x.rank), x.rank)


@idiom(3, 2)
def transpose(g, x):
    return g.add("Transpose", x, **({"perm": _order(g, x)} if g.chance(0.9) else {}))


@idiom(3, 2, True)
def in_another_layout(g, x):
    order = _order(g, x)
    y = first = g.add("Transpose", x, perm=order)
    for _ in range(g.random.randint(1, 3)):
        y = g.random.choice(
            [
                lambda y=y: g.add("Relu", y),
                lambda y=y: g.add("Add", y, broadcastable(g, [x.shape[axis] for axis in order])),
                lambda y=y: g.add("Mul", y, first),
                lambda y=y: g.add("Add", y, g.add("Transpose", y, perm=order)),
                lambda y=y: g.add("Concat", y, y, axis=any_axis(g, x)),
                lambda y=y: g.add("Pad", y, [g.random.randint(0, 1) for _ in order * 2]),
                lambda y=y: g.add("Sub", y, g.with_axes("ReduceSum", y, [any_axis(g, x)])),
            ]
        )()
    back = g.add("Transpose", y, perm=np.argsort(order).tolist())
    return [back, g.with_axes("ReduceSum", y, [any_axis(g, x)], keepdims=0)] if g.chance(0.3) else back


@idiom(5, 1)
def slice_(g, x):
    y, axis = x, any_axis(g, x)
    for _ in range(g.random.randint(1, 2)):
        axis = axis if g.chance(0.7) else any_axis(g, x)

        def bound(usual, axis=axis):
            if g.chance(0.3):
                return g.vector([g.add("Sub", g.size(x.shape[axis]), g.random.randint(0, 2))])
            return (
                g.vector([size_expression(g, 1)])
                if g.chance(0.1)
                else [g.random.choice([usual, usual, -2, -1, 1, 2])]
            )

        step = g.random.choice([1, 1, 1, 1, 2, -1, -2])
        y = g.add("Slice", y, bound(0 if step > 0 else -1), bound(END if step > 0 else -END), [axis], [step])
    return y


@idiom(2, 1)
def cut_and_join(g, x):
    axis, at = any_axis(g, x), g.random.randint(0, 2)
    if g.chance():
        parts = [g.add("Slice", x, [start], [end], [axis]) for start, end in ((0, at), (at, END))]
    else:
        parts = g.add("Split", x, outputs=2, axis=axis, **({"num_outputs": 2} if g.opset >= 18 else {}))
    return parts if g.chance(0.4) else g.add("Concat", *parts[:: g.random.choice([1, 1, -1])], axis=axis)


@idiom(3)
def join(g, x):
    other = g.pick(lambda v: (v.shape, v.dtype) == (x.shape, x.dtype))
    if x.rank and g.chance():
        return g.add("Concat", x, other, axis=any_axis(g, x))
    axis = any_axis(g, x, 1)
    return g.add("Concat", *(g.with_axes("Unsqueeze", value, [axis]) for value in (x, other)), axis=axis)


@idiom(2, 1)
def gather(g, x):
    axis = any_axis(g, x)
    whole = g.add("Range", 0, g.size(x.shape[axis]), 1)
    return g.add("Gather", x, g.random.choice([0, -1, 1, [0], [0, 1], [[1, 0]], whole]), axis=axis)


@idiom(3)
def expand(g, x):
    sizes = [size for value in g.values for size in value.shape] or [2]
    want = [g.random.choice(sizes) if size == 1 else size if g.chance() else 1 for size in (1, *x.shape)]
    target = g.vector([g.size(size) if g.chance(0.8) else g.constant(-1) for size in want[g.chance() :]])
    ones = g.add(
        "ConstantOfShape", g.add("Shape", target), value=numpy_helper.from_array(np.ones(1, np.int64))
    )
    return g.add("Expand", x, g.add("Where", g.add("Equal", target, g.add("Mul", ones, -1)), ones, target))


@idiom(2)
def generate(g, x):
    if g.chance():
        return g.add(
            "Cast",
            g.add("Range", size_expression(g, 1), size_expression(g), g.random.choice([1, 2, -1])),
            to=1,
        )
    fill = numpy_helper.from_array(np.array([g.random.choice([0, 1, 2])], np.float32))
    return g.add("ConstantOfShape", g.add("Shape", x), value=fill)


@idiom(2, 1)
def pad_or_tile(g, x):
    if g.chance(0.3):
        return g.add("Tile", x, [g.random.choice([1, 1, 2]) for _ in x.shape])
    return g.add("Pad", x, [g.random.choice([0, 0, 0, 1]) for _ in x.shape * 2])


@idiom(6, 0, True)
def arithmetic(g, x):
    kind = g.random.choice(["Add", "Sub", "Mul", "Max", "Min"])
    other = g.random.choice(
        [g.pick(lambda v: v.dtype == x.dtype), broadcastable(g, x.shape), 0.0, 1.0, -0.0, x]
    )
    return g.add(kind, *g.random.sample([x, other], 2))


@idiom(3, 0, True)
def unary(g, x):
    def step(y, kind):
        if kind == "Clip":
            return g.add(kind, y, g.random.choice([-1.0, 0.0, 1.0]), g.random.choice([-0.5, 1.5]))
        return g.add(kind, y)

    kinds = ["Neg", "Abs", "Relu", "Floor", "Identity", "Dropout", "Clip"]
    return reduce(step, g.random.choices(kinds, k=2), x)


@idiom(2)
def cast(g, x):
    types = [np.float32, np.float32, np.float16, np.float64, np.int64, np.int32, np.bool_]
    codes = [
        helper.np_dtype_to_tensor_dtype(np.dtype(t)) for t in (g.random.choice(types), g.random.choice(types))
    ]
    return reduce(lambda y, code: g.add("Cast", y, to=code), [*codes, 1][: g.random.randint(1, 3)], x)


@idiom(2, 0, True)
def select(g, x):
    condition = g.add("Less", x, 0.125) if g.chance(0.7) else g.add("Less", size_expression(g, 1), 2)
    return g.add(
        "Where", g.add("Not", condition) if g.chance() else condition, x, g.pick(lambda v: v.dtype == x.dtype)
    )


@idiom(2, 1, True)
def reduction(g, x):
    axis, keeps = any_axis(g, x), g.chance()
    y = g.with_axes("ReduceSum", x, [axis], keepdims=int(keeps))
    return g.with_axes("Squeeze" if keeps else "Unsqueeze", y, [axis]) if g.chance() else y


@idiom(1, 1, True)
def data_dependent(g, x):
    places = g.add("Transpose", g.add("NonZero", g.add("Greater", x, 0.125)))
    return g.add("GatherND", x, places)


@idiom(2, 2, True)
def linear(g, x):
    if not isinstance(width := x.shape[-1], int):
        return g.add("MatMul", x, g.add("Transpose", x, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2]))
    if g.chance():
        return g.add("Add", g.add("MatMul", x, g.array([width, 2])), broadcastable(g, [*x.shape[:-1], 2]))
    rows = g.add("Gemm", g.add("Reshape", x, [-1, width]), g.array([width, 2]), g.array([2]))
    result = g.add("Reshape", rows, g.vector([g.size(size) for size in (*x.shape[:-1], 2)]))
    g.written_zeros[result] = None
    return result


@idiom(2, 3, True)
def convolution(g, x):
    if not isinstance(channels := x.shape[1], int) or x.rank > 4:
        return None
    spatial, kind = x.rank - 2, g.random.choice(["Conv", "ConvTranspose"])
    y = g.add("Pad", x, [0, 0, *[1] * spatial] * 2) if g.chance() else x
    groups = 2 if channels % 2 == 0 and g.chance() else 1
    shape = [4, channels // groups] if kind == "Conv" else [channels, 4 // groups]
    y = g.add(kind, y, g.array([*shape, *[2] * spatial]), *[g.array([4])] * g.chance(), group=groups)
    if g.chance():
        y = g.add("BatchNormalization", y, g.array([4]), g.array([4]), g.array([4]), abs(g.array([4])) + 1)
    return g.add(g.random.choice(["Mul", "Add", "Sub"]), y, broadcastable(g, [1, 4, *[1] * spatial]))


@idiom(1, 1, True)
def normalization(g, x):
    axes = list(range(-g.random.randint(1, min(x.rank, 2)), 0))
    centred = g.add("Sub", x, g.with_axes("ReduceMean", x, axes)) if g.chance(0.7) else x
    square = g.add("Pow", centred, 2.0) if g.chance() else g.add("Mul", centred, centred)
    root = g.add("Sqrt", g.add("Add", g.with_axes("ReduceMean", square, axes), 0.25))
    y = g.add("Div", centred, root) if g.chance() else g.add("Mul", centred, g.add("Reciprocal", root))
    return g.add("Add", g.add("Mul", y, broadcastable(g, x.shape)), broadcastable(g, x.shape))


@idiom(1, 0, True)
def gate(g, x):
    if g.chance():
        return g.add("Mul", x, g.add("Div", g.add("Clip", g.add("Add", x, 3.0), 0.0, 6.0), 6.0))
    erf = g.add("Erf", g.add("Div", x, g.random.choice([2**0.5, 1.5])))
    return g.add("Mul", g.add("Mul", x, g.add("Add", erf, 1.0)), 0.5)


@idiom(2)
def branch(g, x):
    def arm():
        result = (
            g.random.choice([partial(reshape, in_branch=True), slice_, join, expand])(g, x)
            if x.rank and g.chance()
            else x.name
        )
        return [(result, x.dtype)]

    condition = g.add(g.random.choice(["Less", "Equal"]), size_expression(g, 1), size_expression(g, 1))
    is_ranked = g.add("If", condition, then_branch=g.region(arm), else_branch=g.region(arm))
    return g.add("Reshape", is_ranked, [-1])


@idiom(1, 1, True)
def loop(g, x):
    trip, going, carried = g.name(), g.name(), g.name()

    def body():
        grown = g.add("Concat", carried, x, axis=0) if g.chance() else g.add("Add", carried, 1.0)
        return [(going, np.bool_), (grown, np.float32), (g.add("Size", carried), np.int64)]

    inputs = [(trip, np.int64, ()), (going, np.bool_, ()), (carried, np.float32, None)]
    trips = g.random.choice([1, 2, g.size(x.shape[0])])
    return g.add("Loop", trips, g.constant(True, np.bool_), x, outputs=2, body=g.region(body, inputs))
