"""Ops that put the contents of windows back into an image."""

from __future__ import annotations

import math

from ...core import intervals
from ...core.fields import Input, IntsProperty, OptionalInput
from ...core.numerics import Numerics
from ...dims import Dim, product
from ...dtypes import FLOAT, I64, Array
from ...inference import Fact, Inference
from ...support.errors import OpError, RunError
from ...support.lazy_numpy import np
from ...support.limits import MAX_RANK
from ..common.checks import check_arrays, leaves_remainder, require_shape, shape_of_rank
from .windows import WindowOp, slack, too_short

__all__ = ["Col2ImOp", "MaxUnpoolOp"]

_ONLY_I64 = frozenset({I64})


class Col2ImOp(WindowOp):
    """Adds up the blocks in `input` [batch, channels * block, blocks] into images of `image_shape`.

    The blocks lie where a convolution with a kernel of `block_shape` would read them.
    """

    name = "npu.col2im"
    input = Input()
    image_shape = Input(_ONLY_I64, shared=False)
    block_shape = Input(_ONLY_I64, shared=False)
    # The op has neither of these properties.
    auto_pad = "NOTSET"  # pyright: ignore[reportAssignmentType]
    kernel_shape = ()  # pyright: ignore[reportAssignmentType]
    numerics = Numerics(range_rule=intervals.summed, accumulates=True)

    def infer(self, facts: Inference, input: Fact, image: Fact, block: Fact) -> Fact:
        batch, depth, blocks = shape_of_rank(facts, input, 3, "'input'")
        (rank,) = shape_of_rank(facts, image, 1, "'image_shape'")
        require_shape(facts, block, (rank,), "'block_shape'")
        if (lengths := facts.entries(image)) is None:
            return input.reshaped(None)
        if not lengths:
            raise OpError("'image_shape' is empty")
        slides = self.slides(len(lengths))
        if (kernel := block.ints) is None:
            return input.reshaped((batch, facts.fresh("'block_shape' is not a constant"), *lengths))
        if min(kernel) < 1:
            raise OpError(f"each entry of 'block_shape' must be at least 1, but they are {kernel}")
        if leaves_remainder(depth, math.prod(kernel)):
            raise OpError(f"the {depth} rows of 'input' don't divide into blocks of {math.prod(kernel)}")
        counts: list[Dim] = []
        for axis, (length, taps, slide) in enumerate(zip(lengths, kernel, slides), 2):
            if facts.at_least(-1, room := slack(length, taps, slide)):
                raise too_short(axis, length, taps, slide)
            counts.append(room // slide.stride + 1)
        if image.ints is not None:
            facts.equal(blocks, product(counts), "the blocks in 'input' and those that cover the image")
        return input.reshaped((batch, depth // math.prod(kernel), *lengths))

    def compute(self, input: Array, image: Array, block: Array) -> Array:
        check_arrays(self, input, image, block)
        lengths: list[int] = image.tolist()
        kernel: list[int] = block.tolist()
        slides = self.slides(len(lengths))
        counts = [slack(*axis) // axis[2].stride + 1 for axis in zip(lengths, kernel, slides)]
        leading = len(input), input.shape[1] // math.prod(kernel)
        blocks = input.reshape(*leading, *kernel, *counts)
        padded = [slide.before + length + slide.after for length, slide in zip(lengths, slides)]
        result = np.zeros((*leading, *padded), input.dtype)
        for tap in np.ndindex(*kernel):
            starts = [offset * slide.dilation for offset, slide in zip(tap, slides)]
            places = [slice(at, at + n * s.stride, s.stride) for at, n, s in zip(starts, counts, slides)]
            result[..., *places] += blocks[:, :, *tap]
        return result[..., *(slice(s.before, s.before + length) for length, s in zip(lengths, slides))]


class MaxUnpoolOp(WindowOp):
    """Zeros, with each element of `x` at the flat position in `indices`, as `npu.max_pool` gives those.

    The result has `output_shape`, or else the least shape that pools to that of `x`. Of two elements for one
    position the later stays.
    """

    name = "npu.max_unpool"
    x = Input(FLOAT)
    indices = Input(_ONLY_I64, shared=False)
    output_shape = OptionalInput(_ONLY_I64, shared=False)
    kernel_shape = IntsProperty()
    # The op has neither of these properties.
    auto_pad = "NOTSET"  # pyright: ignore[reportAssignmentType]
    dilations = ()  # pyright: ignore[reportAssignmentType]
    numerics = Numerics(range_rule=intervals.at_most, keeps_whole_numbers=True)

    def infer(self, facts: Inference, x: Fact, indices: Fact, given: Fact | None) -> Fact:
        rank = len(self.kernel_shape) + 2
        if not 3 <= rank <= MAX_RANK:
            raise OpError(f"'kernel_shape' must have from 1 to {MAX_RANK - 2} entries, not {rank - 2}")
        batch, channels, *lengths = shape = shape_of_rank(facts, x, rank, "'x'")
        require_shape(facts, indices, shape, "'indices'")
        require_shape(facts, given, (rank,), "'output_shape'")
        axes = zip(lengths, self.kernel_shape, self.slides(rank - 2))
        if given is not None:
            return x.reshaped(facts.entries(given) or [facts.unknown_value() for _ in range(rank)])
        grown = [(n - 1) * slide.stride + taps - slide.before - slide.after for n, taps, slide in axes]
        return x.reshaped((batch, channels, *grown))

    def runtimes_agree(self, x: Array, indices: Array, given: Array | None) -> bool:
        """Runtimes that write in parallel may keep either of two different elements for one position."""
        return np.array_equal(self.compute(x, indices, given).reshape(-1)[indices], x)

    def compute(self, x: Array, indices: Array, given: Array | None) -> Array:
        check_arrays(self, x, indices, given)
        sizes = None if given is None else Fact(I64, given.shape, given)
        shape = self.infer(Inference(), Fact(I64, x.shape), Fact(I64, x.shape), sizes).static_shape
        assert shape is not None
        if min(shape) < 0:
            raise RunError(f"the result would have the shape {list(shape)}")
        result = np.zeros(math.prod(shape), x.dtype)
        if len(outside := indices[(indices < 0) | (indices >= result.size)]):
            raise RunError(f"index {outside[0]} is outside the {result.size} elements of the result")
        result[indices.ravel()] = x.ravel()
        return result.reshape(shape)
