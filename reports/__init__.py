"""What `--report` prints: one module per kind."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..dialects.npu.support.text import printable as printable


class Report(NamedTuple):
    text: str
    data: dict[str, Any]
    """The same facts for scripts. It converts to strict JSON."""


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Aligned columns, with integers to the right."""
    cells = [
        list(header),
        *([f"{c:,}" if isinstance(c, int) else printable(str(c)) for c in row] for row in rows),
    ]
    widths = [max(len(row[column]) for row in cells) for column in range(len(header))]
    numeric = [all(isinstance(row[column], int) for row in rows) for column in range(len(header))]
    return "\n".join(
        "  ".join(c.rjust(w) if right else c.ljust(w) for c, w, right in zip(row, widths, numeric)).rstrip()
        for row in cells
    )
