"""An `Editor` keeps control edges when ops of other dialects take part."""

from dataclasses import dataclass

import pytest
from xdsl.dialects import arith, test
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_npu import api
from xdsl_npu.dialects import npu

T = "tensor<4xf32>"


def function(*lines):
    body = "\n".join(("%start = npu.start_of_sequence : !npu.token", *lines, f"func.return %out : {T}"))
    module = api.parse(f"func.func @main(%x: {T}) -> {T} {{\n{body}\n}}")
    return module, api.entry_function(module)


def comes_after_the_start(op):
    """Whether a chain of operands leads from the marker to `op`."""
    owners = [value.op for value in op.operands if hasattr(value, "op")]
    return any(isinstance(owner, npu.StartOfSequenceOp) or comes_after_the_start(owner) for owner in owners)


@dataclass
class ReplaceNeg(api.Pattern):
    """neg(x) -> what `build` gives"""

    build: object
    roots = (npu.NegOp,)

    def rewrite(self, op, edit):
        edit.replace(op, self.build(edit, op.x))


def foreign_alone(edit, x):
    return edit.insert(arith.NegfOp(x)).result


def foreign_between_ours(edit, x):
    return edit.add(npu.AbsOp, edit.insert(arith.NegfOp(edit.add(npu.ExpOp, x))).result)


def foreign_without_operands(edit, x):
    return edit.add(npu.AbsOp, edit.insert(test.TestPureOp(result_types=[x.type])).results[0])


def only_foreign_without_operands(edit, x):
    return edit.insert(test.TestPureOp(result_types=[x.type])).results[0]


@pytest.mark.parametrize(
    "build", [foreign_alone, foreign_between_ours, foreign_without_operands, only_foreign_without_operands]
)
def test_inserted_ops_of_any_dialect_wait_for_the_anchors_tokens(build):
    module, main = function(f"%out = npu.neg %x after(%start) : {T}")
    api.apply_patterns(main, [ReplaceNeg(build)])
    api.verify(module)
    ops = list(main.body.block.ops)
    assert not any(isinstance(op, npu.NegOp) for op in ops)
    assert all(comes_after_the_start(op) for op in ops if op.operands)


@pytest.mark.parametrize("level", [1, 2, 3])
@pytest.mark.parametrize(
    "lines",
    [
        # The op that carries the edge goes, and a foreign op reads it.
        (f"%a = npu.identity %x after(%start) : {T}", f"%out = arith.negf %a : {T}"),
        # The edge reaches an op that folds only through a foreign op.
        (
            f"%a = npu.exp %x after(%start) : {T}",
            f"%b = arith.negf %a : {T}",
            "%sizes = npu.shape %b : tensor<1xi64>",
            f"%out = npu.constant_of_shape %sizes : {T}",
        ),
        # A foreign op reads the token itself.
        (
            f'%b = "test.pureop"(%start) : (!npu.token) -> {T}',
            "%sizes = npu.shape %b : tensor<1xi64>",
            f"%out = npu.expand %x, %sizes : {T}",
        ),
    ],
)
def test_an_edge_holds_across_a_foreign_op(lines, level):
    module, main = function(*lines)
    api.optimize(module, level)
    api.verify(module)
    assert comes_after_the_start(main.body.block.last_op)


def test_under_one_rewriter_a_pattern_sees_the_edges_that_another_changed():
    module, main = function(
        f"%a = npu.exp %x : {T}",
        f"%b = npu.tanh %a : {T}",
        f"%c = npu.sin %b : {T}",
        f"%d = npu.neg %c : {T}",
        f"%out = npu.neg %d : {T}",
    )
    start, first, *_, inner, outer, end = main.body.block.ops
    rewriter = PatternRewriter(first)
    ReplaceNeg(lambda edit, x: x).match_and_rewrite(inner, rewriter)
    first.add_tokens(start.results)
    rewriter.notify_op_modified(first)
    ReplaceNeg(lambda edit, x: main.args[0]).match_and_rewrite(outer, rewriter)
    api.verify(module)
    assert comes_after_the_start(end)
