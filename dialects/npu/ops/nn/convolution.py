"""Convolution and its transpose."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

from ... import dims
from ...core.fields import Input, IntProperty, IntsProperty, OptionalInput
from ...core.numerics import Numerics
from ...dims import Dim
from ...dtypes import FLOAT, Array
from ...inference import Fact, Inference, Shape
from ...support.errors import OpError
from ...support.lazy_numpy import np
from ..common.checks import (
    along,
    check_arrays,
    require_channels,
    require_positive,
    require_shape,
    shape_of_rank,
)
from .windows import Slide, WindowOp, cut, each_tap, slack, too_short, windows

__all__ = ["ConvOp", "ConvTransposeOp"]

_BLOCK_ELEMENTS = 2**20
"""Windows are copied into a matrix this much at a time, which bounds memory and stays near the cache."""


class _FilterOp(WindowOp, ABC):
    group = IntProperty(1)

    @abstractmethod
    def _channels(self, w: Shape) -> tuple[Dim, Dim]:
        """How many channels the weights read and write."""

    @abstractmethod
    def _lengths(self, facts: Inference, lengths: Shape, kernel: Shape) -> list[Dim]:
        """The result's spatial sizes, for those of the operand and of the kernel."""

    @abstractmethod
    def convolve(self, x: Array, w: Array) -> Array:
        """`x` filtered by `w`, without a bias, as a new array that the caller may write to."""

    def filtered_shape(self, facts: Inference, x: Fact, w: Fact, bias: Fact | None) -> Shape | None:
        """The result's shape, or None if no rank is known. Raises OpError if the operands don't fit."""
        require_positive(self.group, "'group'")
        require_channels(x, "'x'")
        require_channels(w, "'w'")
        rank = x.rank or w.rank or (len(self.kernel_shape) + 2 if self.kernel_shape else None)
        if rank is None:
            return None
        batch, channels, *lengths = shape_of_rank(facts, x, rank, "'x'")
        weights = shape_of_rank(facts, w, rank, "'w'")
        kernel = facts.unify_shapes(
            weights[2:], self.kernel_shape or None, "the kernel in 'w' and 'kernel_shape'"
        )
        assert kernel is not None
        if 0 in kernel:
            raise OpError("the kernel in 'w' is empty")
        if isinstance(weights[0], int) and weights[0] % self.group:
            raise OpError(f"the {weights[0]} filters in 'w' don't divide into {self.group} groups")
        read, written = self._channels(weights)
        facts.equal(channels, read, "the channels of 'x' and those that 'w' reads")
        require_shape(facts, bias, (written,), "'bias'")
        return (batch, written, *self._lengths(facts, tuple(lengths), kernel))


class _ConvolutionOp(_FilterOp, ABC):
    x = Input(FLOAT)
    w = Input(FLOAT)
    bias = OptionalInput(FLOAT)
    precision = "matrix"
    numerics = Numerics(sums_products=True)

    def infer(self, facts: Inference, x: Fact, w: Fact, bias: Fact | None) -> Fact:
        return x.reshaped(self.filtered_shape(facts, x, w, bias))

    def compute(self, x: Array, w: Array, bias: Array | None) -> Array:
        check_arrays(self, x, w, bias)
        result = self.convolve(x, w)
        if bias is not None:
            result += along(bias, 1, x.ndim)
        return result


