"""Whole graphs, with and without optimising first."""

from functools import partial

import numpy as np
import pytest
from support import models
from support.lowering import SIZES, Case, compiled_together, f32, graph, i64, in_onnxruntime, node, weights
from support.oracle import optimised_module
from support.random_graphs import RandomGraph

from xdsl_npu.api import load as load_onnx

NO_LOWERING = {"Compress", "If", "Loop", "NonZero", "TopK"}


class Fed:
    def __init__(self, *arrays):
        self.arrays = arrays

    def sample(self, sizes, random):
        return self.arrays[SIZES.index(sizes)]


def random_cases(seeds):
    for seed in seeds:
        grown = RandomGraph(seed)
        if NO_LOWERING.isdisjoint(each.op_type for each in grown.model.graph.node):
            first, second = grown.feeds[:2]
            yield Case(
                f"seed {seed} at -O{seed % 4}",
                tuple(map(Fed, first.values(), second.values())),
                partial(optimised_module, grown.model, seed % 4),
                partial(run_model, grown.model, list(first)),
            )


def run_model(model, names, *arrays):
    return in_onnxruntime(model.SerializeToString(), dict(zip(names, arrays)))


@pytest.mark.iree
def test_random_graphs():
    cases = list(random_cases(range(24)))
    assert len(cases) > 8
    test = compiled_together(cases)
    for index in range(len(cases)):
        test(index)


# The size `z` is 0 in one run.
test_empty_tensors = compiled_together(
    [
        node("Concat", f32("a", "z", 4), f32("a", "b", 4), axis=1),
        node("Add", f32("z", 1), f32("b")),
        node("MatMul", f32("a", "z"), f32("z", "b")).by_numpy(np.matmul),
        node("ReduceSum", f32("a", "z"), [1]),
        node("ReduceMax", f32("z", "a"), [0]),
        node("Softmax", f32("a", "z")),
        node("Gather", weights(5, 3), i64("z")),
        node("Pad", f32("z", "a"), [1, 0, 1, 0]),
        node("Reshape", f32("z", 6), [-1, 2, 3]),
        node("Transpose", f32(0, "a")),
        graph("last row", "out = Slice(x, last, end)", x=f32("z", "a"), last=[-1], end=[2**63 - 1]),
    ]
)


@pytest.mark.iree
@pytest.mark.model
@pytest.mark.parametrize("level", [0, 3])
def test_minilm(level):
    from support.iree_cpu import Compiled, lowered_text

    text = lowered_text(load_onnx(models.minilm()), level)
    assert "npu." not in text
    compiled = Compiled(text)
    for batch, sequence in ((2, 9), (3, 21)):
        inputs = models.minilm_inputs(batch, sequence)
        (got,), (wanted,) = compiled.run("main", inputs.values()), in_onnxruntime(models.minilm(), inputs)
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-4, strict=True)
