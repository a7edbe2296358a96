"""What `--plot` draws. Only `drawing` and the modules that it imports need matplotlib."""

import os
from collections.abc import Sequence
from importlib import import_module

from xdsl.passes import ModulePass

from ...dialects.npu.support.errors import NpuError
from ...interop.formats import extension

PICTURED_REPORTS = {
    "precision": ("npu-mixed-precision", "npu-quantize"),
    "memory": ("npu-plan-memory",),
}
"""The reports that have a picture, each with the passes whose work it shows."""


def reports_to_draw(asked: Sequence[str], passes: Sequence[ModulePass]) -> list[str]:
    """Those of the `asked` reports that have a picture, or else the reports on what `passes` do."""
    names = {applied.name for applied in passes}
    on_passes = [kind for kind, shown in PICTURED_REPORTS.items() if names.intersection(shown)]
    return [kind for kind in dict.fromkeys(asked) if kind in PICTURED_REPORTS] or on_passes


def picture_format(path: str | os.PathLike[str]) -> str:
    """The format that `path` names. Raises NpuError if no picture could be drawn there, so call it first."""
    if (kind := extension(path)) not in ("svg", "png"):
        raise NpuError(f"a plot is written as .svg or .png, and '{os.fspath(path)}' is neither")
    try:
        import_module("matplotlib")
    except ImportError as error:
        advice = "install it with `pip install matplotlib`, or as the extra `plot`"
        raise NpuError(f"a plot needs matplotlib ({error}); {advice}") from None
    return kind
