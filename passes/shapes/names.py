"""The error for a name that a model doesn't have."""

from collections.abc import Iterable, Sequence

from ...dialects.npu.support.errors import NpuError

_MAX_LISTED = 300
"""The characters of a list in a message."""


def listed(names: Sequence[str]) -> str:
    """The first of `names` that fit in a few lines, and how many more there are."""
    shown: list[str] = []
    length = 0
    for name in names:
        length += len(name) + 2
        if shown and length > _MAX_LISTED:
            break
        shown.append(f"'{name}'" if "," in name or " " in name else name)
    rest = len(names) - len(shown)
    return ", ".join(shown) + (f" and {rest} more" if rest else "") if names else "none"


def unknown_name(problem: str, name: str, known: Iterable[str], heading: str) -> NpuError:
    """The error that states `problem`, lists the `known` names after `heading`, and gives the closest."""
    from difflib import get_close_matches

    names = list(known)
    by_lowercase = {other.lower(): other for other in reversed(names)}
    closest = get_close_matches(name.lower(), by_lowercase, 1)
    closest = closest or sorted((other for other in by_lowercase if name.lower() in other), key=len)
    advice = f"\nthe closest is '{by_lowercase[closest[0]]}'" if closest else ""
    return NpuError(f"{problem}; {heading}: {listed(names)}{advice}")
