"""Leaves out declared shapes that would make a checker or a runtime refuse the exported model.

A stale shape that did no harm in the original can clash once sizes are fixed or a Reshape's target is folded.
It can also come to equal the shape of another value, with which a runtime then has it share memory.
"""

import zlib
from collections import Counter
from collections.abc import Callable, Sequence, Set
from importlib import import_module
from typing import Any, NamedTuple, TypeAlias

from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation

from ...dialects.npu.core.fields import int_attr
from ...dialects.npu.core.graphs import ops_in
from ...dialects.npu.ops.common import hints
from ...dialects.npu.ops.control import RegionOp
from ...dialects.npu.ops.opaque import STANDARD_DOMAINS, OpaqueOp
from ...dialects.npu.tensors.data import TensorData
from ...dialects.npu.tensors.types import spec_of, tensor_type
from .definitions import remove_unknown_nodes
from .graph_names import graphs_under
from .protos import pb

Written: TypeAlias = tuple[pb.ModelProto, Sequence[tuple[pb.TensorProto, TensorData]]]
"""A model, and the weights that are still to be added to it."""

GRAPH_DIGEST = "onnx.graph_digest"
"""On a function with hints: a checksum of the nodes and inputs with which the model declared those."""

_DROPPED = "the declared sizes of some values were dropped: if stale, they would now make a runtime fail"


def _no_shape(hint: Attribute) -> Attribute:
    return tensor_type(spec_of(hint).dtype, None)


def _rank_alone(hint: Attribute) -> Attribute:
    dtype, shape = spec_of(hint)
    return tensor_type(dtype, shape and [None] * len(shape))


_Change: TypeAlias = Callable[[Attribute], Attribute] | None


class _Step(NamedTuple):
    """What becomes of the hints on opaque ops, on regions and on the function's outputs. None keeps them."""

    opaque: _Change
    regions: _Change = None
    outputs: _Change = None


# The hints in a loop's body go late, as they decide the shape of what a loop without trips gives. In the end
# only the inputs and outputs of graphs need a rank.
_STEPS = (_Step(_rank_alone), _Step(_rank_alone, _rank_alone), _Step(_no_shape, _rank_alone, _rank_alone))


def note_digest(function: FuncOp, graph: pb.GraphProto) -> None:
    """Let export tell if `function`, imported from `graph`, is still the one that its hints describe."""
    if _hinted_ops(function):
        function.attributes[GRAPH_DIGEST] = _digest(graph)


def _digest(graph: pb.GraphProto) -> Attribute:
    nodes = (node for inner in graphs_under(graph) for node in inner.node if node.op_type != "Constant")
    lines = [" ".join((*node.output, node.op_type)) for node in nodes]
    types = b"".join(value.type.SerializeToString() for value in graph.input)
    return int_attr(zlib.crc32("\n".join(lines).encode() + types))


def export_with_hints(function: FuncOp, export: Callable[[FuncOp], Written], dropped: list[str]) -> Written:
    """What `export` gives for `function`, with as many hints as can do no new harm."""
    written = export(function)
    if not (hinted := _hinted_ops(function)):
        return written
    is_original = function.attributes.get(GRAPH_DIGEST) == _digest(written[0].graph)
    carried = {op.op_type for op in hinted if isinstance(op, OpaqueOp)}

    def is_harmless(candidate: Written, doubted: Set[str]) -> bool:
        inferred = _inferred(candidate)
        return inferred is not None and (is_original or not _may_share(candidate[0], inferred, doubted))

    if (is_original or not any(map(_has_partial_vendor_hint, hinted))) and is_harmless(written, carried):
        return written
    dropped.append(_DROPPED)
    copy = function.clone()
    fallback = written
    for step in _STEPS:
        # The first step is judged even if it has no effect, since no op is doubted any longer.
        if _weaken(copy, step):
            written = export(copy)
        elif step is not _STEPS[0]:
            continue
        if is_harmless(written, frozenset()):
            return written
        if step is not _STEPS[-1]:
            fallback = written
    return fallback


def _weaken(function: FuncOp, step: _Step) -> bool:
    """Change the hints in `function` as `step` says. Returns whether any of them changed."""
    changes = [
        (op, step.opaque if isinstance(op, OpaqueOp) else step.regions) for op in _hinted_ops(function)
    ]
    changed = False
    for op, change in (*changes, (function, step.outputs)):
        if change is not None and any(change(hint) != hint for hint in hints.hints_on(op)):
            hints.change_hints(op, change)
            changed = True
    return changed


def _has_partial_vendor_hint(op: Operation) -> bool:
    """Whether `op` is a vendor's, with a hint that gives only some sizes.

    Its runtime fills in the others, so `_may_share` can't see which shapes follow.
    """
    if not isinstance(op, OpaqueOp) or op.domain in STANDARD_DOMAINS:
        return False
    shapes = (spec_of(hint).shape or () for hint in hints.hints_on(op))
    return any(0 < shape.count(None) < len(shape) for shape in shapes)


def _may_share(model: pb.ModelProto, inferred: pb.ModelProto, doubted: Set[str]) -> bool:
    """Whether a value whose shape rests on a hint seems to have the shape of another value.

    onnxruntime gives such values one buffer, and fails if the hint was stale. A shape rests on a hint if
    the node's op type is `doubted`, or if `inferred` has all its sizes and `model` doesn't.
    """
    written, found = _whole_shapes(model.graph), _whole_shapes(inferred.graph)
    for graph in graphs_under(model.graph):
        makers = {name: node for node in graph.node if node.op_type != "Constant" for name in node.output}
        for value in graph.output:
            makers.pop(value.name, None)
        shapes = {name: found[name] for name in makers if name in found}
        twins = Counter(shapes.values())
        for name, shape in shapes.items():
            if twins[shape] > 1 and (name not in written or makers[name].op_type in doubted):
                return True
    return False


def _whole_shapes(main: pb.GraphProto) -> dict[str, tuple[int | str, ...]]:
    """The shape of each value whose sizes are all numbers or names. ONNX calls an unknown one `unk__N`."""
    shapes: dict[str, tuple[int | str, ...]] = {}
    for info in (info for graph in graphs_under(main) for info in graph.value_info):
        tensor = info.type.tensor_type
        shape = tuple(
            dim.dim_value if dim.HasField("dim_value") else dim.dim_param for dim in tensor.shape.dim
        )
        is_open = any(isinstance(size, str) and (not size or size.startswith("unk__")) for size in shape)
        if tensor.HasField("shape") and not is_open:
            shapes[info.name] = shape
    return shapes


def _hinted_ops(function: FuncOp) -> list[Operation]:
    holders = (inner for op in ops_in(function) if isinstance(op, RegionOp) for inner in op.walk())
    return list(dict.fromkeys(op for op in holders if next(hints.hints_on(op), None) is not None))


def _inferred(written: Written) -> pb.ModelProto | None:
    """The model after ONNX's strict inference, or None if that fails. Unknown nodes have their hints."""
    onnx: Any = import_module("onnx")
    probe = pb.ModelProto()
    probe.CopyFrom(written[0])
    inputs = {value.name for value in probe.graph.input}
    for tensor, _ in written[1]:
        if tensor.name not in inputs:
            probe.graph.input.append(
                onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
            )
    remove_unknown_nodes(probe.graph, set())
    try:
        return onnx.shape_inference.infer_shapes(probe, strict_mode=True, data_prop=True)
    except Exception:  # ONNX's C++ side raises several unrelated classes.
        return None
