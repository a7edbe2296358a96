"""Turns the unproven shapes on opaque ops into hints, so that every type in the module is true."""

from collections.abc import Iterator, Sequence

from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from ..core.graphs import DECLARED_TYPE, blocks_of, callees_first, is_graph, producer
from ..core.op import UNREACHABLE, NpuOp
from ..inference import Inference
from ..ops.common import hints
from ..ops.control import LoopOp, YieldOp
from ..ops.opaque import PROVEN_SHAPES, CompositeOp, OpaqueOp
from ..support.xdsl_private import set_type_in_place
from ..tensors.types import has_foreign_encoding, is_tensor_cast, spec_of, tensor_type
from .refinement import mark_unreachable
from .retyping import BatchRewriter, calls_to, set_type, takes_any_type

_CHECKED = "_npu_demoted"


def has_declared_shapes(root: Operation) -> bool:
    """Whether an opaque op anywhere in `root` has a shape that nothing vouches for."""
    return any(map(_has_unproven_shape, _ops_under(root)))


def demote_declared_shapes(op: Operation) -> bool:
    """Make the types true in the module around `op`. Returns whether there was anything to do.

    The shapes on an opaque op without `npu.proven_shapes` become hints. Any other shape in its graph may
    have been inferred from those, even upstream, so all are inferred again. So are those of its callers.
    """
    suspects = [inner for inner in _ops_under(op) if type(inner) in (CallOp, OpaqueOp)]
    if not any(type(inner) is CallOp or _has_unproven_shape(inner) for inner in suspects):
        return False
    while (parent := op.parent_op()) is not None:
        op = parent
    graphs = callees_first(op)
    stale = {graph for graph in graphs if any(map(_has_unproven_shape, _ops_of_graph(graph)))}
    found = bool(stale)
    while stale:
        for graph in graphs:
            if graph in stale:
                stale.remove(graph)
                stale.update(_graph_around(call) for call in _infer_afresh(graph))
    return found


class DemoteDeclaredShapes(RewritePattern):
    """opaque(x) : declared shape -> opaque(x) : unranked

    Under xDSL's walker this acts on the first op of ours that is offered, since ops that come before the
    opaque one may have learned from its shapes too.
    """

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        # The walker has one rewriter for a whole round, so the module is searched once in each.
        if not vars(rewriter).get(_CHECKED):
            vars(rewriter)[_CHECKED] = True
            root = op.get_toplevel_object()
            if demote_declared_shapes(root if isinstance(root, Operation) else op):
                rewriter.notify_op_modified(op)


def _has_unproven_shape(op: Operation) -> bool:
    return type(op) is OpaqueOp and any(map(_is_ranked, _inferred_values(op)))


def _is_ranked(value: SSAValue) -> bool:
    return spec_of(value.type).shape is not None and not has_foreign_encoding(value.type)


def _graph_around(op: Operation) -> Operation:
    while (parent := op.parent_op()) is not None and not is_graph(op):
        op = parent
    return op


def _ops_under(root: Operation, *, enters_graphs: bool = True) -> list[Operation]:
    """The ops inside `root`, those of sealed regions included. This is several times faster than `walk`."""
    found: list[Operation] = []
    blocks = list(blocks_of(root))
    for block in blocks:
        op = block.first_op
        while op is not None:
            found.append(op)
            if op.regions and (enters_graphs or not is_graph(op)):
                blocks += blocks_of(op)
            op = op.next_op
    return found


def _ops_of_graph(graph: Operation) -> list[Operation]:
    return _ops_under(graph, enters_graphs=False)


def _inferred_values(op: Operation) -> Sequence[SSAValue]:
    """The values that `op` defines, less those whose shapes hold whatever the op's operands are."""
    if is_tensor_cast(op):
        # Such a cast spells a call's result in the caller's symbols. Any other is its author's claim.
        is_ours = all(takes_any_type(use.operation) for use in op.results[0].uses)
        return op.results if is_ours and isinstance(producer(op.operands[0]), CallOp) else ()
    if not isinstance(op, NpuOp) or op.is_constant:
        return ()
    if isinstance(op, OpaqueOp) and PROVEN_SHAPES in op.attributes:
        return ()
    arguments = [argument for block in blocks_of(op) for argument in block.args]
    # The types of a loop's two counters say whether they are scalars or vectors.
    return (*op.results, *arguments[2 if isinstance(op, LoopOp) else 0 :])


def types_afresh(graph: Operation) -> dict[SSAValue, Attribute]:
    """The new type of each value of `graph` that inferring its shapes from nothing would change."""
    body = _ops_of_graph(graph)
    before = {value: value.type for op in body for value in _inferred_values(op) if _is_ranked(value)}
    for op in body:
        op.attributes.pop(UNREACHABLE, None)
    for value, old in before.items():
        set_type_in_place(value, tensor_type(spec_of(old).dtype, None))
    try:
        facts = Inference.of(graph)
        after = {value: facts[value].type for value in before}
    finally:
        # Changing each type just once, from the old to the new, leaves no needless cast at a border.
        for value, old in before.items():
            set_type_in_place(value, old)
    mark_unreachable(facts)
    return {value: new for value, new in after.items() if new != before[value]}


def _infer_afresh(graph: Operation) -> Sequence[CallOp]:
    """Forget the shapes of `graph` and infer them again. Returns the calls whose types have changed."""
    body, after = _ops_of_graph(graph), types_afresh(graph)
    lost = {value: value.type for value in after}
    for op in body:
        for key, values in _hinted_values(op):
            if any(value in lost for value in values):
                old_types = [lost.get(value) for value in values]
                op.attributes[key] = _with_hints(op.attributes.get(key), old_types)
    signature, noted = (graph.function_type, graph.res_attrs) if isinstance(graph, FuncOp) else (None, None)
    rewriter = BatchRewriter(body[0])
    for value in lost:
        set_type(value, after[value], rewriter)
    rewriter.finish()
    if not isinstance(graph, FuncOp) or signature is None or graph.function_type == signature:
        return ()
    calls = calls_to(graph)
    # Hints are for export, which refuses a function that calls itself.
    if all(_graph_around(call) is not graph for call in calls):
        pairs = zip(signature.outputs, graph.function_type.outputs)
        graph.res_attrs = _with_hints(noted, [None if old == new else old for old, new in pairs])
    return calls


def _hinted_values(op: Operation) -> Iterator[tuple[str, Sequence[SSAValue]]]:
    """The lists of notes in which `op` keeps hints, each with the values that it describes."""
    if isinstance(op, OpaqueOp):
        yield hints.VALUE_NOTES, op.results
    elif isinstance(op, YieldOp) and op.parent is not None and not isinstance(op.parent_op(), CompositeOp):
        yield hints.INPUT_NOTES, op.parent.args
        yield hints.OUTPUT_NOTES, op.values


def _with_hints(listed: Attribute | None, types: Sequence[Attribute | None]) -> hints.NotesAttr:
    """The notes in `listed`, with each of `types` as the hint of a value that has no ranked one."""
    entries = [dict(entry) for entry in hints.notes_in(listed, len(types))]
    for entry, hint in zip(entries, types):
        if hint is not None and (DECLARED_TYPE not in entry or spec_of(entry[DECLARED_TYPE]).shape is None):
            entry[DECLARED_TYPE] = hint
    return hints.notes_attr(entries)
