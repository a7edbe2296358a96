"""What `--report` prints: one module per kind."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from xdsl.ir import Operation

from ..dialects.npu.core.graphs import graphs_in, ops_in
from ..dialects.npu.ops import KernelOp
from ..dialects.npu.support.text import printable


class Report(NamedTuple):
    """One report, as text for people and as data."""

    text: str
    data: dict[str, Any]
    """The same facts for scripts. It converts to strict JSON."""


def all_ops(module: Operation) -> Iterator[Operation]:
    """The ops of every graph in `module`, with the nodes of each kernel after it."""
    for graph in graphs_in(module):
        for op in ops_in(graph):
            yield op
            yield from op.nodes if isinstance(op, KernelOp) else ()


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """The text of a table in aligned columns, with integers to the right."""
    texts = ([f"{cell:,}" if isinstance(cell, int) else printable(str(cell)) for cell in row] for row in rows)
    cells = [list(header), *texts]
    widths = [max(len(row[column]) for row in cells) for column in range(len(header))]
    numeric = [all(isinstance(row[column], int) for row in rows) for column in range(len(header))]
    return "\n".join(
        "  ".join(c.rjust(w) if right else c.ljust(w) for c, w, right in zip(row, widths, numeric)).rstrip()
        for row in cells
    )
