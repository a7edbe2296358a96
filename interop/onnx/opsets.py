"""The one table of how older opsets differ from the newest, which the dialect follows.

An attribute that was merely added needs no row: `schemas` knows when it came.
"""

from collections.abc import Iterable, Mapping, Sequence

from ...dialects.npu.dtypes import F32, I64
from .differences import (
    NEVER,
    AsUpsample,
    BecameInput,
    BecameOptional,
    ClipBounds,
    Difference,
    Extension,
    FlattenedSoftmax,
    MixedFloats,
    NegativeAxes,
    NewDefault,
    OldBatchNormalization,
    OneScale,
    OtherMask,
    PlanarModes,
    Renamed,
    ScalesOnlyResize,
    ScalesPerGroup,
    SliceSteps,
    SortedAxes,
    TwoFloatTypes,
    UncentredRegions,
    UnevenSplit,
    Unrelated,
    other_ranks,
)
from .nodes import Inexpressible, Node, NodeBuilder
from .schemas import schema_at

_POOLS = ("AveragePool", "LpPool", "MaxPool")
_REDUCTIONS = ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "SumSquare")

# Each op's rows go from the oldest change to the newest.
DIFFERENCES: Mapping[str, Sequence[Difference]] = {
    "BatchNormalization": [
        OldBatchNormalization(14),
        MixedFloats(14, ((0, 1, 2, 3, 4),)),
        MixedFloats(15, ((0, 1, 2),)),
        MixedFloats(NEVER, ((1, 2), (3, 4))),
    ],
    "Clip": [
        ClipBounds(11),
        BecameInput(11, "min", 1, None, "scalar"),
        BecameInput(11, "max", 2, None, "scalar"),
    ],
    "DequantizeLinear": [OneScale(13)],
    "DFT": [NewDefault(20, "axis", 1, -2), BecameInput(20, "axis", 2, I64, "scalar")],
    "Dropout": [OtherMask(10), OtherMask(12), BecameInput(12, "ratio", 1, F32, "scalar")],
    "Gemm": [BecameOptional(11, (2,), (1,), None), other_ranks(29, 2)],
    "GridSample": [PlanarModes(20), other_ranks(20, 4)],
    "GroupNormalization": [ScalesPerGroup(21)],
    "HammingWindow": [Unrelated(29)],
    "Hardmax": [FlattenedSoftmax(13)],
    "LogSoftmax": [FlattenedSoftmax(13)],
    "Mod": [
        Extension(
            28, "floats without fmod", lambda node, x: x.dtype.is_float and not node.attributes.get("fmod")
        )
    ],
    "Pad": [BecameInput(11, "pads", 1), BecameInput(11, "value", 2, None, "scalar")],
    "Pow": [MixedFloats(12, ((0, 1),))],
    "QuantizeLinear": [OneScale(13)],
    **{f"Reduce{name}": [NegativeAxes(11), BecameInput(18, "axes", 1)] for name in _REDUCTIONS},
    "ReduceSum": [NegativeAxes(11), BecameInput(13, "axes", 1)],
    "Resize": [AsUpsample(9), AsUpsample(10), ScalesOnlyResize(11), BecameOptional(13, (1, 2), (0,), F32)],
    "RMSNormalization": [TwoFloatTypes(NEVER)],
    "RoiAlign": [UncentredRegions(16)],
    "Scan": [Unrelated(9)],
    "Scatter": [Renamed(11, "Scatter", "ScatterElements")],
    "ScatterElements": [Renamed(11, "Scatter", "ScatterElements")],
    "Slice": [
        NegativeAxes(10),
        SliceSteps(10),
        *(BecameInput(10, name, i) for i, name in enumerate(("starts", "ends", "axes"), 1)),
    ],
    "Softmax": [FlattenedSoftmax(13)],
    "Split": [NegativeAxes(11), BecameInput(13, "split", 1), UnevenSplit(18)],
    "Squeeze": [SortedAxes(11), NegativeAxes(11), BecameInput(13, "axes", 1)],
    "TopK": [BecameInput(10, "k", 1, I64, "single")],
    "Unsqueeze": [NegativeAxes(11), BecameInput(13, "axes", 1)],
    "Upsample": [ScalesOnlyResize(10)],
    **{name: [NegativeAxes(11)] for name in ("ArgMax", "ArgMin", "Compress", "Concat", "Flatten")},
}

# Values of an attribute that came later than the attribute did.
LATER_VALUES: Mapping[tuple[str, str, str], int] = {
    ("Pad", "mode", "wrap"): 19,
    ("Resize", "coordinate_transformation_mode", "half_pixel_symmetric"): 19,
    **{(op, "reduction", value): 18 for op in ("ScatterElements", "ScatterND") for value in ("max", "min")},
    **{(op, "reduction", "mean"): 29 for op in ("ScatterElements", "ScatterND")},
}

# Ops that an older opset gets wrong for some operands: a mask shorter than the keys, and a variance of 0.
_LATER_MEANINGS: Mapping[str, int] = {"Attention": 24, "MeanVarianceNormalization": 29}

