"""The kinds of change between opsets that the table in `opsets` is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ...dialects.npu.dtypes import F32, F64, I64, DType, round_to
from ...dialects.npu.tensors.types import TensorSpec
from .nodes import Floats, Inexpressible, Node, NodeBuilder

NEVER = 2**31
"""As `since`: the dialect differs from every opset."""


@dataclass(frozen=True)
class Difference:
    """One change to an op. By default an old node is still right, and a new one has no old form."""

    since: int
    """The first opset in which the op is as the dialect has it."""

    def upgrade(self, node: Node, graph: NodeBuilder) -> None:
        """Rewrite an old `node` in the terms of opset `since`. Raises Inexpressible if that can't be done."""

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        """Rewrite `node` for the opsets before `since`. Raises Inexpressible if that can't be done."""
        raise self.needs("its meaning changed")

    def needs(self, reason: str) -> Inexpressible:
        """The error for a node that needs opset `since`. `reason` says what came then."""
        return Inexpressible(f"{reason} in opset {self.since}", self.since)


@dataclass(frozen=True)
class BecameInput(Difference):
    """What was `attribute` became the input at `index`."""

    attribute: str
    index: int
    dtype: DType | None = I64
    """The element type of the new input. None stands for that of the first input."""
    form: Literal["list", "scalar", "single"] = "list"
    """What the attribute held. "single" is a number that became a vector of one element."""

    def upgrade(self, node: Node, graph: NodeBuilder) -> None:
        if (value := node.attributes.pop(self.attribute, None)) is not None:
            dtype = self.dtype or graph.spec(node.input(0)).dtype
            array = round_to([value] if self.form == "single" else value, dtype)
            node.set_input(self.index, graph.constant(array))

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        if not (name := node.input(self.index)):
            return
        array = graph.value_of(name)
        if array is None or (
            self.dtype is not I64 and not np.array_equal(array, round_to(array, F32), equal_nan=True)
        ):
            raise self.needs(f"'{self.attribute}' became an input")
        items: list[Any] = (array if self.dtype is I64 else round_to(array, F32)).ravel().tolist()
        if items:
            node.attributes[self.attribute] = tuple(items) if self.form == "list" else items[0]
        node.inputs[self.index] = ""


class ClipBounds(Difference):
    """A missing bound was the largest f32, which stops infinities."""

    def upgrade(self, node: Node, graph: NodeBuilder) -> None:
        if graph.spec(node.input(0)).dtype.bits >= 32:
            node.attributes = {"min": float(F32.info.min), "max": float(F32.info.max)} | node.attributes

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        # No attribute holds the largest f64, to which an infinity is nearer than the default is.
        if graph.spec(node.input(0)).dtype is F64:
            node.attributes = {"min": -np.inf, "max": np.inf} | node.attributes


class SliceSteps(Difference):
    """Slice had no steps."""

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        if node.input(4):
            if (steps := graph.value_of(node.input(4))) is None or (steps != 1).any():
                raise self.needs("steps came")
            node.inputs[4] = ""


class FlattenedSoftmax(Difference):
    """Softmax and its kin normalised over all the axes from `axis` on."""

    def upgrade(self, node: Node, graph: NodeBuilder) -> None:
        axis, shape = node.attributes.setdefault("axis", 1), graph.spec(node.input(0)).shape
        if axis == -1 or (shape and axis == len(shape) - 1):
            # Counted from the end, the axis is still known to be the last if a rewrite loses the rank.
            node.attributes["axis"] = -1
        else:
            node.attributes["flattens"] = 1

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        axis, shape = node.attributes.setdefault("axis", -1), graph.spec(node.input(0)).shape
        if node.attributes.pop("flattens", False):
            node.attributes["axis"] = axis % len(shape) if shape else axis
        elif shape is None:
            if axis != -1:
                raise self.needs("a single axis came")
        elif only_ones_follow(axis, shape):
            node.attributes["axis"] = axis % len(shape)
        else:
            order = list(range(len(shape)))
            order[axis], order[-1] = order[-1], order[axis]
            swapped = graph.emit("Transpose", node.input(0), perm=tuple(order))
            node.inputs = [graph.emit(node.op_type, swapped, axis=-1)]
            node.op_type, node.attributes = "Transpose", {"perm": tuple(order)}


def only_ones_follow(axis: int, shape: Sequence[object] | None) -> bool:
    """Whether every axis after `axis` is known to have size 1."""
    if axis == -1 or not shape:
        return axis == -1
    return -len(shape) <= axis < len(shape) and all(size == 1 for size in shape[axis + 1 :])


