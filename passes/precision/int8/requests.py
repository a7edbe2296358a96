"""What the user asks of the pass, and what the pass asks of the user."""

from collections.abc import Sequence

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ....dialects.npu.core.graphs import input_defaults, input_names
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.support.locations import source_name
from ....dialects.npu.tensors.types import shape_text, spec_of
from ..mixed.requests import node_requests, op_requests, type_names

_Names = tuple[Sequence[str], Sequence[str]]
"""The names that are asked to be narrow, and those to be wide."""


def requested_ops(
    ops: Sequence[Operation], types: _Names, nodes: _Names
) -> tuple[set[Operation], set[Operation]]:
    """Those of `ops` that are asked to be narrow, and to be wide. A node's name overrules its type."""
    by_type, by_node = op_requests(*types, ops), node_requests(*nodes, ops)
    narrow: set[Operation] = set()
    wide: set[Operation] = set()
    for op in ops if any((*types, *nodes)) else ():
        if not isinstance(op, NpuOp):
            continue
        name = source_name(op)
        if name in by_node.wide or (type_names(op) & by_type.wide and name not in by_node.narrow):
            wide.add(op)
        elif name in by_node.narrow or type_names(op) & by_type.narrow:
            narrow.add(op)
    return narrow, wide


def samples_needed(precision: str, function: FuncOp) -> str:
    """The message for a user who gave no samples."""
    arrays: list[str] = []
    for name, argument, default in zip(input_names(function), function.args, input_defaults(function)):
        dtype, shape = spec_of(argument.type)
        if default is None:
            arrays.append(f"'{name}' ({dtype}{'' if shape is None else ' ' + shape_text(shape)})")
    listed = ", ".join(arrays[:8]) + (f" and {len(arrays) - 8} more" if len(arrays) > 8 else "")
    return (
        f"{precision} needs samples to measure ranges on: give --calibrate a folder of .npz files, "
        f"about 32, each with real data for {listed or 'the inputs'}"
    )