# Ops that runtimes have at opsets that don't define them, each with the opset at which it goes or changes.
_UNOFFICIAL_UNTIL: Mapping[str, int] = {
    **dict.fromkeys(("Affine", "Crop", "DynamicSlice", "GivenTensorFill", "GRUUnit", "ImageScaler"), 10),
    **dict.fromkeys(("ParametricSoftplus", "Scale", "ScaledTanh"), 10),
    **dict.fromkeys(("LayerNormalization", "SimplifiedLayerNormalization", "ThresholdedRelu"), NEVER),
    "MeanVarianceNormalization": 9,
}

# Ops that onnxruntime 1.32 has no kernel for from this opset on, though it runs them before.
_UNRUNNABLE_SINCE: Mapping[str, int] = {
    **dict.fromkeys(("Bernoulli", "GlobalLpPool", "MaxRoiPool", "Multinomial", "RoiAlign"), 22),
    **dict.fromkeys(("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"), 22),
    **dict.fromkeys(("DequantizeLinear", "QuantizeLinear"), 28),
    **dict.fromkeys(("Optional", "OptionalGetElement", "OptionalHasElement"), 28),
}
_FIRST_UNRUNNABLE_OPSET = 29
FIRST_RUNNABLE_F64_CLIP = 12
"""ONNX had Clip in f64 before this opset, and onnxruntime 1.32 doesn't."""


def upgrade(node: Node, opset: int, graph: NodeBuilder) -> None:
    """Rewrite `node`, which is at `opset`, in the newest opset's terms."""
    for difference in DIFFERENCES.get(node.op_type, ()):
        if opset < difference.since:
            difference.upgrade(node, graph)


def downgrade(node: Node, opset: int, graph: NodeBuilder) -> None:
    """Rewrite `node`, which is in the newest opset's terms, for `opset`. Raises Inexpressible."""
    if node.op_type == "Split" and not node.input(1) and opset >= 18:
        node.attributes["num_outputs"] = len(node.outputs)
    if node.op_type in _POOLS and node.attributes.get("auto_pad", "NOTSET") != "NOTSET":
        # Runtimes then ignore `pads`, but ONNX's inference doesn't, and onnxruntime plans memory by that.
        node.attributes.pop("pads", None)
    for difference in reversed(DIFFERENCES.get(node.op_type, ())):
        if opset < difference.since:
            difference.downgrade(node, graph)
    for name, value in node.attributes.items():
        if isinstance(value, str) and opset < (since := LATER_VALUES.get((node.op_type, name, value), 0)):
            raise Inexpressible(f'{name} "{value}" came in opset {since}', since)


def only_moved_attributes(op_type: str, old: int) -> bool:
    """Whether a node at opset `old` can be upgraded without knowing its operands' types."""
    rows = [row for row in DIFFERENCES.get(op_type, ()) if old < row.since]
    return bool(rows) and all(
        isinstance(row, NegativeAxes | Renamed | SliceSteps | SortedAxes | UnevenSplit)
        or (isinstance(row, BecameInput) and row.dtype is I64)
        for row in rows
    )


def means_the_same(op_type: str, old: int, new: int) -> bool:
    """Whether a node that the dialect only carries keeps its meaning from one opset to another.

    A lower opset may still lack one of the node's attributes, inputs or types.
    """
    if schema_at(op_type, old) is None:
        return old == new or new < _UNOFFICIAL_UNTIL.get(op_type, 0)
    low, high = sorted((old, new))
    before, after = schema_at(op_type, low), schema_at(op_type, high)
    if (
        before is None
        or after is None
        or any(low < row.since <= high for row in DIFFERENCES.get(op_type, ()))
    ):
        return False
    if new < _LATER_MEANINGS.get(op_type, 0) <= old:
        return False
    return before.attributes.items() <= after.attributes.items() and len(before.inputs) <= len(after.inputs)


def is_unchecked_attribute(op_type: str, name: str) -> bool:
    """Whether ONNX's checker lets a node have this attribute, though no schema defines it."""
    return name.startswith("__") or op_type == "LayerNormalization"


def needed_defaults(op_type: str, old: int, new: int) -> dict[str, tuple[int, ...]]:
    """The attributes that a carried node must spell out to pass ONNX's full checker at the `new` opset."""
    return {"axes": (0, 2, 3)} if op_type == "MeanVarianceNormalization" and 9 <= old < 13 <= new else {}


def runtime_gaps(op_types: Iterable[str], old: int, new: int) -> list[str]:
    """A note for each of these ops that onnxruntime runs at the `old` opset, but not at the `new`."""
    if old < _FIRST_UNRUNNABLE_OPSET <= new:
        return [f"onnxruntime 1.32 loads no model at opset {new}"]
    return [
        f"onnxruntime 1.32 can't run {name} at opset {new}; it can up to opset {since - 1}"
        for name in sorted(set(op_types))
        if old < (since := _UNRUNNABLE_SINCE.get(name, 0)) <= new
    ]
