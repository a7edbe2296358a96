"""The optimiser's work grows with the graph and no faster. Calls are counted, as times are noisy."""

from functools import partial

import numpy as np
import pytest
from support.large_graphs import MODELS
from support.oracle import op_types, optimised, run
from support.work import assert_linear
from workloads import WORKLOADS, Workload
from xdsl.transforms.canonicalize import CanonicalizePass

from xdsl_npu import api
from xdsl_npu.passes import PASSES

ANY = "tensor<*xf32>"
ROWS = "tensor<?x4xf32, #npu.dims<n>>"


def function(lines, results, name="main"):
    types = ", ".join([ANY] * len(results))
    body = "\n".join(f"{line} : {ANY}" if " : " not in line else line for line in lines)
    end = f"func.return {', '.join(results)} : {types}"
    return f"func.func @{name}(%v0: {ROWS}) -> ({types}) {{\n{body}\n{end}\n}}"


def chain(*ops):
    return lambda size: function(
        [f"%v{i + 1} = npu.{ops[i % len(ops)].replace('@', f'%v{i}')}" for i in range(size)], [f"%v{size}"]
    )


def many_results(size):
    lines = [f"%v{i + 1} = npu.{'transpose' if i % 2 else 'tanh'} %v{i // 2}" for i in range(size)]
    return function(lines, [f"%v{i + 1}" for i in range(size)])


def quantized_units(size):
    lines = ["%s = npu.constant dense<0.5> : tensor<f32>"]
    for i in range(size // 3):
        lines += [
            f"%t{i} = npu.{'transpose' if i % 2 else 'tanh'} %v{i}",
            f"%q{i} = npu.quantize_linear %t{i}, %s : tensor<*xui8>",
            f"%v{i + 1} = npu.dequantize_linear %q{i}, %s",
        ]
    return function(lines, [f"%v{size // 3}"])


GRAPHS = {
    "quantized units": quantized_units,
    "ops that cancel": chain("identity @", "transpose @", "neg @", "neg @", "flatten @"),
    "a growing concat": chain("concat @, %v0 {axis = 0}"),
    "many results": many_results,
    "many functions": lambda size: "\n".join(
        function(["%v1 = npu.neg %v0"], ["%v1"], f"f{i}") for i in range(size // 4)
    ),
}


def test_every_pass_has_a_workload():
    assert {workload.name for workload in WORKLOADS} == set(PASSES), "add one to benchmarks/workloads.py"


WIDE_WORKLOADS = [
    Workload("npu-fit{device=hexagon-v75}", "joined heads", 'npu-specialize{shapes="arg0=1,8,16"}'),
    Workload("npu-quantize{calibrate=SAMPLES}", "outputs"),
]


@pytest.mark.parametrize("workload", [*WORKLOADS, *WIDE_WORKLOADS], ids=lambda w: f"{w.name} on {w.kind}")
def test_each_pass_is_linear(workload, tmp_path):
    job = workload.job(tmp_path)
    before = api.to_text(module := workload.graph(40))
    job(module)
    only_looks = workload.name == "npu-check-device" or "npu-fit{device=hexagon" in workload.spec
    assert only_looks or api.to_text(module) != before, "the pass has no work on this graph"
    assert_linear(lambda size: partial(job, workload.graph(size)), 40 if workload.ops < 300 else 100)


@pytest.mark.parametrize("name", GRAPHS)
def test_a_whole_pipeline_is_linear(name):
    def job_of(size):
        module = api.parse(GRAPHS[name](size))
        return lambda: api.optimize(module, api.pipeline(3, device="ascend910b", profile=True))

    assert_linear(job_of, 60)


@pytest.mark.parametrize("name", MODELS)
def test_import_optimisation_and_export_are_linear(name):
    def job_of(size):
        model = MODELS[name](size)

        def job():
            api.optimize(module := api.from_proto(model), 3)
            api.to_proto(module)

        return job

    assert_linear(job_of)


@pytest.mark.parametrize("has_token", [False, True])
def test_stock_canonicalize_is_linear(has_token):
    def job_of(size):
        text = chain("identity @", "tanh @")(size)
        if has_token:
            start = "%start = npu.start_of_sequence : !npu.token"
            text = text.replace("%v1 = npu.identity %v0", f"{start}\n%v1 = npu.identity %v0 after(%start)")
        module = api.parse(text)

        def job():
            CanonicalizePass().apply(api.create_context(), module)
            assert api.to_text(module).count("after(") == has_token
            assert "identity" not in api.to_text(module)

        return job

    assert_linear(job_of, 80)


def assert_same(model, result, **inputs):
    for expected, found in zip(run(model, inputs), run(result, inputs), strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize(
    ("name", "shape", "gone"),
    [
        ("slices of a concat", (1, 3), {"Slice", "Concat"}),
        ("slices across a concat", (2, 3), set()),
        ("gathers of a pack", (3, 4), {"Gather", "Concat"}),
        ("layouts of a split", (3, 40), {"Transpose"}),
        ("readers of a transpose", (3, 4), {"Transpose"}),
    ],
)
def test_wide_graphs_are_simplified_whole_and_keep_their_results(name, shape, gone):
    model = MODELS[name](40)
    result = optimised(model, 2)
    assert gone.isdisjoint(op_types(result))
    assert_same(model, result, v0=np.random.default_rng(0).normal(size=shape).astype(np.float32))


@pytest.mark.parametrize(
    ("name", "size"),
    [("one concat of inputs", 300), ("one sum of inputs", 140), ("broadcasts of named sizes", 40)],
)
def test_a_size_of_too_many_parts_is_unknown(name, size):
    model, random = MODELS[name](size), np.random.default_rng(0)
    inputs = {given.name: random.integers(9, size=(1, 4)).astype(np.float32) for given in model.graph.input}
    inputs["x20"] = np.ones((3, 4), np.float32)
    result = optimised(model, 3)
    assert not result.graph.output[0].type.tensor_type.shape.dim[0].HasField("dim_value")
    assert_same(model, result, **inputs)
