import itertools
from random import Random

import numpy as np
import pytest
from support.commands import npu_opt
from support.loads import load_module, numbered, numpy_view, parse, random_layout, run
from xdsl.context import Context

from xdsl_npu.dialects.npu import Inference, LoadOp, RunError, dims, dtypes
from xdsl_npu.dialects.npu.core.graphs import entry_function
from xdsl_npu.dialects.npu.loads import Layout
from xdsl_npu.dialects.npu.loads.bounds import holds
from xdsl_npu.passes.loads.analyze import AnalyzeLoadsPass

m, n = dims.symbol("m"), dims.symbol("n")
MATRIX = "tensor<?x?xf32, #npu.dims<m, n>>"


def test_reads_what_numpy_views():
    random = Random(0)
    for _ in range(60):
        layout, elements = random_layout(random, 8)
        (loaded,) = run(load_module(f"tensor<{elements}xf32>", layout), arg0=numbered(elements))
        assert np.array_equal(loaded, numpy_view(numbered(elements), layout))


def test_memory_is_row_major_however_numpy_holds_it():
    x = numbered(3, 2).T
    (loaded,) = run(load_module(MATRIX, Layout.strided([m * n], [1])), arg0=x)
    assert loaded.tolist() == [0, 2, 4, 1, 3, 5]
    assert not np.shares_memory(loaded, x)


@pytest.mark.parametrize("dtype", [dtypes.BOOL, dtypes.BF16, dtypes.F8E5M2, dtypes.UI64], ids=str)
def test_element_types(dtype):
    text = str(load_module("tensor<4xf32>", Layout.strided([2], [-2], 2))).replace("f32", dtype.name)
    x = numbered(4).astype(dtype.numpy)
    (loaded,) = run(parse(text), arg0=x)
    assert loaded.dtype == x.dtype and loaded.tobytes() == x[2::-2].tobytes()


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        (Layout.strided([m, n], [2 * n, 1]), "reads out of bounds: element 8 of an operand that has 6"),
        (Layout.strided([m], [-1], n - 3), "reads out of bounds: element -1 of an operand that has 6"),
        (Layout.strided([m - n], [1]), r"the repeats come to \[-1\]"),
        (Layout.strided([m // (n - 3)], [1]), "divides by zero"),
    ],
)
def test_errors_at_run_time(layout, message):
    with pytest.raises(RunError, match=f"npu.load: .*{message}"):
        run(load_module(MATRIX, layout), arg0=numbered(2, 3))


def test_a_symbol_outlives_its_name_in_the_operand():
    module = parse("""func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<*xf32> {
      %named = npu.identity %y : tensor<?xf32, #npu.dims<k>>
      %0 = npu.load %x, %named {layout = #npu.layout<axes = [0], repeats = [k], strides = [k],
        vectorized = []>} : tensor<*xf32>
      func.return %0 : tensor<*xf32>
    }""")
    function = entry_function(module)
    function.body.block.first_op.result.replace_all_uses_with(function.args[1])
    for copy in (module, module.clone(), parse(str(module))):
        assert run(copy, arg0=numbered(9), arg1=numbered(3))[0].tolist() == [0, 3, 6]


def test_substitute_drops_only_a_stale_analysis():
    module = load_module(MATRIX, Layout.strided([n], [1]))
    AnalyzeLoadsPass("ascend910b").apply(Context(), module)
    (load,) = (op for op in module.walk() if isinstance(op, LoadOp))
    load.substitute({m: 2})
    assert load.access and load.plan
    load.substitute({n: 3})
    assert load.layout.data.repeats == (3,) and set(load.properties) == {"layout"}


def test_a_plan_does_not_outlive_its_element_type():
    text = b"""func.func @main(%x: tensor<8x8xf32>) -> tensor<*xf32> {
      %square = npu.mat_mul %x, %x : tensor<8x8xf32>
      %turned = npu.transpose %square : tensor<8x8xf32>
      %y = npu.mat_mul %turned, %square : tensor<*xf32>
      func.return %y : tensor<*xf32>
    }"""
    planned = npu_opt("-p", "npu-form-loads,npu-analyze-loads{device=ascend950}", stdin=text).succeeded()
    assert "element_bytes = 4" in planned
    narrowed = parse(npu_opt("--precision", "bf16", stdin=planned.encode()).succeeded())
    (load,) = (op for op in narrowed.walk() if isinstance(op, LoadOp))
    assert str(load.result.type) == "tensor<8x8xbf16>" and load.access and load.plan is None


def test_inference_follows_sizes_through_a_load():
    function = entry_function(
        parse(f"""func.func @main(%x: {MATRIX}) -> tensor<2xi64> {{
          %shape = npu.shape %x : tensor<2xi64>
          %0 = npu.load %shape {{layout = #npu.layout<axes = [0], repeats = [2], strides = [-1],
            vectorized = [], offset = 1>}} : tensor<2xi64>
          func.return %0 : tensor<2xi64>
        }}""")
    )
    assert Inference.of(function)[function.get_return_op().operands[0]].items == [n, m]


def random_dim(random, depth):
    if not depth:
        return random.choice([m, n, random.randint(-2, 4)])
    a, b = random_dim(random, depth - 1), random_dim(random, random.randrange(depth))
    functions = [a + b, a - b, a * b, dims.minimum(a, b), dims.maximum(a, b), dims.broadcast(a, b), a // 2]
    return random.choice(functions)


def test_a_proved_bound_has_no_counterexample():
    random, conditional = Random(0), 0
    for _ in range(2000):
        goal, size = random_dim(random, 2), random_dim(random, random.randint(0, 2))
        if holds(goal, [size]) and not dims.is_nonnegative(goal):
            conditional += 1
            for values in itertools.product(range(6), repeat=2):
                sizes = dict(zip("mn", values))
                assert dims.evaluate(size, sizes) < 1 or dims.evaluate(goal, sizes) >= 0, (goal, size, sizes)
    assert conditional > 15
