"""What the user asks of the pass, and what the pass asks of the user."""

from collections.abc import Sequence

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ....dialects.npu.core.graphs import input_defaults, input_names
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.support.locations import source_name
from ....dialects.npu.tensors.types import shape_text, spec_of
from ..mixed.requests import node_requests, op_requests, type_names


def requested_ops(ops: Sequence[Operation], types: Sequence[str], nodes: Sequence[str]) -> set[Operation]:
    """Those of `ops` that have one of the `types` or are among the `nodes`. An unknown name is an error."""
    wide_types, wide_nodes = op_requests((), types, ops).wide, node_requests((), nodes, ops).wide
    ours = [op for op in ops if isinstance(op, NpuOp)] if types or nodes else []
    return {op for op in ours if type_names(op) & wide_types or source_name(op) in wide_nodes}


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
