"""npu-cut."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, FunctionType, ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, BlockArgument, Operation, OpResult, SSAValue

from ...dialects.npu.core import graphs
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.ops.common import hints
from ...dialects.npu.rewrite.demotion import demote_declared_shapes, types_afresh
from ...dialects.npu.rewrite.refinement import refine_types
from ...dialects.npu.rewrite.retyping import BatchRewriter, calls_to, repair_uses, set_type
from ...dialects.npu.support.errors import NpuError
from ...dialects.npu.tensors.containers import is_open
from ...dialects.npu.tensors.types import TokenType, dtype_of, spec_of, tensor_type
from .interface import InterfacePass, inputs_by_name, named
from .named_values import find_values
from .names import listed


@dataclass(frozen=True)
class CutPass(InterfacePass):
    """Cuts a part out of the entry function, and drops the ops, weights and inputs that the part doesn't use.

    `inputs` names values that become inputs. They come first, and then the old inputs that are still read.
    `outputs` names the values that become the outputs, in place of the old ones. Names and types stay, and
    what a region captures counts as read.
    """

    name = "npu-cut"

    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        demote_declared_shapes(op)
        self.apply_to_graph(graphs.entry_function(op))

    def apply_to_graph(self, graph: Operation) -> None:
        if not isinstance(graph, FuncOp) or not (self.inputs or self.outputs):
            return
        if len(graph.body.blocks) > 1 or calls_to(graph):
            raise NpuError(f"can't cut @{graph.sym_name.data}, which has callers or several blocks", graph)
        # Text may leave its types to inference, and a new input needs all that is known.
        refine_types(graph)
        found = find_values(graph, (*self.inputs, *self.outputs))
        starts, ends = ({name: found[name] for name in names} for names in (self.inputs, self.outputs))
        _require_usable(starts, ends)
        described = {name: _described(graph, name, value) for name, value in starts.items()}
        if ends:
            _set_outputs(graph, ends)
        attributes = _add_inputs(graph, starts, described)
        _drop_unused_ops(graph.body.block)
        _set_inputs(graph, attributes, len(starts))
        _forget_what_dropped_ops_forced(graph)
        refine_types(graph)

    def notes(self, module: ModuleOp) -> Sequence[str]:
        function = graphs.entry_function(module)
        inputs, notes = inputs_by_name(function), list[str]()
        cut_at = {name: inputs[name] for name in self.inputs if name in inputs}
        if unread := [name for name, argument in cut_at.items() if argument.first_use is None]:
            notes.append(f"no output depends on these inputs of the cut: {listed(unread)}")
        entries = zip(graphs.input_names(function), function.args, graphs.input_defaults(function))
        others = [name for name, arg, default in entries if arg not in cut_at.values() and default is None]
        if cut_at and others:
            notes.append(f"the cut still needs these of the old inputs: {listed(others)}")
        if unranked := [name for name, argument in cut_at.items() if _is_unranked(argument.type)]:
            notes.append(
                f"the rank of these inputs is unknown, unless --input-shape gives it: {listed(unranked)}"
            )
        results = zip(
            graphs.output_names(function), function.function_type.outputs, graphs.result_attributes(function)
        )
        unranked = [
            name
            for name, declared, entry in results
            if _is_unranked(declared) and _is_unranked(entry.data.get(graphs.DECLARED_TYPE, declared))
        ]
        if unranked and self.outputs:
            notes.append(
                f"ONNX's checker wants a rank for these outputs, and none is known: {listed(unranked)}"
            )
        return notes


def _is_unranked(declared: Attribute) -> bool:
    dtype, shape = spec_of(declared)
    return shape is None and dtype.kind != "foreign"


def _require_usable(starts: Mapping[str, SSAValue], ends: Mapping[str, SSAValue]) -> None:
    """Raise NpuError for a value that can't be an input or an output, or that would be two inputs."""
    for name, value in (*starts.items(), *ends.items()):
        if isinstance(value.type, TokenType):
            raise NpuError(f"can't cut at '{name}', which is a control edge")
    first_names: dict[SSAValue, str] = {}
    for name, value in starts.items():
        if is_open(dtype_of(value)):
            raise NpuError(f"can't make '{name}' an input: the model doesn't tell its type")
        if (first := first_names.setdefault(value, name)) != name:
            raise NpuError(f"'{first}' and '{name}' are one value, which can't be two inputs")


