"""Which forms of ops a rewrite may bring into a module, given the opset that it is exported at."""

from xdsl.ir import Operation

from ...dialects.npu.core.graphs import opset_of
from ...dialects.npu.rewrite.features import Feature, Features

_FIRST_OPSETS = {
    Feature.WHERE: 9,
    Feature.MOD: 10,
    Feature.INTEGER_MIN_MAX: 12,
    Feature.PER_AXIS_SCALES: 13,
    Feature.COMPUTED_SPLIT: 13,
    Feature.RESHAPE_ALLOWZERO: 14,
    Feature.HARD_SWISH: 14,
    Feature.SHAPE_START_END: 15,
    Feature.LAYER_NORMALIZATION: 17,
    Feature.GELU: 20,
    Feature.RMS_NORMALIZATION: 23,
}


def features_of(op: Operation) -> Features:
    """What the opset of the module around `op` has. A module that names no opset has everything."""
    return features_at(opset_of(op))


def features_at(opset: int | None) -> Features:
    """What `opset` has. None stands for no limit."""
    return frozenset(feature for feature in Feature if opset is None or opset >= _FIRST_OPSETS[feature])
