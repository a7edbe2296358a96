"""The traits through which xDSL's stock passes work on our ops."""

from collections.abc import Set
from typing import ClassVar, cast

from xdsl.ir import Operation
from xdsl.pattern_rewriter import RewritePattern
from xdsl.traits import (
    EffectInstance,
    HasCanonicalizationPatternsTrait,
    MemoryEffect,
    MemoryEffectKind,
    OpTrait,
    Pure,
)

from ..inference.trait import InfersShapes
from .declaration import DeclaredOp


class Canonicalizes(HasCanonicalizationPatternsTrait):
    """Offers an op to stock `canonicalize`. Patterns build ops, so the dialect sets them from above."""

    patterns: ClassVar[tuple[RewritePattern, ...]] = ()

    @classmethod
    def get_canonicalization_patterns(cls) -> tuple[RewritePattern, ...]:
        return cls.patterns


class _EffectUnlessPure(MemoryEffect):
    @classmethod
    def get_effects(cls, op: Operation) -> Set[EffectInstance]:
        return frozenset(() if cast("DeclaredOp", op).is_pure else (EffectInstance(MemoryEffectKind.WRITE),))


def standard_traits(*, always_pure: bool) -> tuple[OpTrait, ...]:
    """The traits that every op has."""
    return Canonicalizes(), InfersShapes(), Pure() if always_pure else _EffectUnlessPure()
