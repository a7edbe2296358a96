"""Counts the work that a function does, since times are noisy."""

import sys
from typing import NamedTuple

from xdsl.ir import OpOperands

from xdsl_npu.dialects.npu.dims import expr, functions, proofs

_LONG = 32
_CONTAINERS = (tuple, list, set, frozenset, dict)
_SET_OPERAND = OpOperands.__setitem__.__code__
"""It copies all the operands to change one."""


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
            if event == "call" and frame.f_code is _SET_OPERAND:
                width = len(frame.f_locals["self"])
                copied += width if width > _LONG else 0

    sys.setprofile(count)
    try:
        function()
    finally:
        sys.setprofile(None)
    return Work(calls, copied)


def assert_linear(job_of, small=40, times=4):
    """`job_of(size)` gives a function, whose work must grow with the size and no faster."""
    tiny = small // 4
    job_of(tiny)()  # Imports, and whatever else is done only once.
    fixed, less, more = (work_of(job_of(size)) for size in (tiny, small, small * times))
    # What doesn't depend on the size, such as reading a device's file, would hide growth.
    growth = (small * times - tiny) / (small - tiny)
    assert more.calls - fixed.calls <= 1.1 * growth * (less.calls - fixed.calls), (fixed, less, more)
    # A list of one op in a few is long only in the larger graph.
    allowed = 1.5 * growth * max(less.copied - fixed.copied, 10 * small)
    assert more.copied - fixed.copied <= allowed, (fixed, less, more)
