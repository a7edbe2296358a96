"""Why each node is on the host, and which flag would bring it onto the device."""

import shlex
from collections.abc import Iterable
from typing import NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, OpResult, SSAValue

from ..devices import Device
from ..devices.abilities import Refusal, is_static
from ..dialects.npu.core.graphs import input_defaults, input_names
from ..dialects.npu.dims import symbols_of
from ..dialects.npu.inference import Inference
from ..dialects.npu.ops.constant import constant_data
from ..dialects.npu.ops.opaque import CarriedOp
from ..dialects.npu.support.locations import Origin, source_name
from ..dialects.npu.tensors.types import spec_of
from ..passes.fit.fitter import Fitter
from ..passes.fit.partition.plan import Plan, data_read_by
from ..passes.fit.placement import host_reason


class HostNode(NamedTuple):
    """A node that the device doesn't run."""

    node: str
    op: str
    why: str
    help: str | None
    """The flags that would help, or None if none is known to."""


def op_label(op: Operation) -> str:
    """The op's name, and for a carried op its ONNX type too."""
    return f"{op.name} {op.op_type}" if isinstance(op, CarriedOp) else op.name


def shape_flags(function: FuncOp, arguments: Iterable[SSAValue]) -> str:
    """An `--input-shape` for each of `arguments`, with N for each size that is to be filled in."""
    names, flags = dict[SSAValue, str](zip(function.args, input_names(function))), list[str]()
    for argument in arguments:
        shape = spec_of(argument.type).shape
        sizes = ["N", "…"] if shape is None else [str(d) if isinstance(d, int) else "N" for d in shape]
        flags.append(f"--input-shape {shlex.quote(names[argument])}={','.join(sizes)}")
    return " ".join(flags)


class _SizeCauses:
    """Traces each size that isn't a number back to the inputs or the node that it comes from."""

    def __init__(self, function: FuncOp) -> None:
        facts = Inference.of(function)
        self._of_value: dict[SSAValue, frozenset[SSAValue | Operation]] = {}
        inputs_with: dict[object, set[SSAValue]] = {}
        for argument in function.args:
            self._of_value[argument] = frozenset(() if is_static(argument) else [argument])
            for size in facts[argument].shape or ():
                for symbol in symbols_of(size):
                    inputs_with.setdefault(symbol, set()).add(argument)
        for op in function.body.block.ops:
            inherited = self._among(data_read_by(op))
            for result in op.results:
                fact = facts[result]
                sizes = (*(fact.shape or ()), *(fact.items or ()))
                symbols = {symbol for size in sizes for symbol in symbols_of(size)}
                if fact.shape is not None and symbols <= inputs_with.keys():
                    self._of_value[result] = frozenset(x for symbol in symbols for x in inputs_with[symbol])
                else:
                    self._of_value[result] = inherited or frozenset([op])

    def _among(self, values: Iterable[SSAValue]) -> frozenset[SSAValue | Operation]:
        return frozenset[SSAValue | Operation]().union(*(self._of_value[value] for value in values))

    def of(self, op: Operation) -> frozenset[SSAValue | Operation]:
        """The inputs and nodes on whose sizes the tensors of `op` depend."""
        return self._among((*data_read_by(op), *op.results))


def host_nodes(function: FuncOp, plan: Plan, device: Device) -> list[HostNode]:
    """An entry for each node that `plan` puts on the host."""
    if not plan.host_reasons:
        return []
    causes, obstacles = _SizeCauses(function), _obstacles(function, device)
    return [
        HostNode(source_name(op), op_label(op), *_advice(function, op, reason, obstacles.get(op), causes))
        for op, reason in plan.host_reasons.items()
    ]


def _obstacles(function: FuncOp, device: Device) -> dict[Operation, str]:
    """For each node that fitting would leave on the host, what is in the way of its spellings."""
    trial = function.clone()
    pairs = list(zip(function.body.block.ops, trial.body.block.ops))
    fitter, facts = Fitter(device), Inference.of(trial)
    fitter.spell_definitions(trial, facts)
    refused = {found.op: found.obstacles for found in fitter.spell(trial, facts).refused}
    return {
        op: "; ".join(refused.get(copy, ()))
        for op, copy in pairs
        if copy.parent is not None and host_reason(copy, device)
    }


def _advice(
    function: FuncOp, op: Operation, reason: Refusal, obstacle: str | None, causes: _SizeCauses
) -> tuple[str, str | None]:
    """Why `op` is on the host, and the flags that would help."""
    if reason.kind in ("company", "range"):
        return reason.text, None
    if obstacle is None:
        return reason.text, "--fit"
    sources = causes.of(op)
    if inputs := [argument for argument in function.args if argument in sources]:
        why = "the device needs static shapes" if reason.kind == "size" else reason.text
        return why, shape_flags(function, inputs)
    if reason.kind == "size" and (nodes := [source for source in sources if isinstance(source, Operation)]):
        first = min(nodes, key=source_name)
        why = f"the device needs static shapes, and a size depends on the elements at '{source_name(first)}'"
        return why, "--freeze-defaults" if _reads_default(first, function) else _cut_before(first)
    why = f"{reason.text}; {obstacle}" if obstacle else reason.text
    return why, "--freeze-defaults" if reason.kind == "operand" and _reads_default(op, function) else None


def _reads_default(op: Operation, function: FuncOp) -> bool:
    defaults = zip(function.args, input_defaults(function))
    return any(default is not None and argument in op.operands for argument, default in defaults)


def _cut_before(op: Operation) -> str | None:
    """The flags that end the model at the computed operands of `op`, or None if one has no name."""
    computed = [v for v in data_read_by(op) if isinstance(v, OpResult) and constant_data(v) is None]
    names = [
        (*Origin.of(value.op.location).values, *[""] * (value.index + 1))[value.index] for value in computed
    ]
    return " ".join(f"--cut-to {shlex.quote(name)}" for name in names) if names and all(names) else None
