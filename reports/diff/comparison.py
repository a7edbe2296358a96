"""Runs two functions in step, and measures each value that both name."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from ...dialects.npu.core.graphs import input_defaults, input_names, output_names, producer
from ...dialects.npu.dtypes import RUNNABLE, Array
from ...dialects.npu.ops.opaque import CarriedOp
from ...dialects.npu.support.errors import NpuError, RunError
from ...dialects.npu.support.locations import Origin
from ...dialects.npu.support.progress import counted
from ...dialects.npu.tensors.types import dtype_of
from ...interpreter.containers import flattened, gathered, sequence_inputs
from ...interpreter.on_demand import OnDemand, is_constant, values_read
from .feeding import fitted
from .measures import Gap, Side

JUMP = 10
"""An error jumps where it is this many times what came in, and this many times the types' rounding."""
_LEAST_NOISE = 1e-6
"""What ordinary reordering does to a sum in f32."""


class Row(NamedTuple):
    """One value, in both models. The op and the node are the first model's."""

    name: str
    op: str
    node: str | None
    first: Side
    second: Side
    gap: Gap | None
    """None if the shapes differ."""
    jumps: bool
    changed_constants: tuple[str, ...]
    """The constants that the op reads, and that differ by more than their rounding."""

    @property
    def differs(self) -> bool:
        """Whether the two models disagree at all."""
        return self.gap is None or self.gap.severity > 0


@dataclass
class Comparison:
    """What `compare` found, in the first model's order."""

    values: list[Row] = field(default_factory=list[Row])
    constants: list[Row] = field(default_factory=list[Row])
    not_compared: list[str] = field(default_factory=list[str])
    failures: dict[NpuError, int] = field(default_factory=dict[NpuError, int])
    """Each error that kept values from being compared, with the model that it arose in: 0 or 1."""


class _Model:
    """A function's values by name, and the rounding that each has been through."""

    def __init__(self, function: FuncOp, given: Collection[str]) -> None:
        if len(function.body.blocks) != 1:
            raise RunError("can't be run: its body must be one block", function)
        self.function = function
        self.ops = list(function.body.block.ops)
        arguments = zip(input_names(function), function.args, input_defaults(function))
        self.constants: set[SSAValue] = {
            value for name, value, data in arguments if data and name not in given
        }
        self.constants.update(value for op in self.ops if is_constant(op) for value in op.results)
        self.outputs = dict(zip(output_names(function), self.ops[-1].operands))
        self.named = {
            **self._inner_names(),
            **dict(zip(input_names(function), function.args)),
            **self.outputs,
        }
        self.rounding: dict[SSAValue, float] = {value: _epsilon(value) for value in function.args}
        for op in self.ops:
            inner = (result for nested in op.walk() for result in nested.results)
            coarsest = max(
                (*map(self.rounding.__getitem__, values_read(op)), *map(_epsilon, inner)), default=0
            )
            # Sizes and indices come out exact, or plainly wrong.
            self.rounding.update((value, coarsest * dtype_of(value).is_float) for value in op.results)

    def _inner_names(self) -> dict[str, SSAValue]:
        """The results by their ONNX names or, where an op has none, by their names in the text."""
        named: dict[str, SSAValue] = {}
        hinted: dict[str, list[SSAValue]] = {}
        for op in self.ops:
            names = Origin.of(op.location).values
            named.update((name, value) for name, value in zip(names, op.results) if name)
            for value in () if names else op.results:
                if value.name_hint and dtype_of(value) in RUNNABLE:
                    hinted.setdefault(value.name_hint, []).append(value)
        # xDSL reads both %h_1 and %h_2 as h. Such values pair up only if each model has as many.
        for hint, values in hinted.items():
            for index, value in enumerate(values, 1):
                named.setdefault(hint if len(values) == 1 else f"{hint} ({index} of {len(values)})", value)
        return named

    def in_order(self) -> Iterator[SSAValue]:
        """Every value once, with each constant just before its first reader."""
        order: list[SSAValue] = [value for value in self.function.args if value not in self.constants]
        for op in self.ops:
            order += [] if is_constant(op) else [*values_read(op), *op.results]
        return iter(dict.fromkeys((*order, *self.named.values())))


def _epsilon(value: SSAValue) -> float:
    dtype = dtype_of(value)
    return float(dtype.info.eps) if dtype.is_float else 0.0


