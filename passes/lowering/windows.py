"""Convolution and pooling: reductions over a window that slides across a padded copy."""

from collections.abc import Sequence
from functools import partial, reduce

from xdsl.ir.affine import AffineExpr

from ...dialects.npu import ops
from ...dialects.npu.dims import Dim
from ...dialects.npu.ops.nn.windows import Slide, WindowOp
from .assembly import pad
from .builder import Builder, Lowerings, Tensor
from .matrix import add_product
from .reductions import as_result, larger_magnitude, largest, mean, norm, scaled_power, scaled_root
from .scalars import Formula, Scalar, Unsupported, accumulator, add, bounds, multiply


def _padding(b: Builder, op: WindowOp, x: Tensor, kernel: Sequence[Dim]) -> list[tuple[Dim, Dim]]:
    """What the op's properties put before and after each spatial axis."""
    padding: list[tuple[Dim, Dim]] = []
    for slide, length, taps in zip(op.slides(len(kernel)), x.shape[2:], kernel):
        if op.keeps_size:
            both = b.facts.maximum((length - 1) // slide.stride * slide.stride + slide.span(taps) - length, 0)
            before = (both + int(op.auto_pad == "SAME_LOWER")) // 2
            padding.append((before, both - before))
        else:
            padding.append((slide.before, slide.after))
    return padding


def _covered(
    b: Builder, x: Tensor, kernel: Sequence[Dim], slides: Sequence[Slide], before: Sequence[Dim], item: float
) -> Tensor:
    """`x`, padded as far as the windows reach."""
    after = [
        b.facts.maximum((count - 1) * slide.stride + slide.span(taps) - start - length, 0)
        for count, slide, taps, start, length in zip(b.shape[2:], slides, kernel, before, x.shape[2:])
    ]
    return pad(b, x, [0, 0, *before], [0, 0, *after], item)


def _sliding(slides: Sequence[Slide], first_place: int, first_tap: int) -> list[AffineExpr]:
    """For each spatial axis, the index that a window reads, from the loops over places and over taps."""
    loop = AffineExpr.dimension
    return [loop(first_place + i) * s.stride + loop(first_tap + i) * s.dilation for i, s in enumerate(slides)]


def _convolve(
    b: Builder, x: Tensor, w: Tensor, bias: Tensor | None, slides: Sequence[Slide], group: int
) -> Tensor:
    """The convolution of `x`, which is padded already, with `w` of [filters, channels / group, …]."""
    (batch, filters, *counts), (_, channels, *kernel) = b.shape, w.shape
    groups = [group] if group > 1 else []
    outer = [batch, *groups, filters // group]
    # The loops: batch, group if there are several, filter, places; then channel and taps.
    channel, group_loop = len(outer) + len(counts), [1] * len(groups)
    extents = [*outer, *counts, channels, *kernel]
    x = b.reshape(x, [batch, *groups, channels, *x.shape[2:]])
    w = b.reshape(w, [*outer[1:], channels, *kernel])
    summed = range(channel, len(extents))
    operands = [
        x.along([0, *group_loop, channel, *_sliding(slides, len(outer), channel + 1)]),
        w.along([*range(1, len(outer)), *summed]),
    ]
    sums = b.reduce(accumulator(b.dtype), extents, summed, operands, 0, add_product)
    if bias is None:
        return as_result(b, sums)
    return b.map(b.dtype, b.shape, [b.reshape(sums, b.shape), bias.along([1])], add)


def conv(b: Builder, op: ops.ConvOp | ops.ConvIntegerOp, x: Tensor, w: Tensor, bias: Tensor | None) -> Tensor:
    """The result of the convolution `op`, with its padding, strides and groups."""
    kernel = w.shape[2:]
    before, after = zip(*_padding(b, op, x, kernel))
    padded = pad(b, x, [0, 0, *before], [0, 0, *after], 0)
    return _convolve(b, padded, w, bias, op.slides(len(kernel)), op.group)


def _spread(b: Builder, x: Tensor, lengths: Sequence[Dim], slides: Sequence[Slide]) -> Tensor:
    """`x` with zeros between its elements, so that they lie a stride apart.

    IREE drops the strides of an `insert_slice` that padding follows, so the elements are read one by one.
    """

    def element(place: list[Scalar]) -> Scalar:
        pairs = list(zip(place[2:], (slide.stride for slide in slides)))
        item = b.read(x, [*place[:2], *(index / stride for index, stride in pairs)])
        return reduce(add, (index.remainder(stride) for index, stride in pairs)).equals(0).choose(item, 0)

    return b.generate(x.dtype, [*x.shape[:2], *lengths], element)


def _conv_transpose(b: Builder, op: ops.ConvTransposeOp, x: Tensor, w: Tensor, bias: Tensor | None) -> Tensor:
    """A convolution of the input, spread out with zeros, with the mirrored filters."""
    (channels, filters, *kernel), group = w.shape, op.group
    slides, extras = op.slides(len(kernel)), op.per_axis("output_padding", len(kernel), 0)
    lengths = [(length - 1) * slide.stride + 1 for length, slide in zip(x.shape[2:], slides)]
    if tuple(lengths) != x.shape[2:]:
        x = _spread(b, x, [b.facts.maximum(length, 0) for length in lengths], slides)
    before: list[Dim] = []
    for slide, taps, length, extra, kept in zip(slides, kernel, lengths, extras, b.shape[2:]):
        trimmed: Dim = slide.before
        if op.output_shape or op.keeps_size:
            surplus = b.facts.maximum(length + slide.span(taps) - 1 + extra - kept, 0)
            trimmed = (surplus + int(op.auto_pad != "SAME_UPPER")) // 2
        before.append(slide.span(taps) - 1 - trimmed)

    def mirrored(place: list[Scalar]) -> Scalar:
        written, read, *taps = place
        owner, within = written / b.size(filters), written.remainder(b.size(filters))
        opposite = [b.size(size - 1) - tap for size, tap in zip(kernel, taps)]
        return b.read(w, [owner * b.size(channels // group) + read, within, *opposite])

    weights = b.generate(w.dtype, [filters * group, channels // group, *kernel], mirrored)
    slides = [slide._replace(stride=1) for slide in slides]
    return _convolve(b, _covered(b, x, kernel, slides, before, 0), weights, bias, slides, group)


def fold_windows(
    b: Builder,
    x: Tensor,
    loops: Sequence[int | AffineExpr],
    kernel: Sequence[int],
    start: float,
    combine: Formula,
    *others: Tensor,
) -> Tensor:
    """`combine` folded from `start` over each window of `x`, in the op's shape, which `others` have too.

    `loops` says where `x` is read. The last loops of the nest are the taps of `kernel`.
    """
    extents = [*b.shape, *kernel]
    taps = range(len(b.shape), len(extents))
    # linalg takes the length of each loop from an operand.
    window = b.empty(x.dtype, kernel).along(taps)

    def body(so_far: Scalar, item: Scalar, unread: Scalar, *rest: Scalar) -> Scalar:
        return combine(so_far, item, *rest)

    operands = [x.along(loops), window, *(other.along(range(other.rank)) for other in others)]
    return b.reduce(accumulator(x.dtype), extents, taps, operands, start, body)


def _pool(b: Builder, op: WindowOp, x: Tensor, start: float, combine: Formula, *others: Tensor) -> Tensor:
    """`combine` folded over each window of the pool `op`. `start` is also what `x` is padded with."""
    kernel = op.kernel_shape
    slides, before = op.slides(len(kernel)), [amount for amount, _ in _padding(b, op, x, kernel)]
    padded = _covered(b, x, kernel, slides, before, start)
    return fold_windows(b, padded, [0, 1, *_sliding(slides, 2, x.rank)], kernel, start, combine, *others)


def _max_pool(b: Builder, op: ops.MaxPoolOp, x: Tensor) -> Tensor:
    if len(op.results) > 1:
        raise Unsupported("the positions of its maxima have no lowering")
    return as_result(b, _pool(b, op, x, bounds(x.dtype)[0], Scalar.maximum))


def _average_pool(b: Builder, op: ops.AveragePoolOp, x: Tensor) -> Tensor:
    kernel = op.kernel_shape
    axes = list(zip(range(2, x.rank), op.slides(len(kernel)), kernel, _padding(b, op, x, kernel)))
    for axis, slide, taps, (before, after) in axes if op.count_include_pad and op.ceil_mode else ():
        reach = (b.shape[axis] - 1) * slide.stride + slide.span(taps)
        if slide.dilation > 1 and not b.facts.at_least(before + x.shape[axis] + after, reach):
            raise Unsupported("runtimes disagree on how a dilated window counts what hangs over the end")

    def taps_before(limit: Dim, axis: int, slide: Slide, taps: int) -> Scalar:
        room = (b.size(limit) - b.counter(axis) * slide.stride).maximum(0)
        return ((room + (slide.dilation - 1)) / slide.dilation).minimum(taps)

    def divide(item: Scalar) -> Scalar:
        counts: list[Scalar] = []
        for axis, slide, taps, (before, after) in axes:
            end = before + x.shape[axis]
            low, high = (0, end + after) if op.count_include_pad else (before, end)
            counts.append(taps_before(high, axis, slide, taps) - taps_before(low, axis, slide, taps))
        return item / reduce(multiply, counts).maximum(1)

    return b.map(b.dtype, b.shape, [_pool(b, op, x, 0, add)], divide)


def _lp_pool(b: Builder, op: ops.LpPoolOp, x: Tensor) -> Tensor:
    peaks = _pool(b, op, x, 0, larger_magnitude)
    powers = _pool(b, op, x, 0, lambda so_far, item, peak: so_far + scaled_power(item, peak, op.p), peaks)
    return b.map(b.dtype, b.shape, [powers, peaks], partial(scaled_root, p=op.p))


def _global_lp_pool(b: Builder, op: ops.GlobalLpPoolOp, x: Tensor) -> Tensor:
    return as_result(b, norm(b, x, range(2, x.rank), op.p))


def _global_average_pool(b: Builder, op: ops.GlobalAveragePoolOp, x: Tensor) -> Tensor:
    return as_result(b, mean(b, [x], range(2, x.rank)))


def _global_max_pool(b: Builder, op: ops.GlobalMaxPoolOp, x: Tensor) -> Tensor:
    return as_result(b, largest(b, x, range(2, x.rank)))


LOWERINGS: Lowerings = {
    ops.AveragePoolOp: _average_pool,
    ops.ConvOp: conv,
    ops.ConvTransposeOp: _conv_transpose,
    ops.GlobalAveragePoolOp: _global_average_pool,
    ops.GlobalLpPoolOp: _global_lp_pool,
    ops.GlobalMaxPoolOp: _global_max_pool,
    ops.LpPoolOp: _lp_pool,
    ops.MaxPoolOp: _max_pool,
}
