"""Inlines the calls of a model's own functions."""

from collections.abc import Iterable, Iterator

from xdsl.ir import Block

from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.support.errors import NpuError
from ...dialects.npu.support.locations import Origin
from . import notes
from .expansion import check_expansion
from .graph_names import subgraphs
from .importing import Importing
from .nodes import Node, read_attribute
from .protos import pb
from .scope import Scope
from .value_types import imported_versions, normal_domain


class LocalFunctions:
    """The functions that a model defines, and which of them have been called."""

    def __init__(self, model: pb.ModelProto) -> None:
        self.dropped_notes = False
        """Whether an inlined function, or a call of one, had a doc string, metadata or sharding."""
        self._functions = {(normal_domain(f.domain), f.name, f.overload): f for f in model.functions}
        self._called: set[tuple[str, str, str]] = set()
        if self._functions:
            check_expansion(self._calls(model.graph.node), lambda key: self._calls(self._functions[key].node))

    def _calls(self, nodes: Iterable[pb.NodeProto]) -> Iterator[tuple[str, str, str] | None]:
        """For each node, subgraphs included, the key of the local function that it calls, or None."""
        for node in nodes:
            key = normal_domain(node.domain), node.op_type, node.overload
            yield key if key in self._functions else None
            for graph in subgraphs(node):
                yield from self._calls(graph.node)

    def uncalled(self) -> list[str]:
        """The names of the model's functions that no imported node has called."""
        return [function.name for key, function in self._functions.items() if key not in self._called]

    def called_by(self, node: Node) -> pb.FunctionProto | None:
        """The function that `node` calls, which then counts as called. None if the node calls none."""
        if not self._functions:
            return None
        key = node.domain, node.op_type, "" if node.proto is None else node.proto.overload
        self._called.add(key)
        return self._functions.get(key)

    def inline(self, importer: Importing, node: Node, function: pb.FunctionProto) -> None:
        """Import the body of a local function in place of the node that calls it."""
        outer = importer.scope
        if len(node.outputs) > len(function.output):
            raise NpuError(f"has {len(node.outputs)} outputs, but its function gives {len(function.output)}")
        prefix = f"{outer.prefix}{node.name or next(iter(node.outputs), function.name)}/"
        scope = function_scope(importer, node, function, outer.block, prefix)
        outputs = zip(function.output, node.outputs)
        scope.declared = {value.name: value for value in function.value_info}
        scope.declared |= {inner: outer.declared[name] for inner, name in outputs if name in outer.declared}
        if notes.read_notes(function, notes.COMMON) or (
            node.proto and notes.read_notes(node.proto, notes.NODE)
        ):
            self.dropped_notes = True
        for index, name in enumerate(function.input):
            scope.values[name] = importer.value(node.input(index))
        given, importer.scope = set(scope.values.values()), scope
        try:
            results = importer.import_body(function.node, function.output[: len(node.outputs)])
        finally:
            importer.scope = outer
        for name, value in zip(node.outputs, results):
            outer.values[name] = value
            if name and value not in given and isinstance(value.owner, NpuOp):
                origin = Origin.of(value.owner.location)
                named = zip(value.owner.results, origin.values)
                renamed = [outer.prefix + name if result is value else old for result, old in named]
                value.owner.location = origin._replace(values=renamed).location()
        outer.values.pop("", None)


def function_scope(
    importer: Importing, node: Node, function: pb.FunctionProto, block: Block, prefix: str
) -> Scope:
    """An empty scope for the body of `function`, as `node` calls it, whose ops go into `block`."""
    outer = importer.scope
    defaults = {proto.name: read_attribute(proto, importer.tensors) for proto in function.attribute_proto}
    versions, arguments = {**outer.opsets, **imported_versions(function)}, defaults | node.attributes
    path = *outer.path, tuple(node.outputs)
    return Scope(block, versions, None, prefix, arguments, outer.depth + 1, outer.may_not_run, path)
