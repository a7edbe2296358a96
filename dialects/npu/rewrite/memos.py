"""What a pattern works out about a wide op once, rather than for each of its readers."""

from collections.abc import Callable
from typing import Any, TypeVar

from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter

_T = TypeVar("_T")
_MEMOS = "_npu_memos"


def remembered(rewriter: PatternRewriter, op: Operation, topic: str, compute: Callable[[], _T]) -> _T:
    """What `compute` gives for `op`. That is kept for the sweep of `rewriter`, or until `op` is changed."""
    if _MEMOS not in vars(rewriter):
        vars(rewriter)[_MEMOS] = fresh = dict[Operation, dict[str, Any]]()

        def forget(changed: Operation) -> None:
            fresh.pop(changed, None)

        rewriter.operation_modification_handler.append(forget)
    topics: dict[str, Any] = vars(rewriter)[_MEMOS].setdefault(op, {})
    if topic not in topics:
        topics[topic] = compute()
    return topics[topic]
