"""The pieces of an `EdgeGraph`. Each adds nodes that read `x`, and returns the names of its results."""

import numpy as np
from onnx import TensorProto, helper

from .random_idioms import END, any_axis, broadcastable, size_expression

EDGE_IDIOMS = []
F32, F64, I32, I64 = map(np.dtype, ("f4", "f8", "i4", "i8"))


def idiom(weight=1, ranks=range(7), types="fiub", plain=False, since=7):
    """`types` holds NumPy's letters for kinds, or is one type. A `plain` idiom reads no doubtful bits."""

    def register(function):
        def guarded(g, x):
            def fits(v):
                has_type = v.dtype.kind in types if isinstance(types, str) else v.dtype == types
                return v.rank in ranks and has_type and v.dtype != np.float16 and (g.is_plain(v) or not plain)

            x = x if fits(x) else g.pick(fits)
            names = function(g, x) if x and g.opset >= since else None
            # A wrong inferred size changes a result only once something reads that size.
            return [names, g.add("Shape", names)] if isinstance(names, str) and g.chance(0.3) else names

        EDGE_IDIOMS.extend([guarded] * weight)
        return function

    return register


def extremes(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        info = np.finfo(dtype)
        sizes = [0, 1, 0.1, 1e-30, 1e30, 2**24 + 1, info.max, info.tiny, info.smallest_subnormal, np.inf]
        return np.array([*sizes, *(-float(size) for size in sizes)], dtype)
    info = np.iinfo(dtype)
    return np.array([0, 1, 2, info.max, info.max - 1, info.max // 2 + 1, info.min, info.min + 1], dtype)


def _edge(g, dtype):
    return np.asarray(g.random.choice(extremes(dtype)))


def _one_of(g, *choices):
    return g.random.choice(choices)


def _source(g, x, is_extreme=False):
    """`x`, or a constant like it, so that the idiom is folded with our kernels."""
    return x if g.chance(0.7) else g.constant(g.filled(x.arrays[0].shape, x.dtype, is_extreme))


def _any_size(g):
    value = g.pick(lambda v: any(not isinstance(size, int) for size in v.shape)) or g.pick()
    if not value.rank or g.chance(0.2):
        return g.add("Size", value)
    return g.size(g.random.choice(value.shape)) if g.chance(0.8) else size_expression(g, 1)


# Sizes


@idiom(5)
def integer_sizes(g, x):
    """Arithmetic that wraps, then an op that would tell if it hadn't."""
    dtype = _one_of(g, I32, I32, I64, I64, np.dtype("i2"), np.dtype("u1"), np.dtype("u4"), np.dtype("u8"))
    top = np.iinfo(dtype).max
    y = g.cast(_any_size(g), dtype)
    for _ in range(g.random.randint(1, 3)):
        factor = np.asarray(_one_of(g, 2, 3, top, top - 2, top // 2, top // 2 + 1, top // 20 * 10), dtype)
        other = _one_of(g, factor, factor, factor, y, g.cast(_any_size(g), dtype))
        y = g.add(_one_of(g, "Mul", "Mul", "Add", "Sub"), *g.random.sample([y, other], 2))
        y = g.add(_one_of(g, "Neg", "Abs"), y) if g.chance(0.15) and dtype.kind == "i" else y
    small, kind = np.asarray(_one_of(g, 2, 3, 10), dtype), g.random.randrange(5)
    if kind == 0:
        y = g.add("Mod", y, small) if g.opset >= 10 else y
    elif kind == 1:
        y = g.add("Div", y, _one_of(g, small, factor))
    elif kind == 2:
        y = g.add(_one_of(g, "Less", "Greater", "Equal", "Min", "Max"), y, _one_of(g, small, small * 0))
    elif kind == 3:
        y = g.cast(g.cast(y, _one_of(g, I32, "i1", "u4", "?")), I64)
    return g.extreme(g.cast(y, _one_of(g, I64, F32, F64)) if g.chance(0.3) else y)


@idiom(5)
def float_sizes(g, x):
    """Arithmetic that rounds or gives -0.0."""
    dtype = _one_of(g, F32, F32, F32, F64)
    size = _any_size(g)
    first = y = g.cast(g.add("Mul", size, 4097) if g.chance(0.3) else size, dtype)
    kinds = g.random.choices(["Mul", "Mul", "Mul", "Add", "Sub", "Div", "Neg", "Floor", "Ceil"], k=3)
    kinds = kinds[: g.random.randint(1, 3)]
    for kind in kinds:
        numbers = {
            "Div": [3, 7, -2, 49, 0.1, 0.7],
            "Mul": [0, 0, -0.0, -1, -1, 3, 4097, 4097, 0.1, 0.7, 1 / 3],
        }.get(kind, [0, -0.0, 3, 0.5, 2**24 - 1, 2**24 - 1, 2**25])
        other = first if kind != "Div" and g.chance(0.3) else np.asarray(g.random.choice(numbers), dtype)
        y = g.add(kind, y) if kind in ("Neg", "Floor", "Ceil") else g.add(kind, y, other)
    # With at most two factors, the number is within the range of i64.
    whole = g.cast(y, I64) if kinds.count("Mul") <= 1 else size
    reader = _one_of(
        g,
        lambda: g.add("Div", np.asarray(2, dtype), y),
        lambda: g.add("Sub", y, first),
        lambda: g.add("Mod" if g.opset >= 10 else "Div", whole, 4097),
        lambda: g.add("Sub", whole, size),
    )
    return g.extreme(reader())


@idiom(3, range(1, 5), since=9)
def computed_minus_one(g, x):
    """A Reshape in which the entry that is -1 depends on a size."""
    entries, limit = [g.size(size) for size in x.shape], g.random.randint(1, 4)
    is_large = g.add("Greater", _any_size(g), limit)
    first, *others = g.random.sample(range(x.rank), x.rank)
    if g.chance(0.7):
        entries[first] = g.add("Where", is_large, -1, entries[first])
    else:
        entries[first] = g.add("Sub", g.add("Mul", g.cast(is_large, I64), g.add("Add", entries[first], 1)), 1)
    if others and g.chance():
        entries[others[0]] = g.add("Where", is_large, entries[others[0]], -1)
    g.random.shuffle(entries)
    y = g.add("Reshape", x, g.vector(entries), **({"allowzero": 1} if g.opset >= 14 and g.chance() else {}))
    g.written_zeros[y] = None
    return [y, g.add("Shape", y)]


@idiom(2, since=11)
def float_range(g, x):
    dtype = _one_of(g, F32, F32, F64)
    step = _one_of(g, 0.1, 0.1, 0.3, 0.7, 1 / 3, 1, -0.1, -0.6)
    start = step * _one_of(g, 0, 1, 1, 1, 2, 3, -1)
    limit = np.asarray(start + step * g.random.randint(0, 6), dtype)
    if g.chance(0.4):
        limit = g.add("Mul", g.cast(_any_size(g), dtype), np.asarray(_one_of(g, step, 1), dtype))
    y = g.add("Range", np.asarray(start, dtype), limit, np.asarray(step, dtype))
    return [g.rounded(y), g.add("Shape", y)]


@idiom(2, range(1, 7))
def far_slice(g, x):
    def bound():
        return [_one_of(g, 0, 1, -1, 2, -2, 100, -100, END, -END - 1, END - 1, 2**31, -(2**31), 2**31 - 1)]

    y, axis = x, any_axis(g, x)
    for _ in range(g.random.randint(1, 3)):
        step = [_one_of(g, 1, 1, 2, 3, -1, -2, 2**31, -(2**31))] if g.opset >= 10 else [1]
        start, end = bound(), bound()
        # Backwards, onnxruntime reads an end of INT_MAX as "to the front", and ONNX as "nothing".
        end = [-END] if step[0] < 0 and end[0] in (END, 2**31 - 1) else end
        if g.opset >= 10 and g.chance(0.2):
            start = g.vector([size_expression(g, 1)])
        if g.opset >= 10 and g.chance(0.15):
            step = g.vector([g.add("Sub", g.add("Mul", _any_size(g), 2), 3)])
            end = [_one_of(g, 0, 2, -1, 100, -100)]
        y = g.add("Slice", y, start, end, [axis], step)
    return y


# Elements


@idiom(6, types="fiu", plain=True)
def extreme_arithmetic(g, x):
    y = _source(g, x, is_extreme=True)
    for _ in range(g.random.randint(1, 3)):
        kind = _one_of(g, "Add", "Sub", "Mul", "Div", "Neg", "Abs")
        other = _edge(g, x.dtype)
        if kind in ("Neg", "Abs"):
            y = g.add(kind, y)
        elif kind == "Div" and x.dtype.kind != "f":
            y = g.add(kind, y, other or np.asarray(3, x.dtype))
        else:
            y = g.add(kind, *g.random.sample([y, other if g.chance(0.85) else y], 2))
    return g.extreme(y)


@idiom(4, types="fiu", plain=True)
def clips(g, x):
    def bound():
        return _one_of(g, "", _edge(g, x.dtype), np.asarray(_one_of(g, 0, 1, 6), x.dtype))

    if g.opset < 12 and x.dtype.kind != "f":
        return None
    y = _source(g, x, is_extreme=True)
    for _ in range(g.random.randint(1, 2)):
        y = (
            g.add("Relu", y)
            if g.chance(0.2) and x.dtype != I64  # onnxruntime has that only at opset 18
            else g.add("Clip", y, *[bound(), bound()][: _one_of(g, 1, 2, 2)])
        )
    return g.extreme(y)


@idiom(2, types="fiu")
def hard_sigmoid(g, x):
    def number(value):
        return np.asarray(value, x.dtype)

    y = g.add("Clip", g.add("Add", x, number(3)) if g.chance(0.7) else x, number(0), number(6))
    y = g.add("Div", y, number(6)) if g.chance() else g.add("Mul", y, number(_one_of(g, 1 / 6, 10)))
    g.rounded(y)
    return g.add("Mul", x, y) if g.chance() else y


@idiom(3, plain=True)
def cast_chain(g, x):
    """Never from a float to an integer, which is undefined out of range."""
    y, dtype = _source(g, x, is_extreme=True), x.dtype
    for _ in range(g.random.randint(1, 3)):
        integers = ["i1", "u1", "i2", "i4", "u4", "i8", "u8"] if dtype.kind != "f" else []
        dtype = np.dtype(_one_of(g, "f4", "f4", "f8", "f8", "?", *integers))
        y = g.cast(y, dtype)
    return g.extreme(y)


@idiom(2, types="fiu", plain=True, since=9)
def comparison(g, x):
    other = _edge(g, x.dtype) if g.chance(0.7) else x
    test = g.add(_one_of(g, "Less", "Greater", "Equal"), _source(g, x, is_extreme=True), other)
    test = g.add("Not", test) if g.chance(0.3) else test
    return g.extreme(g.add("Where", test, x, _edge(g, x.dtype))) if g.chance() else test


@idiom(2, types="iu", since=10)
def integer_division(g, x):
    divisor = np.asarray(_one_of(g, 1, 2, 3, 7) * (-2 if x.dtype.kind == "i" and g.chance() else 1), x.dtype)
    y = g.add(_one_of(g, "Div", "Mod", "Mul", "Min", "Max"), _source(g, x, is_extreme=True), divisor)
    return g.extreme(g.add(_one_of(g, "Div", "Mul"), y, divisor) if g.chance() else y)


@idiom(3, range(2, 4), "f", plain=True)
def scaled_product(g, x):
    """Powers of two keep every step exact, unless a scale that is folded into the weight leaves its range."""
    if not isinstance(width := x.shape[1], int) or not width:
        return None
    far = (np.finfo(x.dtype).maxexp - 28) * _one_of(g, 1, -1)

    def power(exponent):
        return np.asarray(2.0**exponent, x.dtype)

    scale = _one_of(g, 10, 30, 55) * (1 if far > 0 else -1)
    y = g.add("Mul", x, power(-far))
    if x.rank == 2:
        y = g.add("Gemm", y, g.filled([width, 2], x.dtype) * power(far), np.zeros(2, x.dtype))
    else:
        y = g.add("Conv", y, g.filled([2, width, 1], x.dtype) * power(far))
    y = g.add("Mul", y, power(scale)) if g.chance() else g.add("Div", y, power(-scale))
    return g.add("Mul", g.add("Neg", y), power(-scale))


@idiom(2, [2], "fi")
def typed_product(g, x):
    if not isinstance(width := x.shape[1], int):
        return g.add("MatMul", g.add("Transpose", x), x)
    columns = _one_of(g, 0, 1, 3)
    y = g.add("MatMul", _source(g, x), g.filled([width, columns], x.dtype))
    return g.add(_one_of(g, "Add", "Mul"), y, g.filled(_one_of(g, [], [columns], [1, 1]), x.dtype))


@idiom(3, range(1, 7), "fi")
def typed_reduction(g, x):
    kind = _one_of(g, "ReduceSum", "ReduceMax", "ReduceMin", "ReduceMean", "ReduceProd", "ArgMax")
    axes, keeps = g.random.sample(range(x.rank), g.random.randint(1, min(2, x.rank))), int(g.chance())
    if kind == "ArgMax":
        return g.add(kind, _source(g, x), axis=axes[0], keepdims=keeps)
    y = g.with_axes(kind, _source(g, x), axes, keepdims=keeps)
    y = g.with_axes("Squeeze" if keeps else "Unsqueeze", y, axes) if g.chance(0.3) else y
    return g.extreme(y) if kind in ("ReduceMax", "ReduceMin") else y


@idiom(3, range(1, 7), "f")
def softmax(g, x):
    axis = {"axis": any_axis(g, x)} if x.rank < 2 or g.chance(0.8) else {}
    return g.add(_one_of(g, "Softmax", "Softmax", "LogSoftmax", "Hardmax"), _source(g, x), **axis)


# Shapes


@idiom(2, range(1, 7))
def emptied(g, x):
    axis = any_axis(g, x)
    nothing = g.add("Slice", x, [1], [1], [axis]) if g.chance() else g.add("Gather", x, [], axis=axis)
    if g.chance(0.4):
        return g.add("Concat", *g.random.sample([nothing, nothing, x], 2), axis=axis)
    return nothing if g.chance(0.7) else g.add("Tile", x, [_one_of(g, 0, 1, 2) for _ in x.shape])


@idiom(2, range(5))
def unsorted_axes(g, x):
    axes = g.random.sample(range(x.rank + 2), 2)
    y = g.with_axes("Unsqueeze", x, axes)
    y = g.add("Add", y, y) if x.dtype.kind == "f" and g.chance() else y
    return g.with_axes("Squeeze", y, axes[:: _one_of(g, 1, -1)]) if g.chance(0.7) else y


@idiom(2, range(1, 7))
def fixed_reshape(g, x):
    y = x
    for _ in range(g.random.randint(1, 2)):
        if g.chance(0.3):
            return g.add("Flatten", y, axis=_one_of(g, 0, 1))
        y = g.add("Reshape", y, _one_of(g, [0, -1], [-1], [0, 1, -1], [1, -1], [-1, 2], [0, 0, -1], [-1, 1]))
    return y


def _window(g, spatial):
    kernel = [g.random.randint(1, 3) for _ in range(spatial)]
    attributes = {"kernel_shape": kernel, "strides": [g.random.randint(1, 3) for _ in kernel]}
    if g.chance(0.4):
        attributes["auto_pad"] = _one_of(g, "VALID", "SAME_UPPER", "SAME_LOWER")
    if "auto_pad" not in attributes and g.chance(0.7):
        attributes["pads"] = [g.random.randrange(size) for size in kernel * 2]
    return attributes


def _padded(g, x):
    """`x` with at least three axes, and maybe with zeros around those after the second."""
    y = _source(g, x) if x.rank >= 3 else g.with_axes("Unsqueeze", _source(g, x), range(3 - x.rank))
    pads = [g.random.randint(0, 1) * (axis >= 2) for axis in [*range(max(x.rank, 3))] * 2]
    return g.add("Pad", y, pads) if g.chance() else y


@idiom(6, range(1, 5), F32)
def pool(g, x):
    kind, attributes = _one_of(g, "AveragePool", "AveragePool", "MaxPool"), _window(g, max(x.rank - 2, 1))
    if g.opset >= 10 and g.chance():
        attributes["ceil_mode"] = 1
    if kind == "AveragePool":
        attributes["count_include_pad"] = int(g.chance())
        if attributes.get("auto_pad") == "VALID" and g.chance():
            attributes["pads"] = [size - 1 for size in attributes["kernel_shape"] * 2]
    return g.add(kind, _padded(g, x), **attributes)


@idiom(2, [3, 4], F32)
def strided_convolution(g, x):
    if not isinstance(channels := x.shape[1], int) or not channels:
        return None
    attributes = _window(g, x.rank - 2)
    y = g.add("Conv", _padded(g, x), g.array([2, channels, *attributes["kernel_shape"]]), **attributes)
    return g.add(_one_of(g, "Mul", "Add"), y, broadcastable(g, [1, 2, *[1] * (x.rank - 2)]))


@idiom(3, range(1, 5), F32)
def resize(g, x):
    choices = [1, 1.1, 1.5, 1.7, 2, 7 / 3, 3] + [0.3, 1 / 3, 0.6, 0.7, 0.9] * (g.opset >= 10)
    scales = np.array([g.random.choice(choices) if axis >= x.rank - 2 else 1 for axis in range(x.rank)], F32)
    if g.opset < 11:
        return g.add("Upsample" if g.opset < 10 else "Resize", x, scales, mode="nearest")
    mode = _one_of(g, "half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel")
    return g.add("Resize", x, np.zeros(0, F32), scales, coordinate_transformation_mode=mode)


# Control flow and carried ops


@idiom(3, types=F32, since=11)
def sequence_loop(g, x):
    """The body yields its sequence as it came, or with one more tensor."""
    trip, going, sequence, total = (g.name() for _ in range(4))
    start = len(g.nodes)
    new_total = g.add("Add", total, g.add("SequenceAt", sequence, _one_of(g, trip, 0, -1)))
    new_sequence = g.add("SequenceInsert", sequence, new_total) if g.chance() else sequence

    def signature(condition, tensors, tensor):
        return [
            helper.make_tensor_value_info(condition, TensorProto.BOOL, []),
            helper.make_tensor_sequence_value_info(tensors, TensorProto.FLOAT, None),
            helper.make_tensor_value_info(tensor, TensorProto.FLOAT, None),
        ]

    outputs = signature(g.add("Identity", going), new_sequence, new_total)
    inputs = [helper.make_tensor_value_info(trip, TensorProto.INT64, []), *signature(going, sequence, total)]
    body = helper.make_graph(g.nodes[start:], "body", inputs, outputs)
    del g.nodes[start:]
    first = g.add("SequenceConstruct", x, x)
    last, y = g.add("Loop", g.random.randint(0, 2), np.asarray(True), first, x, outputs=2, body=body)
    return [y, g.add("ConcatFromSequence", last, axis=0, new_axis=1)] if g.chance() else y


@idiom(2, range(1, 5), since=11)
def rank_by_size(g, x):
    """An If whose branches differ in rank. At the first two sizes, one and the same is taken."""
    if isinstance(x.shape[-1], int):
        return None
    is_one = g.add("Equal", g.size(x.shape[-1]), 1)
    squeezed = g.region(lambda: [(g.with_axes("Squeeze", x, [-1]), x.dtype)])
    y = g.add("If", is_one, then_branch=squeezed, else_branch=g.region(lambda: [(x.name, x.dtype)]))
    order = g.random.sample(range(x.rank), x.rank)
    return g.add("Transpose", g.add("Transpose", y, perm=order), perm=np.argsort(order).tolist())


def _with_readers(g, y, dtype, shape):
    """`y` with a stale declared shape, and ops that a rewrite would get wrong by trusting that shape."""
    g.declare(y, dtype, shape)
    seen = [size if isinstance(size, int) else size[0] for size in shape]
    reader = _one_of(
        g,
        lambda: g.add("Shape", y),
        lambda: g.add("Size", g.add("Shape", y)),
        lambda: g.add("Shape", g.add("Add", y, y)),
        lambda: g.add("Slice", y, [0], seen[:1] or [1], [0]),
        lambda: g.add("Expand", y, [1] * len(shape)),
        lambda: g.add("Flatten", y, axis=1),
        lambda: g.add("Transpose", y),
    )
    return [y, reader()]


@idiom(3, types=F32)
def vendor_gelu(g, x):
    return _with_readers(g, g.add("Gelu", x, domain="com.microsoft"), x.dtype, x.shape)


@idiom(2, [2], "f")
def vendor_distances(g, x):
    y = g.add("CDist", x, x, metric="sqeuclidean", domain="com.microsoft")
    return _with_readers(g, y, x.dtype, [x.shape[0]] * 2)


@idiom(1, range(1, 7), F32, since=10)
def best_boxes(g, x):
    scores = g.add("Reshape", x, [1, 1, -1])
    corner = g.add("Reshape", x, [1, -1, 1])
    boxes = g.add("Concat", corner, corner, *[g.add("Add", corner, 1.0)] * 2, axis=2)
    y = g.add("NonMaxSuppression", boxes, scores, [5], np.array([0.5], F32), np.array([0.125], F32))
    return _with_readers(g, y, I64, [g.random.randint(1, 3), 3])


@idiom(1, range(1, 7), "fi", since=11)
def unique(g, x):
    return _with_readers(g, g.add("Unique", x), x.dtype, [g.random.randint(1, 4)])
