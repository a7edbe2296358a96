"""The panels on two models that ran side by side: the error of each value, and its range."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ...analysis.calibration import sample_files
from ...analysis.ranges import FORMATS, Format
from ...dialects.npu.core.graphs import entry_function
from ...dialects.npu.support.errors import FileError, NpuError
from ...dialects.npu.support.text import count
from ..diff.comparison import JUMP, Comparison, Row, compare
from ..precision import named_samples
from .panels import BLUE, GREY, ORANGE, RED, EmptyPanel, Layer, LayerPanel, Limit, Mark, Panel, Series

_ERRORS, _RANGES = "Error by layer", "Value ranges"
_EXACT, _NOT_FINITE, _RESHAPED, _ZERO = "exact", "NaN\nor inf", "other\nshape", "all 0"
_F16_AXIS = 1e-10, 1e8
"""A mask's -3e38 would squeeze all that matters in f16 into a corner, so the axis ends here."""
_BELOW, _ABOVE = "under\n1e-10", "over\n1e8"
_NARROW = {narrow.dtype.name: narrow for narrow in FORMATS.values()}
_WIDE = ("f32", "f64")


@dataclass
class _Value:
    """The worst that the runs showed of one value. Ranges are those of the reference."""

    name: str
    dtype: str
    """The type in the second model."""
    error: float = 0.0
    peak: float = 0.0
    smallest: float = math.inf
    jumps: bool = False
    is_reshaped: bool = False
    is_finite: bool = True
    differs_in_finiteness: bool = False

    def include(self, row: Row) -> None:
        self.peak = max(self.peak, row.first.peak)
        self.smallest = min(self.smallest, row.first.smallest or math.inf)
        self.is_finite &= not (row.first.nan or row.first.inf)
        self.jumps |= row.jumps
        self.is_reshaped |= row.gap is None
        if row.gap is not None:
            self.error = max(self.error, row.gap.error)
            self.differs_in_finiteness |= bool(row.gap.nonfinite_mismatches)


def _worst_of(runs: Iterable[Comparison]) -> tuple[list[_Value], str]:
    """The values of all the `runs`, and words on those that are missing."""
    values: dict[str, _Value] = {}
    missing: set[str] = set()
    for run in runs:
        missing.update(run.not_compared)
        for row in run.values:
            values.setdefault(row.name, _Value(row.name, row.second.dtype)).include(row)
    return list(values.values()), f"; {count(len(missing), 'value')} could not be computed" if missing else ""


def diff_panels(found: Comparison, is_seeded: bool) -> list[Panel]:
    """The errors that `compare` found, and the ranges if the second model has 16-bit floats."""
    values, missing = _worst_of([found])
    formats, source = _formats_in(values), f"on {'seeded' if is_seeded else 'the given'} inputs{missing}"
    return [_error_panel(values, source), *([_range_panel(values, formats, source)] if formats else [])]


def narrowing_panels(
    before: ModuleOp, after: ModuleOp, precision: str | None, samples: Sequence[str]
) -> list[Panel]:
    """The ranges in `before`, and the errors in `after` if that is its conversion to `precision`."""
    samples = sample_files(samples)
    try:
        first, second = entry_function(before), entry_function(after)
        values, missing = _worst_of(compare(first, second, x) for _, x in named_samples(first, samples))
    except FileError:
        raise
    except NpuError as error:
        return [EmptyPanel(_RANGES, f"not measured: {error}")]
    source = f"on {count(len(samples), 'sample') if samples else 'seeded inputs'}{missing}"
    if precision is None:
        return [_range_panel(values, _formats_in(values) or [FORMATS["fp16"]], source)]
    return [_error_panel(values, source), _range_panel(values, [FORMATS[precision]], source)]


def _formats_in(values: Sequence[_Value]) -> list[Format]:
    return [narrow for name, narrow in _NARROW.items() if any(value.dtype == name for value in values)]


