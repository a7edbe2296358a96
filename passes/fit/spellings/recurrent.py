"""Recurrent layers, step by step."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from xdsl.ir import SSAValue

from ....dialects.npu import ops
from ....dialects.npu.ops.terms import Term
from ....dialects.npu.rewrite.editor import Editor
from .base import Spelled, Spelling, term
from .known import known_array
from .shaping import along, filled, gathered, stacked
from .unrolling import require_few_trips

_Layer: TypeAlias = ops.RNNOp | ops.GRUOp | ops.LSTMOp

_ACTIVATIONS: dict[str, Callable[[Term, Sequence[float]], Term]] = {
    "relu": lambda x, _: x.apply(ops.ReluOp),
    "tanh": lambda x, _: x.apply(ops.TanhOp),
    "sigmoid": lambda x, _: x.apply(ops.SigmoidOp),
    "affine": lambda x, p: x * p[0] + p[1],
    "leakyrelu": lambda x, p: x.apply(ops.LeakyReluOp, alpha=p[0]),
    "thresholdedrelu": lambda x, p: x.where(x > p[0], 0),
    "scaledtanh": lambda x, p: (x * p[1]).apply(ops.TanhOp) * p[0],
    "hardsigmoid": lambda x, p: x.apply(ops.HardSigmoidOp, alpha=p[0], beta=p[1]),
    "elu": lambda x, p: x.apply(ops.EluOp, alpha=p[0]),
    "softsign": lambda x, _: x / (abs(x) + 1),
    "softplus": lambda x, _: x.apply(ops.SoftplusOp),
}
"""Each function of a tensor and of its alpha and beta."""


def _row(x: Term, axis: int, index: int) -> Term:
    return gathered(x, axis, np.array(index))


class _Cell:
    """One direction of a layer."""

    def __init__(self, op: _Layer, side: int, edit: Editor) -> None:
        def own(value: SSAValue) -> Term:
            return _row(term(value, edit), 0, side).widened()

        self._op = op
        self._functions = op.activation_calls()[side * len(op.default_activations) :]
        self._w, self._r = own(op.w).transpose(1, 0), own(op.r).transpose(1, 0)
        self.hidden = hidden = self._r.static_size(0)
        self._bias = self._late_bias = None
        if op.bias is not None:
            rows, both = op.gates * hidden, own(op.bias)
            self._bias, recurrent = both.slice(0, 0, rows), both.slice(0, rows)
            if isinstance(op, ops.GRUOp) and op.linear_before_reset:
                self._late_bias = recurrent
            else:
                self._bias = self._bias + recurrent
        if isinstance(op, ops.GRUOp):
            self._r_gates, self._r_candidate = self._r.slice(1, 0, 2 * hidden), self._r.slice(1, 2 * hidden)
        peepholes = op.peepholes if isinstance(op, ops.LSTMOp) else None
        self._peepholes = None if peepholes is None else self._gates(own(peepholes), 3)

    def fed(self, x: Term) -> Term:
        """What the input adds to the gates, for all steps at once."""
        return x @ self._w if self._bias is None else x @ self._w + self._bias

    def step(self, fed: Term, states: Sequence[Term]) -> list[Term]:
        """The next states, the hidden one first."""
        if isinstance(self._op, ops.LSTMOp):
            return self._lstm(fed, *states, couples=self._op.input_forget)
        if isinstance(self._op, ops.GRUOp):
            return [self._gru(fed, states[0], resets_late=self._op.linear_before_reset)]
        return [self._activated(0, fed + states[0] @ self._r)]

    def _gates(self, x: Term, count: int) -> list[Term]:
        return [x.slice(x.rank - 1, gate * self.hidden, (gate + 1) * self.hidden) for gate in range(count)]

    def _activated(self, which: int, x: Term, *, clips: bool = True) -> Term:
        name, parameters = self._functions[which]
        if clips and (limit := self._op.clip) is not None:
            x = x.apply(ops.ClipOp, -limit, limit)
        return _ACTIVATIONS[name](x, parameters)

    def _gru(self, fed: Term, h: Term, *, resets_late: bool) -> Term:
        split = 2 * self.hidden
        if resets_late:
            recalled = h @ self._r if self._late_bias is None else h @ self._r + self._late_bias
            update, reset = self._gates(
                self._activated(0, fed.slice(1, 0, split) + recalled.slice(1, 0, split)), 2
            )
            recalled = reset * recalled.slice(1, split)
        else:
            update, reset = self._gates(self._activated(0, fed.slice(1, 0, split) + h @ self._r_gates), 2)
            recalled = (reset * h) @ self._r_candidate
        return (1 - update) * self._activated(1, fed.slice(1, split) + recalled) + update * h

    def _lstm(self, fed: Term, h: Term, c: Term, *, couples: bool) -> list[Term]:
        admit, emit, keep, candidate = self._gates(fed + h @ self._r, 4)
        if self._peepholes is not None:
            admit, keep = admit + self._peepholes[0] * c, keep + self._peepholes[2] * c
        admit = self._activated(0, admit)
        keep = 1 - admit if couples else self._activated(0, keep)
        c = keep * c + admit * self._activated(1, candidate)
        if self._peepholes is not None:
            emit = emit + self._peepholes[1] * c
        return [self._activated(0, emit) * self._activated(2, c, clips=False), c]


class UnrollRecurrentLayer(Spelling):
    """lstm(x, w, r) -> the gates of matmul(x, w)[t] + matmul(h, r), for each step t

    The number of steps is known. With `sequence_lens`, a `where` holds the state of each sequence that has
    ended. The same goes for `gru` and `rnn`.
    """

    roots = (ops.RNNOp, ops.GRUOp, ops.LSTMOp)

    def spell(self, op: _Layer, edit: Editor) -> Spelled:
        x = term(op.x, edit)
        require_few_trips(steps := x.static_size(op.layout))
        lengths = None
        if op.sequence_lens is not None:
            known = known_array(op.sequence_lens, edit.facts)
            if known is None or (known != steps).any():
                lengths = along(term(op.sequence_lens, edit), 0, 2)
        sides = [_direction(op, side, lengths, edit) for side in range(1 + (op.direction == "bidirectional"))]
        axes = 1 + op.layout, op.layout, op.layout
        return [stacked(axis, results).cast(x.dtype) for axis, results in zip(axes, zip(*sides))]


def _direction(op: _Layer, side: int, lengths: Term | None, edit: Editor) -> list[Term]:
    """The hidden state at every step and then the last states, for one direction of `op`."""
    x, cell = term(op.x, edit).widened(), _Cell(op, side, edit)
    steps, fed = x.static_size(op.layout), cell.fed(x)
    zeros = filled(x, 0, x.size(1 - op.layout), cell.hidden)
    initial = [op.initial_h, op.initial_c] if isinstance(op, ops.LSTMOp) else [op.initial_h]
    states = [
        zeros if value is None else _row(term(value, edit), op.layout, side).widened() for value in initial
    ]
    if not steps:
        return [fed.slice(2, 0, cell.hidden), *[zeros] * len(states)]
    every = [zeros] * steps
    for step in range(steps)[:: -1 if side or op.direction == "reverse" else 1]:
        following = cell.step(_row(fed, op.layout, step), states)
        if lengths is None:
            states, every[step] = following, following[0]
        else:
            is_running = lengths > step
            states = [new.where(is_running, old) for new, old in zip(following, states)]
            every[step] = following[0].where(is_running, 0)
    if lengths is not None:
        # As in onnxruntime, an empty sequence ends in zeros rather than in its initial state.
        states = [state.where(lengths > 0, 0) for state in states]
    return [stacked(op.layout, every), *states]


SPELLINGS = (UnrollRecurrentLayer(),)
