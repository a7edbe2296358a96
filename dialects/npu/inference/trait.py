"""The trait through which xDSL's stock `shape-inference` runs our shape rules."""

from typing import ClassVar

from xdsl.pattern_rewriter import RewritePattern
from xdsl.traits import HasShapeInferencePatternsTrait


class InfersShapes(HasShapeInferencePatternsTrait):
    """Offers an op to stock `shape-inference`. Patterns build ops, so the dialect sets them from above."""

    patterns: ClassVar[tuple[RewritePattern, ...]] = ()

    @classmethod
    def get_shape_inference_patterns(cls) -> tuple[RewritePattern, ...]:
        return cls.patterns