def _error_marks(value: _Value) -> Iterator[Mark]:
    series = Series("the error of one value", BLUE)
    if value.jumps:
        series = Series(f"jump: over {JUMP} times the error that came in", RED, "D")
    if value.is_reshaped:
        yield Mark(_RESHAPED, Series("the shapes differ", ORANGE, "s"))
    if value.differs_in_finiteness:
        yield Mark(_NOT_FINITE, Series("a NaN or an infinity came or went", RED, "X"))
    if value.error:
        yield Mark(value.error, series)
    elif not (value.is_reshaped or value.differs_in_finiteness):
        yield Mark(_EXACT, Series("no difference", GREY))


def _error_panel(values: Sequence[_Value], source: str) -> Panel:
    if not values:
        return EmptyPanel(_ERRORS, f"no value was compared {source}")
    jumps = [row for row, value in enumerate(values) if value.jumps]
    worst = max(range(len(values)), key=lambda row: values[row].error)
    findings = [f"{count(len(values), 'named value')} {source}"]
    if values[worst].error:
        findings += [f"The largest finite error is {values[worst].error:.1e}"]
    if broken := sum(value.differs_in_finiteness for value in values):
        findings += [f"NaN or inf differs in {broken}"]
    if not (jumps or broken or values[worst].error):
        findings += ["None differs"]
    return LayerPanel(
        _ERRORS,
        ". ".join(findings),
        "largest difference, as a share of the value's peak (log scale; left is better)",
        [Layer(value.name, list(_error_marks(value))) for value in values],
        notable=jumps[:1] or ([worst] if values[worst].error else []),
        why_notable="the first jump" if jumps else "the largest error",
        left=[_EXACT],
    )


def _overflows(value: _Value) -> bool:
    return value.dtype in _NARROW and value.peak > _NARROW[value.dtype].largest


def _range_marks(value: _Value, axis: tuple[float, float]) -> Iterator[Mark]:
    series = Series(f"held in {value.dtype}", *((BLUE, "o") if value.dtype in _NARROW else (ORANGE, "s")))
    if _overflows(value):
        series = Series(f"held in {value.dtype}, and too large for it", RED, "X")
    if not value.is_finite:
        yield Mark(_NOT_FINITE, series)
    low = _BELOW if value.smallest < axis[0] else value.smallest
    if value.peak > axis[1]:
        yield Mark(_ABOVE, series, low if value.smallest <= axis[1] else None)
    elif value.peak >= axis[0]:
        yield Mark(value.peak, series, low)
    elif value.peak or value.is_finite:
        yield Mark(_BELOW if value.peak else _ZERO, series)


def _range_panel(values: Sequence[_Value], formats: Sequence[Format], source: str) -> Panel:
    names = " and ".join(narrow.dtype.name for narrow in formats)
    title = f"{_RANGES} against the limits of {names}"
    if not (floats := [value for value in values if value.dtype in (*_NARROW, *_WIDE)]):
        return EmptyPanel(title, f"no named value is a float {source}")
    axis = _F16_AXIS if formats == [FORMATS["fp16"]] else (math.ulp(0), math.inf)
    limits: list[Limit] = []
    for dtype, greatest, smallest, _ in formats:
        limits += [Limit(greatest, f"{dtype} overflows above {greatest:.5g}", RED, "right")]
        limits += [Limit(smallest, f"{dtype} loses digits below {smallest:.1e}", GREY, "left")]
    too_large = sum(value.peak > min(narrow.largest for narrow in formats) for value in floats)
    overflowing = [row for row, value in enumerate(floats) if _overflows(value)]
    verdict = f"{too_large}. Held in it all the same: {len(overflowing) or 'none'}" if too_large else "none"
    largest = max(range(len(floats)), key=lambda row: floats[row].peak)
    return LayerPanel(
        title,
        f"{count(len(floats), 'named float')} {source}. Too large for {names}: {verdict}",
        "magnitudes in the original, from the least but 0 to the greatest (log scale)",
        [Layer(value.name, list(_range_marks(value, axis))) for value in floats],
        notable=overflowing[:1] or [largest],
        why_notable="the first overflow" if overflowing else "the largest value",
        left=[_ZERO, _BELOW],
        limits=limits,
    )
