"""Random graphs at dynamic sizes, 0 and 1 included, against onnxruntime on the original."""

import os

import numpy as np
import pytest
from support.oracle import op_types, optimised, optimised_module, session
from support.random_checks import assert_shapes_hold, runs_of
from support.random_graphs import RandomGraph
from xdsl.context import Context

from xdsl_npu import api
from xdsl_npu.dialects.npu.core.graphs import captured_values
from xdsl_npu.interop.mlir import print_mlir
from xdsl_npu.interop.onnx.exporter import to_proto
from xdsl_npu.interop.onnx.importer import from_proto
from xdsl_npu.passes.pipelines import pipeline_passes
from xdsl_npu.passes.shapes.infer import InferShapesPass

SEEDS = range(*map(int, os.environ.get("NPU_RANDOM_SEEDS", "0:90").split(":")))


def assert_same(model, feed, values, tolerance):
    for output, got in zip(model.get_outputs(), model.run(None, feed), strict=True):
        want = values[output.name]
        assert (got.shape, got.dtype) == (want.shape, want.dtype), output.name
        np.testing.assert_allclose(got, want, tolerance, tolerance, err_msg=output.name)


@pytest.mark.parametrize("seed", SEEDS)
def test_each_level_keeps_results_and_tells_true_shapes(seed):
    graph = RandomGraph(seed)
    runs = list(runs_of(graph))
    assert runs
    module = from_proto(graph.model)
    InferShapesPass().apply(Context(), module)
    assert_shapes_hold(to_proto(module), runs)
    for level in range(4):
        runner = session(optimised(graph.model, level))
        for _, feed, values in runs:
            assert_same(runner, feed, values, 1e-4 if level == 3 else 1e-6)


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_fixed_sizes_keep_results(seed):
    graph = RandomGraph(seed)
    sizes, feed, values = list(runs_of(graph))[-1 if seed % 2 else 0]
    named = {dim.dim_param for given in graph.model.graph.input for dim in given.type.tensor_type.shape.dim}
    model = optimised(graph.model, 2, dims={name: size for name, size in sizes.items() if name in named})
    assert_same(session(model), feed, values, 1e-6)
    if {"NonZero", "Loop"}.isdisjoint(op_types(graph.model)):
        assert {"Shape", "Size", "If"}.isdisjoint(op_types(model))


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_no_pass_changes_anything_when_run_twice(seed):
    module = optimised_module(RandomGraph(seed).model, 0, profile=seed % 4 == 0)
    for step in pipeline_passes(3):
        step.apply(Context(), module)
        once = print_mlir(module)
        step.apply(Context(), module)
        assert print_mlir(module) == once, step.name


@pytest.mark.parametrize("seed", SEEDS[1::3])
def test_results_stay_after_the_marker_through_rewrites_and_text(seed):
    graph = RandomGraph(seed)
    module = optimised_module(graph.model, 0, profile=True)
    api.optimize(module, 3)
    module = api.parse(api.to_text(module))
    marker, *ops, end = api.entry_function(module).body.ops
    after = {marker}
    for op in ops:
        if any(value.owner in after for value in (*op.operands, *captured_values(op))):
            after.add(op)
    names = {given.name for given in graph.model.graph.input}
    assert all(
        v.owner in after or out.name in names for v, out in zip(end.operands, graph.model.graph.output)
    )
    for _, feed, values in list(runs_of(graph))[:3]:
        for name, got in api.run(module, feed).items():
            np.testing.assert_allclose(got, values[name], 1e-3, 1e-3, err_msg=name, strict=True)
