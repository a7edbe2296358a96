"""Finds the messages of one kind anywhere in a protobuf message."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

_T = TypeVar("_T")


def nested(kind: type[_T], messages: Iterable[Any]) -> Iterator[_T]:
    """Each message of `kind` among `messages` and inside them, at any depth."""
    for message in messages:
        fields: list[tuple[Any, Any]] = message.ListFields()
        if isinstance(message, kind):
            yield message
        for field, value in fields:
            if field.message_type is not None:
                yield from nested(kind, [value] if hasattr(value, "ListFields") else value)
