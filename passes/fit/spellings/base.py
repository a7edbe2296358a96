"""What a spelling is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, TypeAlias

from xdsl.ir import Operation, SSAValue

from ....dialects.npu.ops.terms import Term
from ....dialects.npu.rewrite.editor import Editor
from ....dialects.npu.rewrite.expansion import GraphBuilder

Spelled: TypeAlias = SSAValue | Term | Sequence[SSAValue | Term | None] | None
"""A value for each result of an op, with None for one that nothing reads. Surplus values are dropped."""


class Declined(Exception):
    """A spelling can't be used for this op. The message says why, and what the user can do about that."""


def term(value: SSAValue, edit: Editor) -> Term:
    """`value` as a term, whose operators insert ops through `edit`. The value of a term is its `held`."""
    if (dtype := edit.facts[value].dtype).kind == "foreign":
        raise Declined(f"other ops can't compute with its operand of the type {dtype}")
    return GraphBuilder(edit, ()).term(value)


def terms(edit: Editor, *values: SSAValue) -> list[Term]:
    """A term for each of `values`."""
    return [term(value, edit) for value in values]


class Spelling(ABC):
    """Another way to write the op classes in `roots`, with other ops.

    Head the docstring with the equation:

        class SubAsAdd(Spelling):
            '''sub(a, b) -> a + neg(b)'''

            roots = (SubOp,)
            is_exact = True

            def spell(self, op: SubOp, edit: Editor) -> Spelled:
                return term(op.a, edit) + -term(op.b, edit)
    """

    roots: ClassVar[tuple[type[Operation], ...]]
    is_exact: ClassVar[bool] = False
    """Whether the new ops give the same bits as the op, but for the sign of a zero."""

    @abstractmethod
    def spell(self, op: Any, edit: Editor, /) -> Spelled:
        """The values that stand for the results of `op`, or None if the spelling is not for such an op.

        Raises Declined where the user should hear why not. A spelling only inserts ops through `edit`, and
        changes none that exists: the caller replaces `op`, or erases what was inserted.
        """
