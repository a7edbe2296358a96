"""Refuses calls that would expand without bound, before any is inlined."""

import math
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from ...dialects.npu.support.errors import LimitError
from ...dialects.npu.support.limits import MAX_INLINED_OPS, MAX_NESTING

_Function = TypeVar("_Function", bound=Hashable)


def check_expansion(
    called: Iterable[_Function | None], body_of: Callable[[_Function], Iterable[_Function | None]]
) -> None:
    """Raise LimitError if inlining every call would never end, or would give too many ops.

    `called`, like each body, has an entry for each op: the function that the op calls, or None.
    """
    sizes: dict[_Function, float] = {}

    def size(function: _Function | None, depth: int) -> float:
        if function is None:
            return 1
        if function not in sizes:
            sizes[function] = math.inf
            if depth < MAX_NESTING:
                sizes[function] = 1 + sum(size(inner, depth + 1) for inner in body_of(function))
        return sizes[function]

    total = sum(size(function, 0) for function in called if function is not None)
    if total == math.inf:
        raise LimitError(f"the model's functions recurse, or nest deeper than the limit of {MAX_NESTING}")
    if total > MAX_INLINED_OPS:
        raise LimitError(f"the model's functions expand past the limit of {MAX_INLINED_OPS} ops")
