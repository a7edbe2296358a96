"""Unique names for the values or the nodes of an exported model."""

from collections.abc import Generator
from contextlib import contextmanager


class Names:
    """The names in use. A subgraph can't reuse one of the graphs around it, but siblings can share one."""

    def __init__(self) -> None:
        self._visible: dict[str, None] = {}
        self._ever: set[str] = set()
        self._reused: set[str] = set()
        self._suffixes: dict[str, int] = {}

    def take(self, name: str) -> bool:
        """Claim exactly `name`, and return whether it was free."""
        if not name or name in self._visible:
            return False
        self._visible[name] = None
        (self._reused if name in self._ever else self._ever).add(name)
        return True

    def is_reused(self, name: str) -> bool:
        """Whether more than one graph has claimed `name` so far."""
        return name in self._reused

    def reserve(self, name: str) -> None:
        """Stop `unique` from giving out `name`, so that a subgraph can take it later."""
        self._ever.add(name)

    def unique(self, wanted: str) -> str:
        """A name, like the wanted one, that nothing has had in any scope."""
        name = wanted
        while name in self._ever:
            self._suffixes[wanted] = number = self._suffixes.get(wanted, 0) + 1
            name = f"{wanted}_{number}"
        self.take(name)
        return name

    @contextmanager
    def scope(self, kept: list[str]) -> Generator[None]:
        """Free the names that a subgraph claims when it ends, except for those in `kept`."""
        size = len(self._visible)
        yield
        while len(self._visible) > size:
            self._visible.popitem()
        self._visible.update(dict.fromkeys(kept))
