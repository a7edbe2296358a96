"""Activations that are spelled out in primitives."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from ...dialects.npu import ops
from ...dialects.npu.core.graphs import producer
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import F16, F32
from ...dialects.npu.ops.constant import constant_data
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.features import Feature, Features
from ...dialects.npu.rewrite.matching import is_close, number_in, sole_source
from ...dialects.npu.rewrite.pattern import Pattern

_Polynomial = dict[tuple[int, int], float]
"""The coefficient for each pair of powers: of an input, and of a gate that is computed from it."""

_ARITHMETIC = (ops.AddOp, ops.MulOp, ops.DivOp, ops.PowOp)
_GATES = (ops.ErfOp, ops.TanhOp, ops.HardSigmoidOp, ops.ClipOp)
_MAX_DEPTH = 5
_LARGEST_CONSTANT = 64
_TANH_SLOPE = math.sqrt(2 / math.pi)
_GELU: _Polynomial = {(1, 0): 0.5, (1, 1): 0.5}
_SIXTH: _Polynomial = {(1, 0): 1 / 6}
_PLUS_THREE: _Polynomial = {(1, 0): 1, (0, 0): 3}


def _times(a: _Polynomial, b: _Polynomial) -> _Polynomial:
    product: _Polynomial = {}
    for (i, j), x in a.items():
        for (k, m), y in b.items():
            product[i + k, j + m] = product.get((i + k, j + m), 0) + x * y
    return product


def _expand(value: SSAValue, leaves: Sequence[SSAValue], depth: int = 0) -> _Polynomial | None:
    """`value` as a polynomial in `leaves`, through ops that nothing else reads. None if it is none."""
    if value in leaves:
        return {(1, 0) if value is leaves[0] else (0, 1): 1}
    if (number := number_in(value)) is not None:
        # Terms far from 1 could overflow or drown others on the way, and still cancel in the polynomial.
        return {(0, 0): number} if 1 / _LARGEST_CONSTANT <= abs(number) <= _LARGEST_CONSTANT else None
    op = producer(value)
    if not isinstance(op, _ARITHMETIC) or depth > _MAX_DEPTH or (depth and value.has_more_than_one_use()):
        return None
    a, b = (_expand(operand, leaves, depth + 1) for operand in op.operands[:2])
    if a is None or b is None:
        return None
    if isinstance(op, ops.AddOp):
        return {powers: a.get(powers, 0) + b.get(powers, 0) for powers in a | b}
    if isinstance(op, ops.MulOp):
        return _times(a, b)
    number = number_in(op.operands[1])
    if isinstance(op, ops.DivOp):
        return _times(a, {(0, 0): 1 / number}) if number else None
    if number == 2:
        return _times(a, a)
    return _times(a, _times(a, a)) if number == 3 else None


def _matches(value: SSAValue, leaves: Sequence[SSAValue], wanted: _Polynomial) -> bool:
    """Whether `value` is the polynomial `wanted` in `leaves`, up to the rounding of its constants."""
    found = _expand(value, leaves) or {}
    return found.keys() == wanted.keys() and all(is_close(found[key], wanted[key], value) for key in wanted)


def _sources(value: SSAValue, depth: int) -> list[SSAValue]:
    """`value` and what it is computed from by arithmetic, nearest first."""
    found = level = [value]
    for _ in range(depth):
        level = [v for op in map(producer, level) if isinstance(op, _ARITHMETIC) for v in op.inputs if v]
        found = found + level
    return list(dict.fromkeys(found))


def _can_fuse(op: NpuOp, x: SSAValue, edit: Editor) -> bool:
    """Whether one op on `x` can stand for `op`: no constant added axes, and runtimes have the type."""
    fact = edit.facts[x]
    if constant_data(x) is not None:
        return False
    return fact.dtype in (F32, F16) and fact.shape is not None and fact.shape == edit.facts[op.result].shape


def _is_hard_gate(op: Operation | None) -> bool:
    return isinstance(op, ops.HardSigmoidOp) and op.beta == 0.5 and is_close(op.alpha, 1 / 6, op.x)


def _is_relu6(op: Operation | None) -> bool:
    return isinstance(op, ops.ClipOp) and (number_in(op.min), number_in(op.max)) == (0, 6)


@dataclass
class FuseGate(Pattern):
    """0.5 * x * (1 + erf(x / sqrt(2))) -> gelu(x)
    0.5 * x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x ** 3))) -> gelu(x, tanh)
    x * clip(x + 3, 0, 6) / 6 -> hard_swish(x)
    x * hard_sigmoid(x, 1 / 6, 0.5) -> hard_swish(x)

    `x` is f32 or f16. The sums and products may be grouped in any way, and have no other reader.
    """

    roots = (ops.MulOp, ops.DivOp)
    producers = (
        *_ARITHMETIC,
        *_GATES,
    )

    features: Features

    def rewrite(self, op: NpuOp, edit: Editor) -> None:
        if Feature.HARD_SWISH not in self.features:
            return
        for value in _sources(op.result, 3):
            if not isinstance(gate := producer(value), _GATES):
                continue
            is_smooth = isinstance(gate, ops.ErfOp | ops.TanhOp) and Feature.GELU in self.features
            is_gate = is_smooth or _is_hard_gate(gate) or _is_relu6(gate)
            if not is_gate or not value.has_one_use():
                continue
            for x in _sources(gate.operands[0], _MAX_DEPTH):
                if _can_fuse(op, x, edit) and (fused := self._fused(op, gate, x, edit)) is not None:
                    edit.replace(op, fused)
                    return

    def _fused(self, op: NpuOp, gate: Operation, x: SSAValue, edit: Editor) -> SSAValue | None:
        """Insert and return the activation of `x` that `op` computes through `gate`, if there is one."""

        def spells(inner: _Polynomial, outer: _Polynomial) -> bool:
            return _matches(gate.operands[0], [x], inner) and _matches(op.result, [x, gate.results[0]], outer)

        if isinstance(gate, ops.ErfOp):
            return edit.add(ops.GeluOp, x) if spells({(1, 0): math.sqrt(0.5)}, _GELU) else None
        if isinstance(gate, ops.TanhOp):
            cubic = {(1, 0): _TANH_SLOPE, (3, 0): _TANH_SLOPE * 0.044715}
            return edit.add(ops.GeluOp, x, approximate="tanh") if spells(cubic, _GELU) else None
        if isinstance(gate, ops.ClipOp):
            return edit.add(ops.HardSwishOp, x) if spells(_PLUS_THREE, {(1, 1): 1 / 6}) else None
        return edit.add(ops.HardSwishOp, x) if spells({(1, 0): 1}, {(1, 1): 1}) else None


def starts_hard_sigmoid(op: NpuOp) -> bool:
    """Whether `op` is the sum in `clip(x + 3, 0, 6) / 6`, which `FuseHardSigmoid` will need."""
    clip = op.result.get_user_of_unique_use()
    if clip is None or not _is_relu6(clip) or not isinstance(op, ops.AddOp):
        return False
    last = clip.results[0].get_user_of_unique_use()
    divides = isinstance(last, ops.MulOp | ops.DivOp) and _matches(last.result, clip.results, _SIXTH)
    return divides and 3 in map(number_in, op.operands)


class FuseHardSigmoid(Pattern):
    """clip(x + 3, 0, 6) / 6 -> hard_sigmoid(x, 1 / 6, 0.5)

    `x` is f32 or f16, and the clip has no other reader.
    """

    roots = (ops.MulOp, ops.DivOp)
    producers = (ops.ClipOp,)

    def rewrite(self, op: NpuOp, edit: Editor) -> None:
        for value in op.operands[:2]:
            clip = sole_source(value, ops.ClipOp, op)
            if clip is None or not _is_relu6(clip) or not _matches(op.result, [value], _SIXTH):
                continue
            for x in _sources(clip.input, 1):
                if _can_fuse(op, x, edit) and _matches(clip.input, [x], _PLUS_THREE):
                    edit.replace(op, edit.add(ops.HardSigmoidOp, x, alpha=1 / 6, beta=0.5))
                    return
