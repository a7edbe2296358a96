"""Recurrent layers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias

from ...core import intervals
from ...core.fields import (
    BoolProperty,
    FloatProperty,
    FloatsProperty,
    Input,
    IntProperty,
    OptionalInput,
    StringProperty,
    StringsProperty,
)
from ...core.intervals import Estimate
from ...core.op import NpuOp
from ...dims import Dim
from ...dtypes import FLOAT, I32, Array
from ...inference import Fact, Inference
from ...support.errors import OpError, RunError
from ...support.lazy_numpy import np
from ...support.text import count, quote
from ..common.checks import check_arrays, require_positive, require_shape, shape_of_rank
from ..math.matrix import matmul
from .activations import elu, hard_sigmoid, leaky_relu, relu, sigmoid, softplus

__all__ = ["GRUOp", "LSTMOp", "RNNOp"]

_Function: TypeAlias = Callable[[Array], Array]


def _affine(x: Array, alpha: float, beta: float) -> Array:
    return alpha * x + beta


def _thresholded_relu(x: Array, alpha: float) -> Array:
    return np.where(x > alpha, x, 0)


def _scaled_tanh(x: Array, alpha: float, beta: float) -> Array:
    return alpha * np.tanh(beta * x)


def _tanh(x: Array) -> Array:
    return np.tanh(x)


def _softsign(x: Array) -> Array:
    return x / (1 + np.abs(x))


_ACTIVATIONS: Mapping[str, tuple[Callable[..., Array], tuple[float, ...]]] = {
    "relu": (relu, ()),
    "tanh": (_tanh, ()),
    "sigmoid": (sigmoid, ()),
    "affine": (_affine, (1, 0)),
    "leakyrelu": (leaky_relu, (0.01,)),
    "thresholdedrelu": (_thresholded_relu, (1,)),
    "scaledtanh": (_scaled_tanh, (1, 1)),
    "hardsigmoid": (hard_sigmoid, (0.2, 0.5)),
    "elu": (elu, (1,)),
    "softsign": (_softsign, ()),
    "softplus": (softplus, ()),
}
"""Each function, with the defaults of the alpha and beta that it takes."""
_SATURATING = {"tanh", "sigmoid", "hardsigmoid", "softsign"}


def _bound(function: Callable[..., Array], parameters: Sequence[float]) -> _Function:
    """`function` with its alpha and beta filled in."""
    return lambda x: function(x, *parameters)


class _Cell(NamedTuple):
    """The recurrent part of one direction."""

    weights: Array
    """[hidden, gates * hidden]"""
    bias: Array
    peepholes: Array | None
    functions: Sequence[_Function]
    clip: float | None

    def activate(self, which: int, x: Array) -> Array:
        return self.functions[which](x if self.clip is None else np.clip(x, -self.clip, self.clip))


class _RecurrentOp(NpuOp, ABC):
    x = Input(FLOAT)
    w = Input(FLOAT)
    r = Input(FLOAT)
    bias = OptionalInput(FLOAT)
    sequence_lens = OptionalInput(frozenset({I32}), shared=False)
    initial_h = OptionalInput(FLOAT)
    activation_alpha = FloatsProperty(())
    activation_beta = FloatsProperty(())
    activations = StringsProperty(())
    clip = FloatProperty().optional()
    direction = StringProperty("forward", choices=("forward", "reverse", "bidirectional"))
    hidden_size = IntProperty().optional()
    layout = IntProperty(0, choices=(0, 1))
    result_range = (1, 2)
    precision = "matrix"
    made_of = ("mat_mul", "add", "mul", "exp", "div", "tanh")

    gates: ClassVar[int]
    default_activations: ClassVar[tuple[str, ...]]

    @abstractmethod
    def _step(self, cell: _Cell, fed: Array, *states: Array) -> tuple[Array, ...]:
        """The next states, the hidden one first. `fed` is the input times `w`, plus its bias."""

    @property
    def _directions(self) -> int:
        return 2 if self.direction == "bidirectional" else 1

    @property
    def is_bounded(self) -> bool:
        """Whether every activation saturates, so that the hidden state can't grow from step to step."""
        return {name.lower() for name in self.activations} <= _SATURATING

    def estimate_range(self, *operands: Estimate) -> Estimate:
        return intervals.UNKNOWN if self.is_bounded else intervals.FAST_GROWING()

    def activation_calls(self) -> list[tuple[str, list[float]]]:
        """The activations of all directions, each as its name in lower case and its alpha and beta.

        Those that take an alpha or a beta use up the lists in order.
        """
        default = self.default_activations * self._directions
        names = self.activations or default
        # ONNX's default for RNN names two functions, whatever the direction.
        if len(names) != len(default) and (self.gates, len(names)) != (1, 2):
            raise OpError(f"'activations' must name {count(len(default), 'function')}, not {len(names)}")
        given = iter(self.activation_alpha), iter(self.activation_beta)
        calls: list[tuple[str, list[float]]] = []
        for name in names:
            if name.lower() not in _ACTIVATIONS:
                raise OpError(f"{quote(name)} is no activation; they are {', '.join(_ACTIVATIONS)}")
            _, defaults = _ACTIVATIONS[name.lower()]
            calls.append((name.lower(), [next(*pair) for pair in zip(given, defaults)]))
        return calls

    def infer(self, facts: Inference, x: Fact, w: Fact, r: Fact, *optional: Fact | None) -> Sequence[Fact]:
        bias, lengths, *initial = optional
        self.activation_calls()
        if self.clip is not None and not self.clip > 0:
            raise OpError(f"'clip' must be positive, not {self.clip}")
        steps, batch, width = shape_of_rank(facts, x, 3, "'x'")
        if self.layout:
            steps, batch = batch, steps
        directions = self._directions
        hidden: Dim = shape_of_rank(facts, r, 3, "'r'")[2]
        if self.hidden_size is not None:
            require_positive(self.hidden_size, "'hidden_size'")
            hidden = self.hidden_size
        require_shape(facts, r, (directions, self.gates * hidden, hidden), "'r'")
        require_shape(facts, w, (directions, self.gates * hidden, width), "'w'")
        require_shape(facts, bias, (directions, 2 * self.gates * hidden), "'bias'")
        require_shape(facts, lengths, (batch,), "'sequence_lens'")
        state = (batch, directions, hidden) if self.layout else (directions, batch, hidden)
        for field, fact, shape in zip(
            self.input_fields[5:], initial, (state, state, (directions, 3 * hidden))
        ):
            require_shape(facts, fact, shape, f"'{field.name}'")
        every = (batch, steps, directions, hidden) if self.layout else (steps, *state)
        return x.reshaped(every), x.reshaped(state), x.reshaped(state)

    def compute(self, x: Array, w: Array, r: Array, *optional: Array | None) -> list[Array]:
        check_arrays(self, x, w, r, *optional)
        bias, lengths, *initial = optional
        peepholes = initial.pop() if len(initial) == 3 else None
        if self.layout:
            x = x.swapaxes(0, 1)
        (steps, batch, _), (directions, rows, hidden) = x.shape, r.shape
        if lengths is None:
            lengths = np.full(batch, steps)
        elif ((lengths < 0) | (lengths > steps)).any():
            raise RunError(f"'sequence_lens' must lie in [0, {steps}], but is {lengths.tolist()}")
        if bias is None:
            bias = np.zeros((directions, 2 * rows), x.dtype)
        every = np.zeros((steps, directions, batch, hidden), x.dtype)
        states = np.zeros((len(initial), directions, batch, hidden), x.dtype)
        for state, given in zip(states, initial):
            if given is not None:
                state[:] = given.swapaxes(0, 1) if self.layout else given
        functions = [_bound(_ACTIVATIONS[name][0], given) for name, given in self.activation_calls()]
        each = len(self.default_activations)
        for side in range(directions):
            own = None if peepholes is None else peepholes[side].reshape(3, hidden)
            cell = _Cell(r[side].T, bias[side, rows:], own, functions[side * each :], self.clip)
            fed = matmul(x, w[side].T) + bias[side, :rows]
            order = range(steps)[:: -1 if side or self.direction == "reverse" else 1]
            states[:, side] = self._sweep(cell, fed, order, lengths, states[:, side], every[:, side])
        # As in onnxruntime, an empty sequence ends in zeros rather than in its initial state.
        states[:, :, lengths == 0] = 0
        return [every.transpose(2, 0, 1, 3), *states.swapaxes(1, 2)] if self.layout else [every, *states]

    def _sweep(self, cell: _Cell, fed: Array, order: range, lengths: Array, states: Any, every: Array) -> Any:
        """Runs one direction, filling in `every`, and gives the last states."""
        shortest = lengths.min(initial=len(order))
        for step in order:
            following = self._step(cell, fed[step], *states)
            if step < shortest:
                states, every[step] = following, following[0]
            else:
                running = (step < lengths)[:, None]
                states = np.where(running, following, states)
                every[step] = np.where(running, following[0], 0)
        return states


