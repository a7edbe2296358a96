"""Ops that join, repeat, pad or pick from tensors."""

from collections.abc import Sequence
from typing import Any, cast

from ...core import intervals
from ...core.fields import Input, IntProperty, OptionalInput, StringProperty, VariadicInput
from ...core.numerics import Numerics
from ...core.op import NpuOp
from ...dims import Dim, ExpressionTooLarge
from ...dims.functions import sum_of
from ...dtypes import INDEX, RUNNABLE, Array
from ...inference import UNRANKED, Fact, Inference, Shape, normalize_axes, normalize_axis
from ...inference.solver import TOO_LARGE
from ...support.errors import OpError
from ...support.lazy_numpy import np
from ...tensors.types import shape_text

__all__ = ["ConcatOp", "DepthToSpaceOp", "GatherOp", "PadOp", "SpaceToDepthOp", "TileOp"]


class ConcatOp(NpuOp):
    """Joins tensors along `axis`. Their other sizes must be equal, unless a tensor is empty along `axis`."""

    name = "npu.concat"
    values = VariadicInput()
    axis = IntProperty()
    moves_data = True

    def infer(self, facts: Inference, *values: Fact) -> Fact:
        first = next((value.shape for value in values if value.shape is not None), None)
        if first is None:
            return values[0].reshaped(None)
        axis = normalize_axis(self.axis, len(first))
        # onnxruntime skips an empty operand, so the other sizes of one prove nothing.
        filled = [(index, value.shape) for index, value in enumerate(values)]
        filled = [pair for pair in filled if not _is_empty_along(pair[1], axis, len(first))] or filled[:1]
        ranked = next((shape for _, shape in filled if shape is not None), None)
        if ranked is None:
            return values[0].reshaped([facts.unknown(UNRANKED) for _ in first])
        rank, first = len(first), ranked
        others: Shape = first[:axis] + first[axis + 1 :]
        lengths: list[Dim] = []
        for index, shape in filled:
            if shape is None:
                lengths.append(facts.unknown(UNRANKED))
                continue
            merged = [facts.unify(a, b) for a, b in zip(others, shape[:axis] + shape[axis + 1 :])]
            if len(shape) != rank or None in merged:
                raise OpError(
                    f"operand {index} has shape {shape_text(shape)}, which differs from "
                    f"{shape_text(first)} outside axis {axis}"
                )
            others = cast("Shape", tuple(merged))
            lengths.append(shape[axis])
        try:
            total = sum_of(lengths)
        except ExpressionTooLarge:
            total = facts.unknown(TOO_LARGE)
        return values[0].reshaped((*others[:axis], total, *others[axis:]))

    def compute(self, *values: Array) -> Array:
        return concatenate(values, self.axis)


def concatenate(values: Sequence[Array], axis: int) -> Array:
    """`values` joined along `axis`. The other sizes of one that is empty along `axis` don't matter."""
    rank = values[0].ndim
    axis = normalize_axis(axis, rank)
    filled = [value for value in values if not _is_empty_along(value.shape, axis, rank)]
    return np.concatenate(filled or values[:1], axis)


def _is_empty_along(shape: Shape | None, axis: int, rank: int) -> bool:
    return shape is not None and len(shape) == rank and shape[axis] == 0


class GatherOp(NpuOp):
    """Picks entries along `axis`, like `numpy.take`. A negative index counts from the back."""

    name = "npu.gather"
    data = Input()
    indices = Input(INDEX, shared=False)
    axis = IntProperty(0)
    moves_data = True

    def infer(self, facts: Inference, data: Fact, indices: Fact) -> Fact:
        if data.shape is None:
            return data
        axis = normalize_axis(self.axis, len(data.shape))
        if isinstance(size := data.shape[axis], int):
            for index in indices.ints or ():
                if not -size <= index < size:
                    raise OpError(
                        f"index {index} is out of range for axis {axis} of {shape_text(data.shape)}"
                    )
        if indices.shape is None:
            return data.reshaped(None)
        return data.reshaped(data.shape[:axis] + indices.shape + data.shape[axis + 1 :])

    def compute(self, data: Array, indices: Array) -> Array:
        return np.asarray(np.take(data, indices, self.axis), data.dtype)


class TileOp(NpuOp):
    """Repeats the whole tensor `repeats[i]` times along axis `i`."""

    name = "npu.tile"
    input = Input()
    repeats = Input(INDEX, shared=False)
    moves_data = True

    def infer(self, facts: Inference, input: Fact, repeats: Fact) -> Fact:
        repeats.require_rank("repeats", 1)
        counts = facts.entries(repeats)
        if input.shape is None:
            return input.reshaped(None if counts is None else facts.unknowns(len(counts), UNRANKED))
        counts = [facts.unknown_value() for _ in input.shape] if counts is None else counts
        if len(counts) != len(input.shape):
            raise OpError(f"there are {len(counts)} repeats for the shape {shape_text(input.shape)}")
        return input.reshaped(dim * facts.as_size(count) for dim, count in zip(input.shape, counts))

    def compute(self, input: Array, repeats: Array) -> Array:
        if repeats.size != input.ndim:
            raise OpError(f"there are {repeats.size} repeats for the shape {shape_text(input.shape)}")
        return np.tile(input, repeats.tolist())


