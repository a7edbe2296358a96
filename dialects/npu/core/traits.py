"""The traits through which xDSL's stock passes work on our ops."""

from __future__ import annotations

from collections.abc import Set
from importlib import import_module
from typing import TYPE_CHECKING, cast

from xdsl.ir import Operation
from xdsl.pattern_rewriter import RewritePattern
from xdsl.traits import (
    EffectInstance,
    HasCanonicalizationPatternsTrait,
    HasShapeInferencePatternsTrait,
    MemoryEffect,
    MemoryEffectKind,
    OpTrait,
    Pure,
)

if TYPE_CHECKING:
    from .op import NpuOp


def _stock_patterns(name: str) -> tuple[RewritePattern, ...]:
    # The patterns build ops, so they can only be imported once every op class exists.
    return getattr(import_module("..canonical.stock", __package__), name)


class _Canonicalizes(HasCanonicalizationPatternsTrait):
    @classmethod
    def get_canonicalization_patterns(cls) -> tuple[RewritePattern, ...]:
        return _stock_patterns("CANONICALIZATION_PATTERNS")


class _InfersShapes(HasShapeInferencePatternsTrait):
    @classmethod
    def get_shape_inference_patterns(cls) -> tuple[RewritePattern, ...]:
        return _stock_patterns("SHAPE_INFERENCE_PATTERNS")


class _EffectUnlessPure(MemoryEffect):
    @classmethod
    def get_effects(cls, op: Operation) -> Set[EffectInstance]:
        return (
            frozenset() if cast("NpuOp", op).is_pure else frozenset({EffectInstance(MemoryEffectKind.WRITE)})
        )


def standard_traits(op_class: type[NpuOp]) -> tuple[OpTrait, ...]:
    return _Canonicalizes(), _InfersShapes(), Pure() if op_class.pure else _EffectUnlessPure()
