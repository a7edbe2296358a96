"""Leaves out declared shapes that would make a checker or a runtime refuse the exported model.

A stale shape that did no harm in the original can clash once sizes are fixed or a Reshape's target is folded.
"""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, TypeAlias

from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation

from ...dialects.npu.ops.common import hints
from ...dialects.npu.ops.control import YieldOp
from ...dialects.npu.tensors.data import TensorData
from ...dialects.npu.tensors.types import spec_of, tensor_type
from .graph_names import subgraphs
from .protos import pb

Written: TypeAlias = tuple[pb.ModelProto, Sequence[tuple[pb.TensorProto, TensorData]]]
"""A model, and the weights that are still to be added to it."""

_DROPPED = "the declared shapes of inner values were dropped, because ONNX's inference refuses them now"


def export_with_hints(function: FuncOp, export: Callable[[FuncOp], Written], dropped: list[str]) -> Written:
    """What `export` gives for `function`, with as many hints as agree with ONNX's inference."""
    written = export(function)
    if not _hinted_ops(function) or _is_consistent(written):
        return written
    copy = function.clone()
    for op in _hinted_ops(copy):
        # Runtimes want a rank for each input and output of a subgraph.
        hints.change_hints(op, _rank_alone if isinstance(op, YieldOp) else _no_shape)
    dropped.append(_DROPPED)
    if _is_consistent(written := export(copy)):
        return written
    hints.change_hints(copy, _rank_alone)
    return barest if _is_consistent(barest := export(copy)) else written


def _hinted_ops(function: FuncOp) -> list[Operation]:
    return [op for op in function.body.walk() if op.attributes and next(hints.hints_on(op), None) is not None]


def _no_shape(hint: Attribute) -> Attribute:
    return tensor_type(spec_of(hint).dtype, None)


def _rank_alone(hint: Attribute) -> Attribute:
    dtype, shape = spec_of(hint)
    return tensor_type(dtype, shape and [None] * len(shape))


def _is_consistent(written: Written) -> bool:
    """Whether ONNX's strict inference accepts the model, taking unknown nodes at their declared types."""
    onnx: Any = import_module("onnx")
    probe = pb.ModelProto()
    probe.CopyFrom(written[0])
    inputs = {value.name for value in probe.graph.input}
    for tensor, _ in written[1]:
        if tensor.name not in inputs:
            probe.graph.input.append(
                onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
            )
    _remove_unknown_nodes(probe.graph, set(), onnx.defs.has)
    try:
        onnx.shape_inference.infer_shapes(probe, strict_mode=True, data_prop=True)
    except Exception:  # ONNX's C++ side raises several unrelated classes.
        return False
    return True


def _remove_unknown_nodes(
    graph: pb.GraphProto, untyped: set[str], is_defined: Callable[[str, str], bool]
) -> None:
    """Remove the nodes that ONNX can't infer. After one, it reports no error, although a runtime does."""
    typed = {info.name for info in (*graph.value_info, *graph.output) if info.HasField("type")}
    unknown: list[int] = []
    for index, node in enumerate(graph.node):
        if is_defined(node.op_type, node.domain) and untyped.isdisjoint(node.input):
            for inner in subgraphs(node):
                _remove_unknown_nodes(inner, untyped, is_defined)
        else:
            unknown.append(index)
            untyped.update(name for name in node.output if name and name not in typed)
    for index in reversed(unknown):
        del graph.node[index]
