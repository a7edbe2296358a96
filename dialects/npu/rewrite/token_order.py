"""Which control edges each op comes after."""

from __future__ import annotations

from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from ..core.graphs import captured_values, producer
from ..tensors.types import TokenType

_KEPT = "_npu_token_order"


class TokenOrder:
    """Finds the tokens that an op comes after, and remembers them until it is told of a change."""

    def __init__(self) -> None:
        self._known: dict[Operation, tuple[SSAValue, ...]] = {}

    @staticmethod
    def of(rewriter: PatternRewriter) -> TokenOrder:
        """The order that is kept with `rewriter`, or else a new one."""
        return vars(rewriter).get(_KEPT) or TokenOrder()

    @staticmethod
    def keep_with(rewriter: PatternRewriter) -> None:
        """Have all editors of `rewriter` share one order, which follows what any pattern changes."""
        if _KEPT not in vars(rewriter):
            vars(rewriter)[_KEPT] = order = TokenOrder()
            rewriter.operation_insertion_handler.append(order.forget)
            rewriter.operation_modification_handler.append(order.forget)
            rewriter.operation_removal_handler.append(order.forget)

    def before(self, op: Operation) -> tuple[SSAValue, ...]:
        """The tokens that `op` comes after, directly or through its data operands."""
        known, pending = self._known, [op]
        while pending:
            if (top := pending[-1]) in known and top is not op:
                pending.pop()
                continue
            read = (*top.operands, *captured_values(top))
            tokens = [value for value in read if type(value.type) is TokenType]
            sources = [s for value in read if type(value.type) is not TokenType and (s := producer(value))]
            if unvisited := [source for source in sources if source not in known]:
                pending += unvisited
            else:
                tokens += (token for source in sources for token in known[source])
                known[pending.pop()] = tuple(dict.fromkeys(tokens))
        return known[op]

    def forget(self, op: Operation) -> None:
        """Call when the operands of `op` have changed. The ops around it and after it depend on those too."""
        pending = [op]
        while pending and self._known:
            top = pending.pop()
            if self._known.pop(top, None) is not None:
                pending += (use.operation for result in top.results for use in result.uses)
            if (parent := top.parent_op()) is not None:
                pending.append(parent)

    def forget_all(self) -> None:
        """Call when a token has been replaced."""
        self._known.clear()
