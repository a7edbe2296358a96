"""The patterns that xDSL's stock `canonicalize` and `shape-inference` apply to our ops."""

from ..core.op import NpuOp
from ..rewrite.demotion import DemoteDeclaredShapes
from ..rewrite.editor import Editor
from ..rewrite.features import Features
from ..rewrite.pattern import Pattern
from ..rewrite.refinement import RefineResultTypes
from ..support.errors import OpError
from . import identities, known, packing, quantization, reshaping, slicing


def exact_patterns(features: Features) -> tuple[Pattern, ...]:
    """The local patterns that keep results exactly, and bring in no op beyond `features`."""
    return (
        identities.DropIdentity(),
        identities.DropInferenceDropout(),
        identities.DropEmptyWork(),
        identities.DropGatherOfAll(),
        identities.ShortenCasts(),
        identities.DropNeutralOperand(),
        identities.DropRepeatedOp(),
        identities.DropRepeatedOperand(),
        identities.SimplifyWhere(),
        reshaping.MergeTransposes(),
        reshaping.MergeReshapes(features),
        reshaping.TransposeBetweenReshapes(),
        reshaping.ReshapeBetweenTransposes(),
        slicing.WholeSlice(),
        slicing.MergeSlices(),
        packing.PackOfUnpack(),
        packing.UnpackOfPack(),
        packing.GatherOfPack(),
        packing.ShortenConcat(),
        packing.SplitOfConcat(),
        packing.SliceOfConcat(),
        quantization.DropRequantization(),
        quantization.DropClampBeforeQuantize(),
        quantization.ShapeOfIntegers(),
        quantization.MergeReshapesAcrossQuantization(),
    )


_OFFERED: tuple[Pattern, ...] = (
    known.FoldKnownElements(),
    known.ResolveCastLike(),
    *exact_patterns(frozenset()),
)


class _Canonicalize(Pattern):
    """op -> what the first matching local pattern gives

    The op is first inferred from its operands' types, since stock `canonicalize` brings no facts.
    """

    def rewrite(self, op: NpuOp, edit: Editor) -> None:
        try:
            edit.facts.visit(op)
        except OpError:
            # Constants can show that an op would fail, which it may do only when it runs.
            return
        for pattern in _OFFERED:
            if isinstance(op, pattern.roots) and not edit.rewriter.has_done_action:
                pattern.rewrite(op, edit)


CANONICALIZATION_PATTERNS = (DemoteDeclaredShapes(), _Canonicalize())
SHAPE_INFERENCE_PATTERNS = (DemoteDeclaredShapes(), RefineResultTypes())
