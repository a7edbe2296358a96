"""The files that a command writes about its work: reports as JSON, and a plot."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ..dialects.npu.support.progress import stage
from ..interop.files import writing
from .command import say

if TYPE_CHECKING:
    from ..reports import Report
    from ..reports.plots.panels import Panel


class SideFiles:
    """Gathers each module's reports and panels. With `splits`, the JSON is a list with an entry for each."""

    def __init__(self, report_json: str | None, plot: str | None, splits: bool = False) -> None:
        self.paths = [Path(path) for path in (report_json, plot) if path]
        self._report_json, self._plot, self._splits = report_json, plot, splits
        self._data: list[dict[str, object]] = []
        self._panels: list[Panel] = []
        self._picture_format = ""

    def check(self) -> None:
        """Raise NpuError now, before the work takes its time, if the plot can't be drawn."""
        if self._plot is not None:
            from ..reports.plots import picture_format

            self._picture_format = picture_format(self._plot)

    def add(self, reports: Mapping[str, "Report"], panels: Sequence["Panel"]) -> None:
        """Keep what was found about one module."""
        self._data.append({kind: report.data for kind, report in reports.items()})
        self._panels += panels

    def write(self) -> None:
        """Write the files now."""
        with self.writing():
            pass

    @contextmanager
    def writing(self) -> Generator[None]:
        """Write the files. They take their names only if the block, too, ends well."""
        with ExitStack() as files:
            for path, contents in self._contents():
                file, _ = files.enter_context(writing(Path(path)))
                file.write(contents)
                file.flush()
            yield

    def _contents(self) -> Generator[tuple[str, bytes]]:
        if self._report_json:
            import json

            data = self._data if self._splits else self._data[0] if self._data else {}
            yield self._report_json, json.dumps(data, indent=2, ensure_ascii=False).encode() + b"\n"
        if self._plot and not self._panels:
            say("note: --plot drew nothing, as no module came through the passes")
        elif self._plot:
            with stage("drawing"):
                from ..reports.plots.drawing import draw

                picture = draw(self._panels, self._picture_format)
            for note in picture.notes:
                say(f"note: {note}")
            yield self._plot, picture.data
