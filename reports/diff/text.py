"""A comparison as a table and as JSON."""

from collections.abc import Iterator
from typing import Any

from ...dialects.npu.support.text import count, printable
from ...dialects.npu.tensors.types import shape_text
from .. import Report, table
from .comparison import Comparison, Row
from .measures import Gap

_HEADER = ("value", "op", "type", "error", "SQNR dB", "NaN", "inf", "")


def diff_report(found: Comparison) -> Report:
    """A row for each value, and then what the rows add up to."""
    jump = next((row for row in found.values if row.jumps), None)
    different = next((row for row in found.values if row.differs), None)
    rows = [(*_cells(row), "; ".join(_remarks(row, row is jump))) for row in found.values]
    summary = map(printable, _summary(found, jump, different))
    data = {
        "first_jump": jump and jump.name,
        "first_difference": different and different.name,
        "values": list(map(_data, found.values)),
        "changed_constants": [_data(row) for row in found.constants if row.differs],
        "not_compared": found.not_compared,
        "failures": [
            {"model": "ab"[side], "message": error.problem} for error, side in found.failures.items()
        ],
    }
    return Report("\n".join((table(_HEADER, rows), "", *summary)), data)


def _data(row: Row) -> dict[str, Any]:
    return {
        "name": row.name,
        "op": row.op,
        "node": row.node,
        **(row.gap._asdict() if row.gap else dict.fromkeys(Gap._fields)),
        "jump": row.jumps,
        "changed_constants": list(row.changed_constants),
        "a": row.first._asdict(),
        "b": row.second._asdict(),
    }


def _cells(row: Row) -> tuple[str, ...]:
    a, b, gap = row.first, row.second, row.gap
    dtypes = a.dtype if a.dtype == b.dtype else f"{a.dtype}/{b.dtype}"
    error = "-" if gap is None else f"{gap.error:.1e}" if gap.error else "0"
    sqnr = "-" if gap is None or gap.sqnr_db is None else f"{gap.sqnr_db:.1f}"
    return row.name, row.op, dtypes, error, sqnr, f"{a.nan}/{b.nan}", f"{a.inf}/{b.inf}"


def _remarks(row: Row, is_first_jump: bool) -> Iterator[str]:
    if row.jumps:
        yield "<-- first jump" if is_first_jump else "<-- jump"
    if row.gap is None:
        yield _verdict(row)
    elif row.gap.masked and (row.differs or row.first.peak != row.second.peak):
        yield f"{count(row.gap.masked, 'masked element')} left out"
    yield from (f"reads '{name}', which differs" for name in row.changed_constants)


def _verdict(row: Row) -> str:
    if row.gap is None:
        return f"shapes differ: {shape_text(row.first.shape)} and {shape_text(row.second.shape)}"
    if mismatches := row.gap.nonfinite_mismatches:
        return f"NaN or inf differs in {count(mismatches, 'element')}"
    return f"{row.gap.error:.1e} of the peak"


def _described(row: Row) -> str:
    node = f", node '{row.node}'" if row.node else ""
    return f"'{row.name}' ({row.op}{node}): {_verdict(row)}"


def _summary(found: Comparison, jump: Row | None, different: Row | None) -> Iterator[str]:
    values = found.values
    counts = f"{count(len(values), 'value')} compared, of which {sum(row.differs for row in values)} differ"
    if found.constants:
        changed = sum(row.differs for row in found.constants)
        counts += f"; {count(len(found.constants), 'constant')}, of which {changed} differ"
    yield counts
    if left := found.not_compared:
        yield f"{count(len(left), 'value')} could not be computed, from '{left[0]}' on"
    if different is not None and different is not jump:
        yield f"first difference: {_described(different)}"
    if reshaped := [row for row in values if row.gap is None]:
        yield f"shapes differ in {count(len(reshaped), 'value')}, from '{reshaped[0].name}' on"
    if jump is not None:
        yield f"first jump: {_described(jump)}"
    elif any(row.gap and row.differs for row in values):
        worst = max(values, key=lambda row: row.gap.severity if row.gap else 0)
        yield f"no jump; the largest error is in {_described(worst)}"
