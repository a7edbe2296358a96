"""Opens kernels, for whatever needs one flat graph."""

from collections.abc import Callable

from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ..core.graphs import ops_in, producer
from ..core.op import NpuOp
from ..ops import IdentityOp, KernelOp
from .retyping import BatchRewriter, move_uses


def inline_kernels(graph: Operation) -> None:
    """Replace each kernel in `graph` with its body. The ops keep their names."""
    while kernels := [op for op in ops_in(graph) if isinstance(op, KernelOp)]:
        with BatchRewriter(kernels[0]) as rewriter:
            for kernel in kernels:
                inline_kernel(kernel, rewriter)


def open_kernels(graph: Operation, must_change: Callable[[Operation], object]) -> None:
    """Replace a kernel in `graph` with its body if one of its ops `must_change`, which it can't in there."""
    if kernels := [op for op in ops_in(graph) if isinstance(op, KernelOp)]:
        with BatchRewriter(kernels[0]) as rewriter:
            for kernel in kernels:
                if any(map(must_change, ops_in(kernel))):
                    inline_kernel(kernel, rewriter)


def inline_kernel(kernel: KernelOp, rewriter: BatchRewriter) -> None:
    """kernel(x) { body } after t -> body(x), whose first ops come after t"""
    body, end = kernel.body, kernel.body.last_op
    assert end is not None

    def typed(value: SSAValue, expected: Attribute, tokens: tuple[SSAValue, ...] = ()) -> SSAValue:
        """`value`, through an identity if its readers expect another type or must wait for `tokens`."""
        if value.type == expected and not tokens:
            return value
        bridge = IdentityOp.assemble([value], {}, [expected], tokens)
        Rewriter.insert_op(bridge, before)
        return bridge.result

    before = InsertPoint.before(kernel)
    for op in body.ops if kernel.tokens else ():
        if isinstance(op, NpuOp) and op is not end and not any(map(producer, op.operands)):
            op.add_tokens(kernel.tokens)
    # A result that only passes an operand on has no op to carry the control edges.
    edges = [() if producer(value) else kernel.tokens for value in end.operands]
    arguments = [typed(value, argument.type) for value, argument in zip(kernel.values, body.args)]
    Rewriter.inline_block(body, before, arguments)
    results = list(map(typed, end.operands, kernel.result_types, edges))
    Rewriter.erase_op(end)
    move_uses(kernel.results, results, rewriter)
    Rewriter.replace_op(kernel, [], results)
