"""Fuses the spelled-out norms and activations that a device runs as one op."""

from xdsl.ir import Operation

from ...devices import Device
from ...dialects.npu import ops
from ...dialects.npu.inference import Inference
from ...dialects.npu.rewrite.driver import apply_patterns
from ...dialects.npu.rewrite.features import Feature, Features
from ..fusion import activations, normalizations

_FUSED_OPS = {
    Feature.HARD_SWISH: ops.HardSwishOp,
    Feature.LAYER_NORMALIZATION: ops.LayerNormalizationOp,
    Feature.GELU: ops.GeluOp,
    Feature.RMS_NORMALIZATION: ops.RMSNormalizationOp,
}


def fuse_for(device: Device, graph: Operation, facts: Inference, features: Features) -> None:
    """Bring in those of the fused ops among `features` that `device` lists.

    A chip computes such an op in one go, often with wider sums than it has for the parts.
    """
    listed = device.abilities.ops or {}
    wanted = frozenset(feature for feature, op in _FUSED_OPS.items() if op.name in listed) & features
    patterns = (
        normalizations.FuseNormalization(wanted),
        normalizations.AbsorbScaleAndBias(),
        normalizations.DivideAtOnce(),
        activations.FuseGate(wanted),
    )
    if wanted:
        apply_patterns(graph, patterns, facts)