class PadOp(NpuOp):
    """Pads the given axes, or all. `pads` lists the amounts before each, then after; a negative one crops."""

    name = "npu.pad"
    data = Input(RUNNABLE)
    pads = Input(INDEX, shared=False)
    constant_value = OptionalInput(RUNNABLE)
    axes = OptionalInput(INDEX, shared=False)
    mode = StringProperty("constant", choices=("constant", "reflect", "edge", "wrap"))
    moves_data = True
    numerics = Numerics(range_rule=lambda *values: intervals.hull(*values, intervals.ZERO))

    def infer(self, facts: Inference, data: Fact, pads: Fact, value: Fact | None, axes: Fact | None) -> Fact:
        if value is not None and isinstance(value.size, int) and value.size != 1:
            raise OpError(f"constant_value must hold one element, not {value.size}")
        if data.shape is None:
            return data
        if axes is not None and axes.ints is None:
            return data.reshaped(facts.fresh("the axes to pad aren't constant") for _ in data.shape)
        chosen = normalize_axes(range(len(data.shape)) if axes is None else axes.ints or (), len(data.shape))
        amounts = facts.entries(pads)
        amounts = [facts.unknown_value() for _ in chosen * 2] if amounts is None else amounts
        if len(amounts) != 2 * len(chosen):
            raise OpError(f"{len(chosen)} axes need {2 * len(chosen)} pads, not {len(amounts)}")
        shape = list(data.shape)
        for axis, before, after in zip(chosen, amounts, amounts[len(chosen) :]):
            shape[axis] += before + after
        return data.reshaped(shape)

    def compute(self, data: Array, pads: Array, value: Array | None, axes: Array | None) -> Array:
        amounts = np.zeros((data.ndim, 2), np.int64)
        amounts[slice(None) if axes is None else axes] = pads.reshape(2, -1).T
        if (amounts.sum(axis=1) + data.shape < 0).any():
            raise OpError(f"the pads {pads.tolist()} crop more than {shape_text(data.shape)} has")
        if self.mode == "constant":
            return _crop(_pad_with(data, np.maximum(amounts, 0), value), amounts)
        mode: Any = self.mode
        return np.pad(_crop(data, amounts), np.maximum(amounts, 0), mode) if data.ndim else data


def _pad_with(data: Array, amounts: Array, value: Array | None) -> Array:
    padded = np.full(
        (amounts.sum(axis=1) + data.shape).astype(int), 0 if value is None else value.ravel()[0], data.dtype
    )
    padded[tuple(slice(before, before + size) for (before, _), size in zip(amounts, data.shape))] = data
    return padded


def _crop(data: Array, amounts: Array) -> Array:
    """`data` less what the negative `amounts` cut from each end of each axis."""
    cuts = zip(np.maximum(-amounts, 0), data.shape)
    return data[(*(slice(before, max(size - after, 0)) for (before, after), size in cuts), ...)]


class _BlockOp(NpuOp):
    input = Input()
    blocksize = IntProperty()
    mode = StringProperty("DCR", choices=("DCR", "CRD"))
    moves_data = True

    def image_shape(self, facts: Inference, input: Fact) -> Shape:
        if self.blocksize < 1:
            raise OpError(f"blocksize must be positive, not {self.blocksize}")
        input.require_rank("the input", 4)
        return input.shape or tuple(facts.unknowns(4, UNRANKED))


def _divided(size: Dim, divisor: int, what: str) -> Dim:
    """`size // divisor`. Raises OpError if a known size leaves a remainder."""
    if isinstance(size, int) and size % divisor:
        raise OpError(f"{what}, {size}, must be a multiple of {divisor}")
    return size // divisor


class DepthToSpaceOp(_BlockOp):
    """Moves channels into square blocks of pixels. `mode` gives the channels' order: depth, column, row."""

    name = "npu.depth_to_space"

    def infer(self, facts: Inference, input: Fact) -> Fact:
        (n, c, h, w), block = self.image_shape(facts, input), self.blocksize
        return input.reshaped([n, _divided(c, block * block, "the number of channels"), h * block, w * block])

    def compute(self, input: Array) -> Array:
        (n, c, h, w), block = input.shape, self.blocksize
        depth = c // block**2
        if self.mode == "DCR":
            blocks = input.reshape(n, block, block, depth, h, w).transpose(0, 3, 4, 1, 5, 2)
        else:
            blocks = input.reshape(n, depth, block, block, h, w).transpose(0, 1, 4, 2, 5, 3)
        return blocks.reshape(n, depth, h * block, w * block)


class SpaceToDepthOp(_BlockOp):
    """The inverse of `npu.depth_to_space`."""

    name = "npu.space_to_depth"

    def infer(self, facts: Inference, input: Fact) -> Fact:
        (n, c, h, w), block = self.image_shape(facts, input), self.blocksize
        return input.reshaped(
            [n, c * block * block, _divided(h, block, "the height"), _divided(w, block, "the width")]
        )

    def compute(self, input: Array) -> Array:
        (n, c, h, w), block = input.shape, self.blocksize
        blocks = input.reshape(n, c, h // block, block, w // block, block)
        order = (0, 3, 5, 1, 2, 4) if self.mode == "DCR" else (0, 1, 3, 5, 2, 4)
        return blocks.transpose(order).reshape(n, c * block * block, h // block, w // block)
