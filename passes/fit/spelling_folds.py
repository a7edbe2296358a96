"""Folds the ops of a spelling that read only constants, and those that a target refuses."""

from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue

from ...dialects.npu.canonical.known import FoldKnownElements
from ...dialects.npu.inference import Inference
from ...dialects.npu.ops.constant import constant_data
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.pattern import Pattern
from ...dialects.npu.support.limits import MAX_REFUSED_FOLD_BYTES
from ..fold.budget import Budget
from ..fold.constants import FoldConstants

_SMALL_GROWTH = 32 * 1024


class _EachFold(Budget):
    """Lets each fold give `allowed` bytes more than it reads, whatever other folds have added."""

    def __init__(self, anchor: Operation, allowed: int) -> None:
        super().__init__(anchor, 0)
        self._allowed = allowed

    def growth(self, op: Operation, read: Sequence[SSAValue], added: int, facts: Inference) -> int | None:
        held = sum(data.nbytes for data in map(constant_data, read) if data is not None)
        return 0 if added <= held + self._allowed else None


def fold_refused(op: Operation, edit: Editor) -> bool:
    """Replace `op` with constants, even large ones, if its results can be known. Returns whether it did."""
    _offer(op, FoldKnownElements(), edit)
    _offer(op, FoldConstants(_EachFold(op, MAX_REFUSED_FOLD_BYTES)), edit)
    return op.parent is None


def fold_new_ops(new_ops: Sequence[Operation], edit: Editor) -> None:
    """Fold those of `new_ops`, which are in program order, whose results are known and add few bytes."""
    for op in reversed(new_ops):
        _offer(op, FoldKnownElements(), edit)
    for op in new_ops:
        _offer(op, FoldConstants(_EachFold(op, _SMALL_GROWTH)), edit)


def _offer(op: Operation, pattern: Pattern, edit: Editor) -> None:
    if op.parent is not None and isinstance(op, pattern.roots):
        edit.move_to(op)
        pattern.rewrite(op, edit)
