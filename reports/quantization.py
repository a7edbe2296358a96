"""`--report precision` after quantising: each layer's own error, and the SQNR of the outputs."""

import math
from collections import Counter
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ..analysis.calibration import sample_files
from ..analysis.noise import decibels_text
from ..dialects.npu.support.errors import FileError, NpuError
from ..dialects.npu.support.text import count, printable
from ..passes.precision.int8 import QuantizePass
from ..passes.precision.int8.errors import output_noise
from . import Report, table


def quantization_report(before: ModuleOp, after: ModuleOp, conversion: QuantizePass) -> Report:
    """The report on `after`, which `conversion` and the passes that follow it made from `before`."""
    layers, samples = conversion.account.layers, sample_files(conversion.calibrate)
    data: dict[str, Any] = {
        "precision": conversion.precision,
        "layers": [{**layer._asdict(), "sqnr": _for_json(layer.sqnr)} for layer in layers],
        "samples": samples,
        "sqnr": {},
        "not_measured": None,
    }
    dtypes = Counter(layer.dtype for layer in layers)
    census = ", ".join(f"{count(number, 'layer')} in {dtype}" for dtype, number in dtypes.most_common())
    lines = [f"precision: {conversion.precision}; {census or 'no layers'}"]
    rows = [
        (node, op.removeprefix("npu."), dtype, "-" if sqnr is None else decibels_text(sqnr), why or "")
        for node, op, dtype, sqnr, why in layers
    ]
    if rows:
        lines.append(table(("node", "op", "type", "own SQNR", "why wider"), rows))
    try:
        for name, noise in output_noise(before, after, samples).items():
            data["sqnr"][name] = _for_json(noise.decibels)
            measured_on = count(len(samples), "sample")
            lines.append(f"SQNR of '{printable(name)}' on {measured_on}: {decibels_text(noise.decibels)}")
    except FileError:
        raise
    except NpuError as error:
        data["not_measured"] = str(error)
        lines.append(f"not measured: {printable(str(error))}")
    return Report("\n".join(lines), data)


def _for_json(decibels: float | None) -> float | str | None:
    """Strict JSON has no infinities, so those go by their words."""
    return decibels if decibels is None or math.isfinite(decibels) else decibels_text(decibels)
