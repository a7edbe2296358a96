"""The rewrites that may change how results are rounded. `npu-simplify{fuse=true}` applies them."""

from xdsl.ir import Operation

from ...dialects.npu.rewrite.features import Features
from ...dialects.npu.rewrite.pattern import Pattern
from . import activations, convolutions, matrices, normalizations, zeros


def fusions(graph: Operation, features: Features) -> tuple[Pattern, ...]:
    """The fusions for `graph`, in the order in which they are tried on an op."""
    return (
        convolutions.FoldIntoChannels(features),
        convolutions.PadInWindow(),
        matrices.AddIntoGemm(),
        matrices.TransposeIntoGemm(),
        matrices.GemmBetweenReshapes(),
        normalizations.FuseNormalization(features),
        normalizations.AbsorbScaleAndBias(),
        normalizations.DivideAtOnce(),
        activations.FuseGate(features),
        activations.FuseHardSigmoid(),
        zeros.DropAddedZero(graph),
    )
