"""The one table of how older opsets differ from the newest, which the dialect follows.

An attribute that was merely added needs no row: `schemas` knows when it came.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...dialects.npu.dtypes import F32, I64, DType, round_to
from .nodes import Floats, Inexpressible, Node, NodeBuilder
from .schemas import schema_at


@dataclass(frozen=True)
class Difference(ABC):
    since: int
    """The first opset in which the op is as the dialect has it."""

    @abstractmethod
    def upgrade(self, node: Node, graph: NodeBuilder) -> None:
        """From before `since` to the newest. Raises Inexpressible if the node has to stay opaque."""

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        """From the newest to before `since`."""
        raise self.needs("its meaning changed")

    def needs(self, reason: str) -> Inexpressible:
        return Inexpressible(f"{reason} in opset {self.since}", self.since)


@dataclass(frozen=True)
class BecameInput(Difference):
    attribute: str
    index: int
    dtype: DType | None = I64
    """None is the type of the first input."""
    form: str = "list"
    """Or "scalar", or "single": a number that became a vector of one element."""

    def upgrade(self, node: Node, graph: NodeBuilder) -> None:
        if (value := node.attributes.pop(self.attribute, None)) is not None:
            array = round_to(
                [value] if self.form == "single" else value, self.dtype or graph.spec(node.input(0)).dtype
            )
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


@dataclass(frozen=True)
class ClipBounds(Difference):
    """A missing bound was the largest f32, which stops infinities."""

    def upgrade(self, node: Node, graph: NodeBuilder) -> None:
        if graph.spec(node.input(0)).dtype.bits >= 32:
            node.attributes = {"min": float(F32.info.min), "max": float(F32.info.max)} | node.attributes

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        node.attributes = {"min": -np.inf, "max": np.inf} | node.attributes


@dataclass(frozen=True)
class SliceSteps(Difference):
    def upgrade(self, node: Node, graph: NodeBuilder) -> None:
        pass

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        if node.input(4):
            if (steps := graph.value_of(node.input(4))) is None or (steps != 1).any():
                raise self.needs("steps came")
            node.inputs[4] = ""


@dataclass(frozen=True)
class FlattenedSoftmax(Difference):
    """It normalised over all axes from `axis` on."""

    def upgrade(self, node: Node, graph: NodeBuilder) -> None:
        axis = node.attributes.setdefault("axis", 1)
        source = node.input(0)
        if axis not in (-1, len(graph.spec(source).shape or ()) - 1):
            rows = graph.emit(node.op_type, graph.emit("Flatten", source, axis=axis), axis=1)
            node.op_type, node.inputs, node.attributes = "Reshape", [rows, graph.emit("Shape", source)], {}

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        axis, shape = node.attributes.setdefault("axis", -1), graph.spec(node.input(0)).shape
        if shape is None:
            if axis != -1:
                raise self.needs("a single axis came")
        elif axis % len(shape) == len(shape) - 1:
            node.attributes["axis"] = len(shape) - 1
        else:
            order = list(range(len(shape)))
            order[axis], order[-1] = order[-1], order[axis]
            swapped = graph.emit("Transpose", node.input(0), perm=tuple(order))
            node.inputs = [graph.emit(node.op_type, swapped, axis=-1)]
            node.op_type, node.attributes = "Transpose", {"perm": tuple(order)}


@dataclass(frozen=True)
class UnevenSplit(Difference):
    def upgrade(self, node: Node, graph: NodeBuilder) -> None:
        pass

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        if node.attributes.pop("num_outputs", None) and not node.input(1):
            size = (graph.spec(node.input(0)).shape or [None] * 64)[node.attributes.get("axis", 0)]
            if not isinstance(size, int) or size % len(node.outputs):
                raise self.needs("unequal parts came")


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class AsUpsample(Difference):
    """Before there was Resize, there was Upsample."""

    def upgrade(self, node: Node, graph: NodeBuilder) -> None:
        pass

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        scales = graph.value_of(node.input(1))
        if (scales is None and self.since == 9) or (scales is not None and (scales < 1).any()):
            raise self.needs("shrinking and computed scales came")
        node.op_type = "Upsample"
        if scales is not None and self.since == 9:
            node.inputs, node.attributes["scales"] = node.inputs[:1], Floats(scales.tolist())


@dataclass(frozen=True)
class BecameOptional(Difference):
    indices: tuple[int, ...]
    shape: tuple[int, ...]
    dtype: DType | None

    def upgrade(self, node: Node, graph: NodeBuilder) -> None:
        pass

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        for index in self.indices:
            if not node.input(index):
                dtype = self.dtype or graph.spec(node.input(0)).dtype
                node.set_input(index, graph.constant(np.zeros(self.shape, dtype.numpy)))


@dataclass(frozen=True)
class OldBatchNormalization(Difference):
    """Training was asked for by listing more outputs, and statistics could be kept per pixel."""

    def upgrade(self, node: Node, graph: NodeBuilder) -> None:
        if len(node.outputs) > 1 or not node.attributes.pop("spatial", 1):
            raise Inexpressible("it trains, or isn't spatial")

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        if node.attributes.get("training_mode"):
            raise self.needs("training_mode came")


@dataclass(frozen=True)
class FloatMask(Difference):
    """Dropout's mask had the type of its input."""

    def upgrade(self, node: Node, graph: NodeBuilder) -> None:
        if len(node.outputs) > 1:
            raise Inexpressible("its mask isn't boolean")

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        if len(node.outputs) > 1:
            raise self.needs("the boolean mask came")


