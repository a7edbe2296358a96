"""The example's launcher gives the right values for an emitted program, with NumPy running the kernels."""

import ml_dtypes
import numpy as np
import pytest
from support.ascend import GRAPHS, model_and_inputs
from support.kernel_graphs import OddGraph
from support.numpy_launcher import EXAMPLE, launcher
from support.oracle import parse, run

from xdsl_npu import api


def launcher_of(model, folder):
    module = api.from_proto(model)
    api.optimize(module, api.pipeline(1, device="ascend910b"))
    return launcher(module, folder)


def assert_close(outputs, expected):
    for got, want in zip(outputs.values(), expected, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize("name", GRAPHS)
def test_small_graphs(name, tmp_path):
    model, inputs = model_and_inputs(name)
    assert_close(launcher_of(model, tmp_path).run(inputs), run(model, inputs))


@pytest.mark.parametrize("seed", range(12))
def test_random_graphs(seed, tmp_path):
    graph = OddGraph(seed)
    api.optimize(graph.module, api.pipeline(1))
    assert_close(launcher(graph.module, tmp_path).run(graph.feed), graph.expected)


def test_outputs_that_no_step_writes(tmp_path):
    model = parse("""g (float[3,2] x, float[0] none) => (float[3,2] x, float[2] c, float[1,2] s, float[0] e)
        <float[2] c = {1, 2}, int64[1] one = {1}, int64[1] two = {2}> {
        y = Neg (x)  s = Slice (y, one, two)  e = Relu (none) }""")
    inputs = {"x": np.arange(6, dtype=np.float32).reshape(3, 2), "none": np.zeros(0, np.float32)}
    assert_close(launcher_of(model, tmp_path).run(inputs), run(model, inputs))


def test_two_random_steps_draw_other_numbers(tmp_path):
    model = parse(
        "g (float[8] x) => (float[8] a, float[8] b) { a = RandomUniformLike (x)  b = RandomUniformLike (x) }"
    )
    outputs = launcher_of(model, tmp_path).run({"x": np.zeros(8, np.float32)})
    assert (outputs["a"] != outputs["b"]).all()


def test_a_misspelt_input_is_not_replaced_by_its_default(tmp_path):
    model = parse("g (float[2] gain = {1, 2}) => (float[2] y) { y = Neg (gain) }")
    program = launcher_of(model, tmp_path)
    assert program.run({})["y"].tolist() == [-1, -2]
    with pytest.raises(ValueError, match="there is no input 'gian'"):
        program.run({"gian": np.ones(2, np.float32)})


def test_files_hold_bfloat16_under_any_name(tmp_path):
    model = parse("g (bfloat16[2] file) => (float[2] y) { y = Cast <to = 1> (file) }")
    EXAMPLE["save"](tmp_path / "in.npz", {"file": np.array([1.5, -2], ml_dtypes.bfloat16)})
    with np.load(tmp_path / "in.npz") as inputs:
        assert launcher_of(model, tmp_path / "out").run(inputs)["y"].tolist() == [1.5, -2]