class UnevenSplit(Difference):
    """Without explicit sizes, Split could only make equal parts."""

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        if node.attributes.pop("num_outputs", None) and not node.input(1):
            axis: int = node.attributes.get("axis", 0)
            shape = graph.spec(node.input(0)).shape
            size = shape[axis] if shape else None
            if not isinstance(size, int) or size % len(node.outputs):
                raise self.needs("unequal parts came")


class ScalesOnlyResize(Difference):
    """Resize took only scales, as Upsample did, with asymmetric coordinates."""

    def upgrade(self, node: Node, graph: NodeBuilder) -> None:
        scales = node.attributes.pop("scales", None)
        name = node.input(1) if scales is None else graph.constant(np.array(scales, np.float32))
        node.op_type, node.inputs = "Resize", [node.input(0), "", name]
        node.attributes |= {"coordinate_transformation_mode": "asymmetric"}
        if node.attributes.get("mode", "nearest") == "nearest":
            node.attributes["nearest_mode"] = "floor"
            # onnxruntime rounds up when it shrinks, which no newer mode says for a mix of both.
            given = graph.value_of(name)
            if self.since == 11 and (given is None or (given < 1).any()):
                if given is None or (given > 1).any():
                    raise Inexpressible("its rounding depends on the scales")
                node.attributes["nearest_mode"] = "ceil"

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        mode, scales = node.attributes.get("mode", "nearest"), graph.value_of(node.input(2))
        wanted = {"mode": mode, "coordinate_transformation_mode": "asymmetric"}
        if mode == "nearest":
            shrinks = scales is not None and (scales < 1).any()
            wanted["nearest_mode"] = "ceil" if shrinks else "floor"
            if scales is not None and shrinks and (scales > 1).any():
                raise self.needs("a choice of rounding came")
        if {"mode": mode} | node.attributes != wanted or mode == "cubic" or node.input(3):
            raise self.needs("its modes and sizes came")
        node.inputs, node.attributes = [node.input(0), node.input(2)], {"mode": mode}


class AsUpsample(Difference):
    """Before there was Resize, there was Upsample."""

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        scales = graph.value_of(node.input(1))
        if (scales is None and self.since == 9) or (scales is not None and (scales < 1).any()):
            raise self.needs("shrinking and computed scales came")
        node.op_type = "Upsample"
        if scales is not None and self.since == 9:
            node.inputs, node.attributes["scales"] = node.inputs[:1], Floats(scales.tolist())


@dataclass(frozen=True)
class BecameOptional(Difference):
    """The inputs at `indices` were required. Zeros of this shape and type stand in for a skipped one."""

    indices: tuple[int, ...]
    shape: tuple[int, ...]
    dtype: DType | None

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        for index in self.indices:
            if not node.input(index):
                dtype = self.dtype or graph.spec(node.input(0)).dtype
                node.set_input(index, graph.constant(np.zeros(self.shape, dtype.numpy)))


class OldBatchNormalization(Difference):
    """Training was asked for by listing more outputs, and statistics could be kept per pixel."""

    def upgrade(self, node: Node, graph: NodeBuilder) -> None:
        if len(node.outputs) > 1 or not node.attributes.pop("spatial", 1):
            raise Inexpressible("it trains, or isn't spatial")

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        if node.attributes.get("training_mode"):
            raise self.needs("training_mode came")


@dataclass(frozen=True)
class MixedFloats(Difference):
    """The inputs in each group had one element type. A mix is computed in the widest and rounded once."""

    groups: tuple[tuple[int, ...], ...]

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        dtypes = [graph.spec(name).dtype for name in node.inputs]
        if node.op_type == "Cast" or not all(dtype.is_float for dtype in dtypes):
            return
        if all(dtypes[index] is dtypes[group[0]] for group in self.groups for index in group):
            return
        if len(node.outputs) > 1:
            opset = None if self.since == NEVER else self.since
            raise Inexpressible("its operands differ in element type", opset)
        wide = F64 if F64 in dtypes else F32
        node.inputs = [
            name if dtype is wide else graph.emit("Cast", name, to=wide.code)
            for name, dtype in zip(node.inputs, dtypes)
        ]
        if dtypes[0] is not wide:
            node.inputs = [graph.emit(node.op_type, *node.inputs, **node.attributes)]
            node.op_type, node.attributes = "Cast", {"to": dtypes[0].code}


class OtherMask(Difference):
    """Dropout's mask had the type of its input until opset 10. Until 12 onnxruntime makes it all false."""

    def upgrade(self, node: Node, graph: NodeBuilder) -> None:
        if len(node.outputs) > 1:
            raise Inexpressible("its mask isn't the dialect's")

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        if len(node.outputs) > 1:
            raise self.needs("the mask changed")


