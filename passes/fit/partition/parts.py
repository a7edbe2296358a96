"""Builds a module for each part of a plan."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, OpResult, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ....analysis.liveness import data_read_by, uncast
from ....devices import Device
from ....dialects.npu.core import graphs
from ....dialects.npu.core.graphs import captured_values, producer
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.ops import IdentityOp
from ....dialects.npu.rewrite.refinement import refine_types
from ....dialects.npu.support.locations import Origin
from ....interop.onnx.names import Names
from ....interop.onnx.preparation import exportable_function
from ....interop.parts import Part
from ..placement import is_node
from ..quantised_weights import separate_quantised_weights
from .plan import Plan, Stage, plan_parts


class Whole(NamedTuple):
    """A copy of a module's entry function, ready to be split, and the plan for that."""

    function: FuncOp
    plan: Plan


def plan_module(module: ModuleOp, device: Device) -> Whole:
    """The plan for the entry function as it would be exported: calls inlined, and every type inferred."""
    function = exportable_function(module.clone())
    refine_types(function)
    separate_quantised_weights(function)
    _give_each_output_a_node(function)
    return Whole(function, plan_parts(function, device))


def split_module(module: ModuleOp, device: Device) -> list[Part]:
    """The parts of `module` in the order in which they run. `module` stays as it is.

    Each part takes its inputs, by name, from the model's inputs and the outputs of earlier parts.
    """
    function, plan = plan_module(module, device)
    end = function.body.block.last_op
    assert end is not None
    inputs = _named(function.args, graphs.input_names(function), graphs.argument_attributes(function))
    given = [uncast(value) for value in end.operands]
    outputs = _named(given, graphs.output_names(function), graphs.result_attributes(function))
    names = Names()
    for name in (*graphs.input_names(function), *graphs.output_names(function)):
        names.take(name)
    for value in plan.crossing:
        if value not in outputs:
            outputs[value] = DictionaryAttr({graphs.NAME: StringAttr(names.unique(_name_of(value)))})
    # What a model says of an output, such as its declared type, is not for the input of a later part.
    entries = {
        value: DictionaryAttr({graphs.NAME: e.data[graphs.NAME]}) for value, e in outputs.items()
    } | inputs
    return [
        Part(
            "host" if stage.on_host else "device",
            ModuleOp([_part_function(function, stage, entries, outputs)], dict(module.attributes)),
        )
        for stage in plan.stages
    ]


def _give_each_output_a_node(function: FuncOp) -> None:
    """Copy each output that is a constant, an input under another name, or an earlier output again."""
    end = function.body.block.last_op
    assert end is not None
    seen = dict[SSAValue, str](zip(function.args, graphs.input_names(function)))
    for index, (value, name) in enumerate(zip(map(uncast, end.operands), graphs.output_names(function))):
        is_constant = isinstance(value, OpResult) and not is_node(value.op)
        if is_constant or seen.setdefault(value, name) != name:
            Rewriter.insert_op(
                copy := IdentityOp.assemble([value], {}, [value.type]), InsertPoint.before(end)
            )
            end.operands[index] = copy.result


def _named(
    values: Sequence[SSAValue], names: Sequence[str], entries: Sequence[DictionaryAttr]
) -> dict[SSAValue, DictionaryAttr]:
    """The attributes of each input or output, with its name among them even if that was implied."""
    return {
        value: DictionaryAttr({**entry.data, graphs.NAME: StringAttr(name)})
        for value, name, entry in zip(values, names, entries)
    }


def _name_of(value: SSAValue) -> str:
    assert isinstance(value, OpResult)
    names = Origin.of(value.op.location).values
    return (names[value.index] if value.index < len(names) else "") or value.name_hint or "between_parts"


def _part_function(
    whole: FuncOp,
    stage: Stage,
    inputs: Mapping[SSAValue, DictionaryAttr],
    outputs: Mapping[SSAValue, DictionaryAttr],
) -> FuncOp:
    """A function of the stage's nodes and their weights. `inputs` has what a part may take from outside."""
    block, copies, taken = Block(), dict[SSAValue, SSAValue](), list[DictionaryAttr]()

    def add_copy(op: Operation) -> None:
        for value in data_read_by(op):
            if value in copies:
                continue
            if value in inputs:
                copies[value] = block.insert_arg(value.type, len(taken))
                taken.append(inputs[value])
            elif weight := producer(value):
                add_copy(weight)
        for value in (*op.operands, *captured_values(op)):
            if uncast(value) in copies:
                copies[value] = copies[uncast(value)]
        block.add_op(copy := op.clone(copies))
        for inner in copy.walk():
            # An ONNX file has no control edges.
            if isinstance(inner, NpuOp) and inner.tokens:
                inner.set_operands(inner.inputs, ())

    for op in stage.nodes:
        add_copy(op)
    given = [result for op in stage.nodes for result in op.results if result in outputs]
    block.add_op(ReturnOp(*(copies[value] for value in given)))
    types = [value.type for value in block.args], [value.type for value in given]
    function = FuncOp("main", types, Region(block))
    function.arg_attrs = ArrayAttr(taken)
    function.res_attrs = ArrayAttr(outputs[value] for value in given)
    function.attributes.update(whole.attributes)
    return function
