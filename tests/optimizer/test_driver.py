"""The pattern driver stops only when no pattern matches, and gets there in linear work."""

import pytest
from support.oracle import optimised_module
from support.random_graphs import RandomGraph

from xdsl_npu import api
from xdsl_npu.dialects.npu import AbsOp, ExpOp, Inference, NegOp, ReluOp, SigmoidOp, TanhOp
from xdsl_npu.dialects.npu.rewrite.driver import apply_patterns, sweep
from xdsl_npu.interop.onnx.features import features_of
from xdsl_npu.passes.fusion import fusions
from xdsl_npu.passes.simplify import simplifications
from xdsl_npu.passes.simplify.sharing import ShareSubexpressions

T = "tensor<4xf32>"


def function(lines, *results):
    body, types = "\n".join(f"{line} : {T}" for line in lines), ", ".join([T] * len(results))
    end = f"func.return {', '.join(results)} : {types}"
    return api.entry_function(api.parse(f"func.func @main(%v0: {T}) -> ({types}) {{\n{body}\n{end}\n}}"))


def names(graph):
    return [op.name.removeprefix("npu.") for op in graph.body.ops][:-1]


class LoneExpToTanh(api.Pattern):
    roots = (ExpOp,)

    def rewrite(self, op, edit):
        if op.result.has_one_use():
            edit.replace(op, edit.add(TanhOp, op.x))


class DropAbs(api.Pattern):
    roots = (AbsOp,)

    def rewrite(self, op, edit):
        edit.replace(op, op.parent.args[0])


def test_a_producer_is_offered_again_when_a_reader_goes():
    graph = function(["%e = npu.exp %v0", "%a = npu.neg %e", "%b = npu.abs %e"], "%a", "%b")
    assert api.apply_patterns(graph, [LoneExpToTanh(), DropAbs()])
    assert names(graph) == ["tanh", "neg"]


def test_a_pattern_may_look_any_distance():
    class SigmoidBeforeNoAbs(api.Pattern):
        roots = (SigmoidOp,)

        def rewrite(self, op, edit):
            if not any(isinstance(other, AbsOp) for other in op.parent.ops):
                edit.replace(op, edit.add(TanhOp, op.x))

    chain = [f"%v{i + 1} = npu.{'neg' if i else 'sigmoid'} %v{i}" for i in range(40)]
    graph = function([*chain, "%last = npu.abs %v40"], "%v40", "%last")
    api.apply_patterns(graph, [SigmoidBeforeNoAbs(), DropAbs()])
    assert names(graph) == ["tanh", *["neg"] * 39]


def test_rewrites_that_run_against_program_order_take_linear_work():
    class NegBeforeRelu(api.Pattern):
        roots = (NegOp,)
        offers = 0

        def rewrite(self, op, edit):
            self.offers += 1
            if isinstance(op.result.get_user_of_unique_use(), ReluOp):
                edit.replace(op, edit.add(ReluOp, op.x))

    size, pattern = 300, NegBeforeRelu()
    graph = function([*(f"%v{i + 1} = npu.neg %v{i}" for i in range(size)), f"%r = npu.relu %v{size}"], "%r")
    api.apply_patterns(graph, [pattern])
    assert names(graph) == ["relu"] * (size + 1)
    assert pattern.offers <= 3 * size


@pytest.mark.parametrize("seed", range(40))
def test_after_the_driver_a_full_sweep_changes_nothing(seed):
    module = optimised_module(RandomGraph(seed).model, seed % 2)
    graph = api.entry_function(module)
    features, facts = features_of(graph), Inference.of(graph)
    patterns = [*simplifications(features), ShareSubexpressions(), *fusions(graph, features), LoneExpToTanh()]
    apply_patterns(graph, patterns, facts)
    settled = api.to_text(module)
    assert not sweep(graph, patterns, facts)
    assert api.to_text(module) == settled
    api.verify(module)
