"""Counts the work that a function does, since times are noisy."""

import sys
from typing import NamedTuple

from xdsl_npu.dialects.npu.dims import expr, functions, proofs

_LONG = 32
_CONTAINERS = (tuple, list, set, frozenset, dict)


class Work(NamedTuple):
    calls: int
    """Of Python functions and of built-in ones."""
    copied: int
    """Elements of the long containers that functions build and return. A copy is one call, however long."""


def work_of(function):
    # What an earlier test left in these would be free.
    for module in (expr, functions, proofs):
        for member in vars(module).values():
            if hasattr(member, "cache_clear"):
                member.cache_clear()
    calls = copied = 0
    seen = {}

    def count(frame, event, result):
        nonlocal calls, copied
        if event == "return":
            if type(result) in _CONTAINERS and len(result) > _LONG and id(result) not in seen:
                seen[id(result)] = result
                copied += len(result)
        elif event != "c_return":
            calls += 1

    sys.setprofile(count)
    try:
        function()
    finally:
        sys.setprofile(None)
    return Work(calls, copied)


def assert_linear(job_of, small=40, times=4):
    """`job_of(size)` gives a function, whose work must grow with the size and no faster."""
    job_of(small // 4)()  # Imports, and whatever else is done only once.
    less, more = work_of(job_of(small)), work_of(job_of(small * times))
    assert more.calls <= 1.1 * times * less.calls, (less, more)
    # A list of one op in a few is long only in the larger graph.
    assert more.copied <= 1.5 * times * max(less.copied, 10 * small), (less, more)