@dataclass(frozen=True)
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
class Renamed(Difference):
    """An op that is gone, and whose successor is the same. Export needs the row of the successor."""

    old: str
    new: str

    def upgrade(self, node: Node, graph: NodeBuilder) -> None:
        node.op_type = self.new

    def downgrade(self, node: Node, graph: NodeBuilder) -> None:
        node.op_type = self.old


@dataclass(frozen=True)
class Unrelated(Difference):
    def upgrade(self, node: Node, graph: NodeBuilder) -> None:
        raise Inexpressible("it meant something else")


_REDUCTIONS = ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "SumSquare")

# Each op's rows go from the oldest change to the newest.
DIFFERENCES: Mapping[str, Sequence[Difference]] = {
    "BatchNormalization": [OldBatchNormalization(14)],
    "Clip": [
        ClipBounds(11),
        BecameInput(11, "min", 1, None, "scalar"),
        BecameInput(11, "max", 2, None, "scalar"),
    ],
    "Dropout": [FloatMask(10), BecameInput(12, "ratio", 1, F32, "scalar")],
    "Gemm": [BecameOptional(11, (2,), (1,), None)],
    "GroupNormalization": [ScalesPerGroup(21)],
    "LogSoftmax": [FlattenedSoftmax(13)],
    "Pad": [BecameInput(11, "pads", 1), BecameInput(11, "value", 2, None, "scalar")],
    **{f"Reduce{name}": [BecameInput(18, "axes", 1)] for name in _REDUCTIONS},
    "ReduceSum": [BecameInput(13, "axes", 1)],
    "Resize": [AsUpsample(9), AsUpsample(10), ScalesOnlyResize(11), BecameOptional(13, (1, 2), (0,), F32)],
    "Scan": [Unrelated(9)],
    "Scatter": [Renamed(11, "Scatter", "ScatterElements")],
    "ScatterElements": [Renamed(11, "Scatter", "ScatterElements")],
    "Slice": [
        SliceSteps(10),
        *(BecameInput(10, name, i) for i, name in enumerate(("starts", "ends", "axes"), 1)),
    ],
    "Softmax": [FlattenedSoftmax(13)],
    "Split": [BecameInput(13, "split", 1), UnevenSplit(18)],
    "Squeeze": [BecameInput(13, "axes", 1)],
    "TopK": [BecameInput(10, "k", 1, I64, "single")],
    "Unsqueeze": [BecameInput(13, "axes", 1)],
    "Upsample": [ScalesOnlyResize(10)],
}

# Values of an attribute that came later than the attribute did.
LATER_VALUES: Mapping[tuple[str, str, str], int] = {
    ("Pad", "mode", "wrap"): 19,
    ("Resize", "coordinate_transformation_mode", "half_pixel_symmetric"): 19,
    **{(op, "reduction", value): 18 for op in ("ScatterElements", "ScatterND") for value in ("max", "min")},
}


def upgrade(node: Node, opset: int, graph: NodeBuilder) -> None:
    for difference in DIFFERENCES.get(node.op_type, ()):
        if opset < difference.since:
            difference.upgrade(node, graph)


def downgrade(node: Node, opset: int, graph: NodeBuilder) -> None:
    if node.op_type == "Split" and not node.input(1) and opset >= 18:
        node.attributes["num_outputs"] = len(node.outputs)
    for difference in reversed(DIFFERENCES.get(node.op_type, ())):
        if opset < difference.since:
            difference.downgrade(node, graph)
    for name, value in node.attributes.items():
        if isinstance(value, str) and opset < (since := LATER_VALUES.get((node.op_type, name, value), 0)):
            raise Inexpressible(f'{name} "{value}" came in opset {since}', since)


def means_the_same(op_type: str, old: int, new: int) -> bool:
    """Whether a node that the dialect only carries can move from one opset to another untouched."""
    before, after = schema_at(op_type, old), schema_at(op_type, new)
    if before is None or after is None:
        return before is after
    if any(min(old, new) < difference.since <= max(old, new) for difference in DIFFERENCES.get(op_type, ())):
        return False
    return (before.attributes, len(before.inputs)) == (after.attributes, len(after.inputs))
