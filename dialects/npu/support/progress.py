"""Lets long work say what it is doing. Unless a command is `showing` that, nothing is kept."""

from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from time import monotonic
from typing import Protocol, TypeVar

_Item = TypeVar("_Item")


class Task:
    """Work that is under way. One that counts has a `total` of its `unit`, and one that doesn't has 0."""

    def __init__(self, label: str, total: int = 0, unit: str = "") -> None:
        self.label, self.total, self.unit = label, total, unit
        self.done = 0
        self.start = monotonic()


class Display(Protocol):
    """Shows the `tasks`, outermost first. It looks at them when it likes, so the work never waits for it."""

    tasks: list[Task]

    def hidden(self) -> AbstractContextManager[None]: ...


_display: ContextVar[Display | None] = ContextVar("display", default=None)


@contextmanager
def showing(display: Display) -> Generator[None]:
    """Keep the tasks of `display` up to date with the work in the block."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


def stage(label: str) -> AbstractContextManager[object]:
    """A context for work that `label` describes, such as "reading"."""
    display = _display.get()
    return nullcontext() if display is None else _under_way(display.tasks, Task(label))


def counted(items: Collection[_Item], unit: str, label: str = "") -> Iterable[_Item]:
    """`items`, for a loop over them to show how far it is. `unit` is their name in the plural."""
    display = _display.get()
    return items if display is None else _counting(items, display.tasks, Task(label, len(items), unit))


def hidden() -> AbstractContextManager[None]:
    """A context in which nothing is shown, for writing to a device that may be the terminal."""
    display = _display.get()
    return nullcontext() if display is None else display.hidden()


@contextmanager
def _under_way(tasks: list[Task], task: Task) -> Generator[None]:
    tasks.append(task)
    try:
        yield
    finally:
        tasks.remove(task)


def _counting(items: Iterable[_Item], tasks: list[Task], task: Task) -> Iterator[_Item]:
    with _under_way(tasks, task):
        for item in items:
            yield item
            task.done += 1
