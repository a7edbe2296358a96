"""The optimiser's work grows with the graph and no faster. Calls are counted, as times are noisy."""

import sys

import pytest

from xdsl_npu import api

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


def calls_to_optimise(text):
    module, passes, calls = api.parse(text), api.pipeline(3, device="ascend910b", profile=True), 0

    def count(frame, event, argument):
        nonlocal calls
        calls += event == "call"

    sys.setprofile(count)
    try:
        api.optimize(module, passes)
    finally:
        sys.setprofile(None)
    return calls


@pytest.mark.parametrize("name", GRAPHS)
def test_five_times_the_ops_take_at_most_six_times_the_calls(name):
    _, small, large = (calls_to_optimise(GRAPHS[name](size)) for size in (20, 240, 1200))
    assert large <= 6 * small