def _shared_names(first: _Model, second: _Model) -> dict[SSAValue, list[str]]:
    """The names that both models have, by their value in `first`. Raises NpuError if none is computed."""
    # An output may have a second name in the text, which would only repeat its row.
    pairs = {
        (first.named[name], second.named[name]): name
        for name in sorted(first.named, key=lambda name: name in first.outputs)
        if name in second.named
    }
    shared: dict[SSAValue, list[str]] = {}
    for (value, _), name in pairs.items():
        shared.setdefault(value, []).append(name)
    is_given = first.constants.union(first.function.args).__contains__
    if all(is_given(value) and name not in first.outputs for (value, _), name in pairs.items()):
        ours, theirs = (", ".join(model.outputs) or "none" for model in (first, second))
        raise NpuError(
            "the models have no name in common for any value that they compute, so there is nothing to "
            f"compare; the outputs of the first are: {ours}; those of the second are: {theirs}"
        )
    return shared


class _Comparer:
    """Goes through the first model's values, and has the second compute each one that it names too."""

    def __init__(self, first: FuncOp, second: FuncOp, inputs: Mapping[str, Array]) -> None:
        self._models = _Model(first, inputs), _Model(second, inputs)
        self._shared = _shared_names(*self._models)
        self._runs = [self._start(side, inputs) for side in (0, 1)]
        self._errors: dict[SSAValue, float] = {}
        self._changed: dict[SSAValue, str] = {}
        self._found = Comparison()

    def _start(self, side: int, inputs: Mapping[str, Array]) -> OnDemand:
        model = self._models[side]
        wanted = [model.named[name] for names in self._shared.values() for name in names]
        try:
            return OnDemand(model.function, fitted(inputs, model.function), wanted)
        except RunError as error:
            error.message = f"in the {('first', 'second')[side]} model, {error.message}"
            raise

    def compare(self) -> Comparison:
        for value in counted(list(self._models[0].in_order()), "values", "comparing"):
            op = producer(value)
            operands = values_read(op) if op else []
            # A value that can't be measured passes on the error that came into it.
            incoming = self._errors[value] = max((self._errors[read] for read in operands), default=0.0)
            changed = tuple(self._changed[read] for read in dict.fromkeys(operands) if read in self._changed)
            for name in self._shared.get(value, ()):
                self._measure(name, value, incoming, changed)
        return self._found

    def _measure(self, name: str, value: SSAValue, incoming: float, changed: tuple[str, ...]) -> None:
        first, second = self._models
        other = second.named[name]
        old, new = self._runs[0].take(value), self._runs[1].take(other)
        if isinstance(old, NpuError) or isinstance(new, NpuError):
            self._found.not_compared.append(name)
            for side, found in enumerate((old, new)):
                self._found.failures.update({found: side} if isinstance(found, NpuError) else {})
            return
        old, new = flattened(old), flattened(new)
        sides = Side.of(old), Side.of(new)
        gap = Gap.between(old, new) if old.shape == new.shape else None
        rounding = max(first.rounding[value], second.rounding[other], _LEAST_NOISE)
        if value in first.constants and name not in first.outputs:
            if gap is not None and gap.severity > rounding:
                self._changed[value] = name
            self._found.constants.append(Row(name, "constant", None, *sides, gap, False, ()))
            return
        # A changed weight explains an error that rounding could otherwise have made.
        noise = _LEAST_NOISE if changed else rounding
        jumps = gap is not None and gap.severity > JUMP * max(incoming, noise)
        if gap is not None:
            self._errors[value] = gap.severity
        self._found.values.append(Row(name, *_op_and_node(value), *sides, gap, jumps, changed))


def _op_and_node(value: SSAValue) -> tuple[str, str | None]:
    if (op := producer(value)) is None:
        return "input", None
    return op.full_type if isinstance(op, CarriedOp) else op.name, Origin.of(op.location).node or None


def compare(first: FuncOp, second: FuncOp, inputs: Mapping[str, Array]) -> Comparison:
    """The error of each value that both functions name, with `first` as the reference.

    Only live values are held. Raises NpuError if the inputs don't fit, or no computed value is shared.
    """
    known = list(dict.fromkeys((*input_names(first), *input_names(second))))
    inputs = gathered(inputs, sequence_inputs(first))
    if unknown := [name for name in inputs if name not in known]:
        raise RunError(f"there is no input '{unknown[0]}'; the inputs are: {', '.join(known) or 'none'}")
    return _Comparer(first, second, inputs).compare()
