"""Traces sizes that aren't numbers to their causes, and says which flags would fix them."""

import shlex
from collections.abc import Iterable

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, OpResult, SSAValue

from ..devices.abilities import is_static
from ..dialects.npu.core.graphs import input_defaults, input_names
from ..dialects.npu.dims import symbols_of
from ..dialects.npu.inference import Inference
from ..dialects.npu.ops.constant import constant_data
from ..dialects.npu.support.errors import NpuError
from ..dialects.npu.support.locations import Origin, source_name
from ..dialects.npu.tensors.types import shape_text, spec_of
from .liveness import data_read_by


def shape_flags(function: FuncOp, arguments: Iterable[SSAValue]) -> str:
    """An `--input-shape` for each of `arguments`, with N for each size that is to be filled in."""
    names, flags = dict[SSAValue, str](zip(function.args, input_names(function))), list[str]()
    for argument in arguments:
        shape = spec_of(argument.type).shape
        sizes = ["N", "…"] if shape is None else [str(d) if isinstance(d, int) else "N" for d in shape]
        flags.append(f"--input-shape {shlex.quote(names[argument])}={','.join(sizes)}")
    return " ".join(flags)


class SizeCauses:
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

    def of_value(self, value: SSAValue) -> frozenset[SSAValue | Operation]:
        """The inputs and nodes on which the sizes of `value` depend."""
        return self._of_value[value]

    def of(self, op: Operation) -> frozenset[SSAValue | Operation]:
        """The inputs and nodes on whose sizes the tensors of `op` depend."""
        return self._among((*data_read_by(op), *op.results))


def unfixed_size_error(function: FuncOp, op: Operation, result: SSAValue, needer: str) -> NpuError:
    """The error for a `result` of `op` whose shape isn't fixed, as `needer` wants. It names the cause."""
    sources = SizeCauses(function).of_value(result)
    shape = shape_text(spec_of(result.type).shape)
    problem = f"{needer} needs fixed sizes, but a result has the shape {shape}"
    names = dict(zip(function.args, input_names(function)))
    if inputs := [argument for argument in function.args if argument in sources]:
        listed = ", ".join(f"'{names[argument]}'" for argument in inputs)
        return NpuError(f"{problem}; fix the sizes of {listed} with {shape_flags(function, inputs)}", op)
    if nodes := [node for node in function.body.block.ops if node in sources]:
        flags = "--freeze-defaults" if reads_default(nodes[0], function) else cut_before(nodes[0])
        cause = f"which depends on the elements at '{source_name(nodes[0])}'"
        return NpuError(f"{problem}, {cause}" + (f"; {flags} would help" if flags else ""), op)
    return NpuError(f"{problem}; npu-infer-shapes, or -O1, writes the sizes into the types", op)


def reads_default(op: Operation, function: FuncOp) -> bool:
    """Whether an operand of `op` is an input that has a default."""
    defaults = zip(function.args, input_defaults(function))
    return any(default is not None and argument in op.operands for argument, default in defaults)


def cut_before(op: Operation) -> str | None:
    """The flags that end the model at the computed operands of `op`, or None if one has no name."""
    read = dict.fromkeys(data_read_by(op))
    computed = [v for v in read if isinstance(v, OpResult) and constant_data(v) is None]
    names = [
        (*Origin.of(value.op.location).values, *[""] * (value.index + 1))[value.index] for value in computed
    ]
    return " ".join(f"--cut-to {shlex.quote(name)}" for name in names) if names and all(names) else None