class ForwardFilterOp(_FilterOp, ABC):
    """The geometry and the sums of a convolution, whatever its element types."""

    def _channels(self, w: Shape) -> tuple[Dim, Dim]:
        return w[1] * self.group, w[0]

    def _lengths(self, facts: Inference, lengths: Shape, kernel: Shape) -> list[Dim]:
        results: list[Dim] = []
        for axis, (length, taps, slide) in enumerate(zip(lengths, kernel, self.slides(len(kernel))), 2):
            room = length - 1 if self.keeps_size else slack(length, taps, slide)
            if not self.keeps_size:
                if facts.at_least(-1, room):
                    raise too_short(axis, length, taps, slide)
                facts.assume_at_least(room, 0)
            results.append(room // slide.stride + 1)
        return results

    def convolve(self, x: Array, w: Array) -> Array:
        lengths, kernel, group = x.shape[2:], w.shape[2:], self.group
        slides = self.padded_slides(lengths, kernel)
        counts = [
            slack(length, taps, slide) // slide.stride + 1
            for length, taps, slide in zip(lengths, kernel, slides)
        ]
        shape = (len(x), len(w), *counts)
        if not w.size or 0 in shape:
            return np.zeros(shape, x.dtype)
        view = windows(x, kernel, slides, counts)
        filters = w.reshape(group, len(w) // group, -1)
        depth, row = filters.shape[2], math.prod(counts[1:])
        result = np.empty((len(x), group, len(w) // group, counts[0] * row), x.dtype)
        rows = max(_BLOCK_ELEMENTS // (group * depth * row), 1)
        samples = max(rows // counts[0], 1)
        whole = (slice(None),) * (len(kernel) + 1)
        for sample in range(0, len(x), samples):
            for start in range(0, counts[0], rows):
                block = view[sample : sample + samples, *whole, start : start + rows]
                target = result[sample : sample + samples, ..., start * row : (start + rows) * row]
                np.matmul(filters, np.ascontiguousarray(block).reshape(len(block), group, depth, -1), target)
        return result.reshape(shape)


class ConvOp(ForwardFilterOp, _ConvolutionOp):
    """Convolves `x` [batch, channels, …] with the filters `w` [filters, channels / group, …] and adds `bias`.

    `pads` lists the padding before each spatial axis, then that after each. The SAME modes of `auto_pad`
    instead pad so that a length becomes `length ceildiv stride`, and never by a negative amount.
    """

    name = "npu.conv"

    def runtimes_agree(self, x: Array, w: Array, bias: Array | None) -> bool:
        return self.starts_alike(x.shape[2:], w.shape[2:])


class ConvTransposeOp(_ConvolutionOp):
    """The transpose of `npu.conv`, with `w` laid out as [channels, filters / group, …].

    `pads` trims the result and `output_padding` lengthens its end. `output_shape`, or a SAME mode of
    `auto_pad`, which asks for `length * stride`, sets the result's lengths and so the trimming.
    """

    name = "npu.conv_transpose"
    output_padding = IntsProperty(())
    output_shape = IntsProperty(())

    def _channels(self, w: Shape) -> tuple[Dim, Dim]:
        return w[0], w[1] * self.group

    def _asked_lengths(self, rank: int) -> Sequence[int]:
        """The spatial sizes in `output_shape`, which as in onnxruntime may start with batch and channels."""
        if len(self.output_shape) == rank + 2:
            return self.output_shape[2:]
        return self.output_shape and self.per_axis("output_shape", rank, 0)

    def _lengths(self, facts: Inference, lengths: Shape, kernel: Shape) -> list[Dim]:
        rank = len(kernel)
        slides, extras = self.slides(rank), self.per_axis("output_padding", rank, 0)
        if asked := self._asked_lengths(rank):
            return list(asked)
        results: list[Dim] = []
        for axis, (length, taps, slide, extra) in enumerate(zip(lengths, kernel, slides, extras), 2):
            full = (length - 1) * slide.stride + slide.span(taps) + extra
            if not self.keeps_size:
                if dims.high(trimmed := full - slide.before - slide.after) < 0:
                    raise OpError(
                        f"'pads' trims {slide.before + slide.after} from axis {axis}, of size {full}"
                    )
                results.append(trimmed)
            elif facts.at_least(full, length * slide.stride):
                results.append(length * slide.stride)
            else:
                results.append(
                    facts.unknown("runtimes disagree on SAME padding when the stride skips elements")
                )
        return results

    def convolve(self, x: Array, w: Array) -> Array:
        lengths, kernel, group = x.shape[2:], w.shape[2:], self.group
        slides = self.slides(len(kernel))
        channels = len(w) // group
        filters = w.reshape(group, channels, math.prod(w.shape[1:])).swapaxes(1, 2)
        parts = filters @ x.reshape(len(x), group, channels, math.prod(lengths))
        parts = parts.reshape(len(x), group * w.shape[1], *kernel, *lengths)
        full = [(n - 1) * slide.stride + slide.span(taps) for n, taps, slide in zip(lengths, kernel, slides)]
        result = np.zeros((*parts.shape[:2], *(max(n, 0) for n in full)), x.dtype)
        if parts.size:
            spread = windows(result, kernel, [s._replace(before=0) for s in slides], lengths, writeable=True)
            for target, part in zip(each_tap(spread, kernel), each_tap(parts, kernel)):
                target += part
        return cut(result, *self._kept_box(lengths, full, slides))

    def _kept_box(
        self, lengths: Sequence[int], full: Sequence[int], slides: Sequence[Slide]
    ) -> tuple[list[int], list[int]]:
        """Where the result starts in the untrimmed one, and its lengths."""
        asked, extras = self._asked_lengths(len(full)), self.per_axis("output_padding", len(full), 0)
        starts: list[int] = []
        kept: list[int] = []
        for axis, slide in enumerate(slides):
            available = full[axis] + extras[axis]
            if asked or self.keeps_size:
                kept.append(asked[axis] if asked else max(min(lengths[axis] * slide.stride, available), 0))
                starts.append((max(available - kept[-1], 0) + (self.auto_pad != "SAME_UPPER")) // 2)
            else:
                kept.append(available - slide.before - slide.after)
                starts.append(slide.before)
        return starts, kept
