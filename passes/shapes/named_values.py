"""Finds the values of a function by the names that the model gives them."""

from collections.abc import Collection, Iterator, Sequence
from typing import cast

from xdsl.dialects.builtin import ArrayAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue

from ...dialects.npu import ops
from ...dialects.npu.core import graphs
from ...dialects.npu.dtypes import I32
from ...dialects.npu.inference import Inference
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.support.errors import NpuError
from ...dialects.npu.support.locations import Origin, describe_op
from ...dialects.npu.support.text import text_of
from .interface import inputs_by_name
from .names import listed, unknown_name


def find_values(function: FuncOp, names: Sequence[str]) -> dict[str, SSAValue]:
    """The value in the function's own block for each of `names`. Raises NpuError if there is none.

    A value that import merged into a Pack or a Rank is first given an op of its own again.
    """
    known = _named_values(function)
    for op in graphs.ops_in(function):
        if graphs.INNER_NAMES in op.attributes:
            _restore_absorbed(op, names, known)
    known = _named_values(function)
    for name in names:
        if name not in known:
            raise _missing(function, name, known)
    return {name: known[name] for name in names}


def _names_of(op: Operation) -> Iterator[tuple[str, SSAValue]]:
    """The results of `op` that have a name: that in ONNX, or else that in the text."""
    given = Origin.of(op.location).values
    for result in op.results:
        name = given[result.index] if result.index < len(given) else result.name_hint
        if name:
            yield name, result


def _named_values(function: FuncOp) -> dict[str, SSAValue]:
    block = function.body.block
    assert block.last_op is not None
    known: dict[str, SSAValue] = dict(inputs_by_name(function))
    outputs = zip(graphs.output_names(function), block.last_op.operands)
    for name, value in (*outputs, *(pair for op in block.ops for pair in _names_of(op))):
        known.setdefault(name, value)
    return known


def _missing(function: FuncOp, name: str, known: Collection[str]) -> NpuError:
    """The error for `name`, which says so if that is a node, or a value that only a region has."""
    problem = f"there is no value '{name}' to cut at"
    for op in function.body.block.ops:
        if Origin.of(op.location).node == name and (given := [value for value, _ in _names_of(op)]):
            return NpuError(f"{problem}; that is a node, which gives: {listed(given)}")
        if any(name in dict(_names_of(inner)) for inner in op.walk()):
            return NpuError(f"can't cut at '{name}', which exists only inside {describe_op(op)}")
    return unknown_name(problem, name, known, "the values are")


def _is_visible(value: SSAValue, reader: Operation) -> bool:
    """Whether `value`, which the function's own block defines, still exists and comes before `reader`."""
    source = graphs.producer(value)
    if source is None or source.parent is None:
        return source is None
    outer = source.parent.find_ancestor_op_in_block(reader)
    return outer is not None and source.is_before_in_block(outer)


def _restore_absorbed(op: Operation, wanted: Collection[str], known: dict[str, SSAValue]) -> None:
    """If `op` absorbed a node that gave a `wanted` value, put the nodes back, and add them to `known`."""
    noted = op.attributes[graphs.INNER_NAMES]
    items = cast("ArrayAttr[Attribute]", noted).data if isinstance(noted, ArrayAttr) else ()
    texts = [text_of(item) or "" for item in items]
    absorbed = list(zip(texts[::2], texts[1::2]))
    if not isinstance(op, ops.PackOp | ops.RankOp) or len(absorbed) != len(op.inputs):
        return
    if not any(name in wanted for _, name in absorbed):
        return
    edit, parts = Editor(op, Inference()), list[SSAValue]()
    for (node, name), source in zip(absorbed, op.operands):
        if (part := known.get(name)) is None or not _is_visible(part, op):
            if isinstance(op, ops.PackOp):
                part = edit.add(ops.UnsqueezeOp, source, edit.constant([op.axis]))
            else:
                part = edit.add(ops.ShapeOp, source)
            assert isinstance(part.owner, Operation)
            part.owner.location = Origin(node, [name]).location()
            # What a region defines is of no use to the ops outside it.
            if isinstance(op.parent_op(), FuncOp):
                known[name] = part
        parts.append(part)
    del op.attributes[graphs.INNER_NAMES]
    if isinstance(op, ops.PackOp):
        result = edit.add(ops.ConcatOp, *parts, axis=op.axis)
    else:
        result = edit.insert(ops.CastOp.of(edit.add(ops.SizeOp, parts[0]), I32)).result
    edit.replace(op, result)
