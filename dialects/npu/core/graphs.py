"""Finding one's way around a module."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from xdsl.dialects.builtin import DictionaryAttr, ModuleOp
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.traits import IsolatedFromAbove, is_side_effect_free

from ..support.errors import NpuError
from ..support.text import text_of
from ..tensors.attributes import data_of
from ..tensors.data import TensorData
from .fields import IntProperty
from .op import NpuOp

NAME = "npu.name"
"""On a function's argument or result: its name in ONNX and in `.npz` files."""
DEFAULT = "npu.default"
"""On a function's argument: the constant that it has when it isn't given."""
DECLARED_TYPE = "onnx.declared_type"
"""On a function's result, or among a value's notes: the model's word, for export where inference has none."""
FIXED_DIMS = "npu.fixed_dims"
"""On a module: each `NAME=SIZE` that has been fixed, so that fixing it again is no error."""
OPSET = "npu.opset"
"""On a module: the ONNX opset that it is exported at."""
MEMORY_PLAN = "npu.memory_plan"
"""On a function: the size and alignment of its arena. Its steps then carry their results' offsets."""
CONSTANT_NODE = "onnx.constant_node"
"""On a constant that was a Constant node rather than an initializer."""
INNER_NAMES = "onnx.inner_names"
"""On an op that stands for several ONNX nodes: the node and value name of each that it absorbed."""


@cache
def _is_isolated(op_class: type[Operation]) -> bool:
    return op_class.has_trait(IsolatedFromAbove, value_if_unregistered=False)


def is_graph(op: Operation) -> bool:
    """Whether `op` has symbols of its own, as a function has. A kernel is isolated too, but has none."""
    return _is_isolated(type(op)) and not (isinstance(op, NpuOp) and op.sealed)


def blocks_of(op: Operation) -> Iterator[Block]:
    """The blocks of all the regions of `op`."""
    return (block for region in op.regions for block in region.blocks)


def belongs_to_graph(op: Operation) -> bool:
    """Whether the regions of `op` are part of the graph around it, so that passes may rewrite them."""
    return not _is_isolated(type(op)) and not (isinstance(op, NpuOp) and op.sealed)


def inner_blocks(op: Operation) -> Iterator[Block]:
    """The blocks of `op` that belong to the graph around it."""
    return blocks_of(op) if op.regions and belongs_to_graph(op) else iter(())


def ops_in(graph: Operation | Block) -> list[Operation]:
    """The ops of a graph in order, each before those in its regions. Nested functions aren't entered."""
    found: list[Operation] = []

    def collect(block: Block) -> None:
        op = block.first_op
        while op is not None:
            found.append(op)
            if op.regions:
                for inner in inner_blocks(op):
                    collect(inner)
            op = op.next_op

    for block in (graph,) if isinstance(graph, Block) else blocks_of(graph):
        collect(block)
    return found


def graphs_in(module: Operation) -> list[Operation]:
    """The module itself, for ops outside any function, then each function. Each has its own symbols."""
    graphs = [module]
    for graph in graphs:
        graphs += [op for op in ops_in(graph) if op.regions and is_graph(op)]
    return graphs


def callees_first(module: Operation) -> list[Operation]:
    """`graphs_in`, with each function before those that call it, as far as recursion allows."""
    graphs = graphs_in(module)
    functions = {graph.sym_name.data: graph for graph in graphs if isinstance(graph, FuncOp)}
    if len(functions) < 2:
        return graphs
    ordered: dict[Operation, None] = {}
    entered: set[Operation] = set()
    pending = graphs[::-1]
    while pending:
        if (graph := pending[-1]) in entered:
            ordered[pending.pop()] = None
            continue
        entered.add(graph)
        names = [op.callee.string_value() for op in ops_in(graph) if isinstance(op, CallOp)]
        pending += [functions[name] for name in names if name in functions and functions[name] not in entered]
    return list(ordered)


def captured_values(op: Operation) -> list[SSAValue]:
    """The values from outside `op` that its regions read."""
    if not op.regions:
        return []
    inner = [nested for block in blocks_of(op) for nested in block.walk()]
    defined: set[SSAValue] = {result for nested in inner for result in nested.results}
    defined.update(argument for block in op.walk_blocks() for argument in block.args)
    return list(dict.fromkeys(value for nested in inner for value in nested.operands if value not in defined))


def producer(value: SSAValue | None) -> Operation | None:
    """The op that gives `value`. None for a block's argument, or for None."""
    return getattr(value, "op", None)


def is_pure(op: Operation) -> bool:
    """Whether `op`, of any dialect, may be merged with an equal op, or dropped if nothing reads it."""
    return op.is_pure if isinstance(op, NpuOp) else is_side_effect_free(op)


def is_root(op: Operation) -> bool:
    """Whether `op` is a public function with a body, which is what users run."""
    return isinstance(op, FuncOp) and not op.is_declaration and text_of(op.sym_visibility) in (None, "public")


def entry_function(module: ModuleOp, name: str | None = None) -> FuncOp:
    """The function called `name`; by default `main`, or else the only public one. Raises NpuError."""
    functions = {
        op.sym_name.data: op for op in module.ops if isinstance(op, FuncOp) and not op.is_declaration
    }
    roots = [function for function in functions.values() if is_root(function)]
    if (name or "main") in functions:
        return functions[name or "main"]
    if name is None and len(roots) == 1:
        return roots[0]
    wanted = f"no function '{name}'" if name else "neither a function 'main' nor a single public one"
    raise NpuError(f"the module has {wanted}; it has: {', '.join(functions) or 'none'}")


def argument_attributes(function: FuncOp) -> list[DictionaryAttr]:
    """A dictionary for each argument of `function`, empty where it has none."""
    given = list(function.arg_attrs or ())
    return given + [DictionaryAttr({})] * (len(function.function_type.inputs) - len(given))


def result_attributes(function: FuncOp) -> list[DictionaryAttr]:
    """A dictionary for each result of `function`, empty where it has none."""
    given = list(function.res_attrs or ())
    return given + [DictionaryAttr({})] * (len(function.function_type.outputs) - len(given))


def input_names(function: FuncOp) -> list[str]:
    """The name of each argument in ONNX and in `.npz` files. An unnamed one is `arg0` and so on."""
    return [
        text_of(entry.data.get(NAME)) or f"arg{i}" for i, entry in enumerate(argument_attributes(function))
    ]


def output_names(function: FuncOp) -> list[str]:
    """The name of each result in ONNX and in `.npz` files. An unnamed one is `result0` and so on."""
    return [
        text_of(entry.data.get(NAME)) or f"result{i}" for i, entry in enumerate(result_attributes(function))
    ]


def input_defaults(function: FuncOp) -> list[TensorData | None]:
    """For each argument, the constant that it has when it isn't given, or None."""
    return [data_of(entry.data.get(DEFAULT)) for entry in argument_attributes(function)]


def opset_of(op: Operation | None) -> int | None:
    """The ONNX opset that rewrites must stay within. None when the module has none."""
    while op is not None:
        attribute: Attribute | None = op.attributes.get(OPSET)
        if attribute is not None:
            return IntProperty().decode(attribute)
        op = op.parent_op()
    return None