class RNNOp(_RecurrentOp):
    """A plain recurrent layer over `x` [steps, batch, features]. `layout = 1` puts the batch first.

    The results are the hidden state at every step [steps, directions, batch, hidden], and the last one.
    """

    name = "npu.rnn"
    gates = 1
    default_activations = ("Tanh",)

    def _step(self, cell: _Cell, fed: Array, *states: Array) -> tuple[Array, ...]:
        return (cell.activate(0, fed + states[0] @ cell.weights + cell.bias),)


class GRUOp(_RecurrentOp):
    """A gated recurrent unit, laid out as `npu.rnn`. The weights stack the update, reset and hidden gates.

    With `linear_before_reset` the reset gate acts after the product with `r` rather than before it.
    """

    name = "npu.gru"
    linear_before_reset = BoolProperty(False)
    gates = 3
    default_activations = ("Sigmoid", "Tanh")

    def _step(self, cell: _Cell, fed: Array, *states: Array) -> tuple[Array, ...]:
        (h,) = states
        size = h.shape[1]
        split = 2 * size
        opened = cell.activate(0, fed[:, :split] + h @ cell.weights[:, :split] + cell.bias[:split])
        update, reset = opened[:, :size], opened[:, size:]
        if self.linear_before_reset:
            recalled = reset * (h @ cell.weights[:, split:] + cell.bias[split:])
        else:
            recalled = (reset * h) @ cell.weights[:, split:] + cell.bias[split:]
        return ((1 - update) * cell.activate(1, fed[:, split:] + recalled) + update * h,)


