"""The base of every rewrite."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from ..core.op import NpuOp, is_unreachable
from ..inference import Inference
from .editor import Editor
from .token_order import TokenOrder


class Pattern(RewritePattern, ABC):
    """A rewrite of the op classes in `roots`, written against an `Editor`. It is an xDSL pattern too.

    Head the docstring with the rewrite's equation:

        class DoubleNegation(Pattern):
            '''neg(neg(x)) -> x'''

            roots = (NegOp,)

            def rewrite(self, op: NegOp, edit: Editor) -> None:
                if isinstance(inner := op.x.owner, NegOp):
                    edit.replace(op, inner.x)
    """

    roots: ClassVar[tuple[type[Operation], ...]] = (NpuOp,)
    producers: ClassVar[tuple[type[Operation], ...]] = ()
    """If given, the pattern is only tried where one of these ops gives an operand, which saves time."""
    sees_every_op: ClassVar[bool] = False
    """The pattern remembers what it has seen, so it is only offered whole sweeps, in program order.

    A pattern that overrides `start_sweep` is taken to be such a one.
    """

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        cls.sees_every_op |= "start_sweep" in vars(cls)

    @abstractmethod
    def rewrite(self, op: Any, edit: Editor, /) -> object:
        """Rewrite `op`, an instance of one of `roots`, or leave it. The return value is ignored."""

    def start_sweep(self) -> None:
        """Called before each sweep, for a pattern to forget the ops of the last one."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        """Run under xDSL's own walker, where an operand is known by its type alone, or as a constant."""
        if isinstance(op, self.roots) and not is_unreachable(op):
            TokenOrder.keep_with(rewriter)
            self.rewrite(op, Editor(op, Inference(), rewriter))
