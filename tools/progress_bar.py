"""One line on a terminal that shows what a long run is doing, and how far it is."""

import os
import sys
from collections.abc import Generator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from threading import Event, RLock, Thread
from time import monotonic
from typing import Any, TextIO, cast

from ..dialects.npu.support.progress import Task, showing
from ..dialects.npu.support.text import printable

DELAY_SECONDS = 2.0
_REDRAW_SECONDS = 0.2
_ERASE_TO_END = "\x1b[K"
_MARGIN = 3
"""The terminal echoes Ctrl-C as ^C, which must not wrap to a line of its own."""
_COUNTING = "{desc} {percentage:3.0f}%%|{bar}| {n_fmt}/{total_fmt} {unit} [{elapsed}%s]"
_WAITING = "{desc} [{elapsed}]"


def bar_text(tasks: Sequence[Task], columns: int, is_ascii: bool = False) -> str:
    """The labels of `tasks`, and a bar for the first count under the last label, or else the nearest."""
    # Only a run that is long enough for a bar pays for this import.
    from tqdm import tqdm

    start = max((index for index, task in enumerate(tasks) if task.label), default=0)
    shown = next((task for task in (*tasks[start:], *reversed(tasks[:start])) if task.total > 1), None)
    task = shown or tasks[start]
    # Passes differ too much in length for their count to predict a time.
    remaining = "<{remaining}" if task in tasks[start:] else ""
    return tqdm.format_meter(  # pyright: ignore[reportUnknownMemberType]
        task.done,
        task.total,
        monotonic() - task.start,
        ncols=columns,
        prefix=printable(": ".join(task.label for task in tasks if task.label) or "working"),
        ascii=is_ascii,
        unit=task.unit,
        bar_format=_COUNTING % remaining if shown else _WAITING,
    )


class _Bar:
    """Draws its tasks from a thread, so that the clock also runs during one long op."""

    def __init__(self, terminal: TextIO) -> None:
        self.tasks: list[Task] = []
        self.is_line_open = False
        """Whether the run has printed the start of a line, which the bar would overwrite."""
        self._is_over = Event()
        self._terminal = terminal
        self._is_drawn = False
        self._lock = RLock()

    def keep_drawing(self) -> None:
        wait = DELAY_SECONDS
        # A terminal that has gone away is no reason to stop the work.
        with suppress(OSError):
            while not self._is_over.wait(wait):
                self._draw(self.tasks.copy())
                wait = _REDRAW_SECONDS

    def _draw(self, tasks: Sequence[Task]) -> None:
        columns = os.get_terminal_size(self._terminal.fileno()).columns or 80
        is_ascii = not self._terminal.encoding.lower().startswith("utf")
        text = bar_text(tasks, max(columns - _MARGIN, 1), is_ascii) if tasks else ""
        with self._lock:
            self._show("" if self.is_line_open or self._is_over.is_set() else text)

    def _show(self, text: str) -> None:
        if text or self._is_drawn:
            with suppress(OSError):
                self._terminal.write(f"\r{text}{_ERASE_TO_END}")
                self._terminal.flush()
            self._is_drawn = bool(text)

    def close(self) -> None:
        with self.hidden():
            self._is_over.set()

    @contextmanager
    def hidden(self) -> Generator[None]:
        with self._lock:
            self._show("")
            yield


class _AroundBar:
    """Stands for a standard stream, and has the bar make way for what anyone's code writes to that."""

    def __init__(self, stream: Any, bar: _Bar) -> None:
        self._stream, self._bar = stream, bar
        self._is_terminal: bool = stream.isatty()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @property
    def buffer(self) -> "_AroundBar":
        return _AroundBar(self._stream.buffer, self._bar)

    def write(self, data: Any) -> int:
        with self._bar.hidden():
            written: int = self._stream.write(data)
            if self._is_terminal and len(data):
                self._bar.is_line_open = data[-1] not in ("\n", ord("\n"))
                self._stream.flush()
            elif not self._is_terminal and not self._stream.seekable():
                # Whatever reads the pipe, such as a pager, may use the terminal from now on.
                self._bar.close()
            return written


@contextmanager
def progress_bar() -> Generator[None]:
    """Show the block's progress on standard error, a terminal, once it has taken `DELAY_SECONDS`."""
    bar = _Bar(sys.stderr)
    out, err = (cast("TextIO", _AroundBar(stream, bar)) for stream in (sys.stdout, sys.stderr))
    drawer = Thread(target=bar.keep_drawing, daemon=True)
    try:
        drawer.start()
        with showing(bar), redirect_stdout(out), redirect_stderr(err):
            yield
    finally:
        bar.close()