class LSTMOp(_RecurrentOp):
    """A long short-term memory, laid out as `npu.rnn`, whose third result is the last cell state.

    The weights stack the input, output, forget and cell gates, and `peepholes` the first three. With
    `input_forget` the forget gate is one less the input gate.
    """

    name = "npu.lstm"
    initial_c = OptionalInput(FLOAT)
    peepholes = OptionalInput(FLOAT)
    input_forget = BoolProperty(False)
    result_range = (1, 3)
    gates = 4
    default_activations = ("Sigmoid", "Tanh", "Tanh")

    def _step(self, cell: _Cell, fed: Array, *states: Array) -> tuple[Array, ...]:
        h, c = states
        admit, emit, keep, candidate = (
            (fed + h @ cell.weights + cell.bias).reshape(len(h), 4, h.shape[1]).swapaxes(0, 1)
        )
        if cell.peepholes is not None:
            admit, keep = admit + cell.peepholes[0] * c, keep + cell.peepholes[2] * c
        admit = cell.activate(0, admit)
        keep = 1 - admit if self.input_forget else cell.activate(0, keep)
        c = keep * c + admit * cell.activate(1, candidate)
        if cell.peepholes is not None:
            emit = emit + cell.peepholes[1] * c
        return cell.activate(0, emit) * cell.functions[2](c), c