class ScalesPerGroup(Difference):
    """GroupNormalization had one scale and bias for each group, not for each channel."""

    def upgrade(self, node: Node, graph: NodeBuilder) -> None:
        channels = graph.emit("Shape", node.input(0), start=1, end=2)
        one, flat = (graph.constant(np.array([size])) for size in (1, -1))
        each = graph.emit("Div", channels, graph.constant(np.array([node.attributes.get("num_groups", 1)])))
        for index in (1, 2):
            column = graph.emit("Unsqueeze", node.input(index), one)
            node.inputs[index] = graph.emit("Reshape", graph.emit("Expand", column, each), flat)


@dataclass(frozen=True)
class NewDefault(Difference):
    """The default of `attribute` went from `old` to `new`."""

    attribute: str
    old: int
    new: int

    def upgrade(self, node: Node, graph: NodeBuilder) -> None:
        node.attributes.setdefault(self.attribute, self.old)

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        node.attributes.setdefault(self.attribute, self.new)


class UncentredRegions(Difference):
    """RoiAlign had only the coordinate mode that is now called "output_half_pixel"."""

    def upgrade(self, node: Node, graph: NodeBuilder) -> None:
        node.attributes["coordinate_transformation_mode"] = "output_half_pixel"

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        if node.attributes.pop("coordinate_transformation_mode", None) != "output_half_pixel":
            raise self.needs('the coordinate mode "half_pixel" came')


class PlanarModes(Difference):
    """GridSample's modes were "bilinear" and "bicubic"."""

    def upgrade(self, node: Node, graph: NodeBuilder) -> None:
        if isinstance(mode := node.attributes.get("mode"), str):
            node.attributes["mode"] = mode.removeprefix("bi")

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        if node.attributes.get("mode") in ("linear", "cubic"):
            node.attributes["mode"] = f"bi{node.attributes['mode']}"


@dataclass(frozen=True)
class Extension(Difference):
    """The op gained a case, called `what`, that was invalid before."""

    what: str
    is_used: Callable[[Node, TensorSpec], bool]
    """Whether a node, whose first input has the given type, is such a case."""

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        if self.is_used(node, graph.spec(node.input(0))):
            raise self.needs(f"{self.what} came")


def other_ranks(since: int, rank: int) -> Extension:
    """The difference of an op whose first input had to have `rank`."""
    return Extension(since, f"ranks other than {rank}", lambda _, x: len(x.shape or range(rank)) != rank)


class OneScale(Difference):
    """A Q or a DQ had one scale. The default `axis` isn't written, so the schema can't tell."""

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        if any(isinstance(size, int) and size > 1 for size in graph.spec(node.input(1)).shape or ()):
            raise self.needs(f"{node.op_type} with a scale for each channel came")


class NegativeAxes(Difference):
    """Axes couldn't be negative. Those of an unknown rank stay so, as runtimes took them before ONNX."""

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        if (shape := graph.spec(node.input(0)).shape) is None:
            return
        if (axis := node.attributes.get("axis", 0)) < 0:
            node.attributes["axis"] = axis + len(shape)
        if axes := node.attributes.get("axes"):
            rank = len(shape) + (len(axes) if node.op_type == "Unsqueeze" else 0)
            node.attributes["axes"] = tuple(axis % rank for axis in axes)


class SortedAxes(Difference):
    """ONNX's inference overlooked any of Squeeze's axes that came after a larger one."""

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        if axes := node.attributes.get("axes"):
            node.attributes["axes"] = tuple(sorted(axes))


class TwoFloatTypes(Difference):
    """In every opset the scale may have a type of its own. The dialect leaves that to the function body."""

    def upgrade(self, node: Node, graph: NodeBuilder) -> None:
        if graph.spec(node.input(0)).dtype is not graph.spec(node.input(1)).dtype:
            raise Inexpressible("its operands differ in element type")

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        pass


@dataclass(frozen=True)
class Renamed(Difference):
    """An op that is gone, and whose successor is the same. Export needs the row of the successor."""

    old: str
    new: str

    def upgrade(self, node: Node, graph: NodeBuilder) -> None:
        node.op_type = self.new

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        node.op_type = self.old


class Unrelated(Difference):
    """The op meant something else, so an old node is only carried and a new one has no old form."""

    def upgrade(self, node: Node, graph: NodeBuilder) -> None:
        raise Inexpressible("it meant something else")