def _described(function: FuncOp, name: str, value: SSAValue) -> DictionaryAttr:
    """All that the model notes about `value`, such as a doc string or a declared shape, and its `name`."""
    entries = dict(zip(graphs.output_names(function), graphs.result_attributes(function)))
    if name in entries:
        return named(entries[name], name)
    notes: hints.Notes = {}
    if isinstance(value, OpResult):
        notes = hints.notes_in(value.op.attributes.get(hints.VALUE_NOTES), value.index + 1)[value.index]
    return named(DictionaryAttr(dict(notes)), name)


def _set_outputs(function: FuncOp, ends: Mapping[str, SSAValue]) -> None:
    terminator = function.body.block.last_op
    assert terminator is not None
    entries = ArrayAttr(_described(function, name, value) for name, value in ends.items())
    terminator.operands = list(ends.values())
    function.res_attrs = entries
    function.function_type = FunctionType.from_lists(function.body.block.arg_types, terminator.operand_types)


def _input_type(value: SSAValue, hint: Attribute | None) -> Attribute:
    """The type of `value`, with the rank and the numbers that only the `hint` gives.

    A runtime checks those on an input. It checks no names, so a stale one would go unnoticed.
    """
    (dtype, shape), said = spec_of(value.type), None if hint is None else spec_of(hint).shape
    if said is None or dtype.kind == "foreign" or (shape is not None and len(shape) != len(said)):
        return value.type
    numbers = [size if isinstance(size, int) else None for size in said]
    return tensor_type(dtype, [new if old is None else old for old, new in zip(shape or numbers, numbers)])


def _add_inputs(
    function: FuncOp, starts: Mapping[str, SSAValue], described: Mapping[str, DictionaryAttr]
) -> dict[BlockArgument, DictionaryAttr]:
    """Put an argument for each of `starts` before the others. Returns the attributes of all the arguments."""
    block = function.body.block
    assert block.last_op is not None
    old = zip(block.args, graphs.argument_attributes(function), graphs.input_names(function))
    attributes = {argument: named(entry, name) for argument, entry, name in old}
    for position, (name, value) in enumerate(starts.items()):
        if position < len(block.args) and value is block.args[position]:
            attributes[block.args[position]] = named(attributes[block.args[position]], name)
            continue
        notes = dict(described[name].data)
        hint = notes.pop(graphs.DECLARED_TYPE, None)
        argument = block.insert_arg(value.type if value in attributes else _input_type(value, hint), position)
        argument.name_hint = value.name_hint
        is_old = isinstance(value, BlockArgument)
        attributes[argument] = named(attributes[value] if is_old else DictionaryAttr(notes), name)
        uses, rewriter = list(value.uses), BatchRewriter(block.last_op)
        value.replace_all_uses_with(argument)
        if argument.type != value.type:
            repair_uses(uses, argument, value.type, rewriter)
            rewriter.finish()
    return attributes


def _drop_unused_ops(block: Block) -> None:
    """Erase each op of `block` that no output needs. Only another dialect's side effects count as needed."""
    for op in list(block.ops)[-2::-1]:
        is_read = any(result.first_use is not None for result in op.results)
        if not is_read and (isinstance(op, NpuOp) or graphs.is_pure(op)):
            block.erase_op(op)


def _set_inputs(function: FuncOp, attributes: Mapping[BlockArgument, DictionaryAttr], asked_for: int) -> None:
    """Erase the arguments that nothing reads, but for the first `asked_for`, and write the signature."""
    block = function.body.block
    for argument in reversed(block.args[asked_for:]):
        if argument.first_use is None:
            block.erase_arg(argument)
    function.arg_attrs = ArrayAttr(attributes[argument] for argument in block.args) if block.args else None
    function.function_type = FunctionType.from_lists(block.arg_types, function.function_type.outputs.data)


def _forget_what_dropped_ops_forced(function: FuncOp) -> None:
    """Infer the shapes afresh. A type may hold an equality that only an op outside the cut required."""
    terminator = function.body.block.last_op
    assert terminator is not None
    rewriter = BatchRewriter(terminator)
    for value, new in types_afresh(function).items():
        set_type(value, new, rewriter)
    rewriter.finish()
