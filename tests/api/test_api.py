# ruff: noqa: E501

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.oracle import parse
from xdsl.builder import ImplicitBuilder
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.interpreter import Interpreter
from xdsl.interpreters import arith, func, scf, tensor
from xdsl.ir import Block, Region
from xdsl.parser import Parser
from xdsl.passes import PassPipeline

from xdsl_npu import api
from xdsl_npu.dialects import npu
from xdsl_npu.dialects.npu import dims, dtypes

TEXT = """
func.func @main(%x: tensor<?x4xf32, #npu.dims<n>>, %y: tensor<?x4xf32, #npu.dims<m>>) -> (tensor<*xf32>, tensor<i32>) {
  %pair = npu.pack %x, %y : tensor<*xf32>
  %turned = npu.transpose %pair {perm = [2, 1, 0]} : tensor<*xf32>
  %rank = npu.rank %turned : tensor<i32>
  %places = npu.non_zero %x : tensor<*xi64>
  func.return %turned, %rank : tensor<*xf32>, tensor<i32>
}
"""
X = np.arange(8, dtype=np.float32).reshape(2, 4)


def test_one_call_prepares_a_context_and_gives_the_passes():
    context, other = Context(), Context()
    api.register(context)
    passes = api.register(context)
    module = Parser(context, TEXT).parse_module()
    PassPipeline.parse_spec(passes, "npu-infer-shapes,npu-fold").apply(context, module)
    module.verify()
    assert "npu.rank" not in api.to_text(module)
    assert other.get_optional_op("npu.pack") is None


def test_constructors_infer_their_result_types():
    rows = npu.tensor_type(dtypes.F16, [dims.symbol("n"), 4])
    with ImplicitBuilder(block := Block(arg_types=[rows, rows])) as (x, y):
        start = npu.StartOfSequenceOp()
        pair = npu.PackOp(x, y, axis=-1, after=[start])
        wide = npu.CastOp(pair, dtypes.F32)
        flat = npu.ReshapeOp(wide, npu.ConstantOp(np.array([-1])))
        ReturnOp(flat)
    assert str(flat.result.type) == "tensor<?xf32, #npu.dims<8 * n>>"
    module = ModuleOp([FuncOp("main", ([rows, rows], [flat.result.type]), Region(block))])
    api.verify(module)
    half = X.astype(np.float16)
    np.testing.assert_array_equal(
        api.run(module, {"arg0": half, "arg1": -half})["result0"], np.stack([X, -X], -1).ravel()
    )


def test_a_constructor_refuses_what_the_verifier_would():
    a, b = Block(arg_types=[npu.tensor_type(dtypes.F32, [size]) for size in (2, 3)]).args
    with pytest.raises(api.NpuError, match=r"operand 1 has shape \[3\]"):
        npu.PackOp(a, b)


@pytest.mark.parametrize("name", ["model.onnx", "model.ONNXTXT", "model.mlir"])
def test_save_and_load_go_by_extension(tmp_path, name):
    module = api.from_proto(parse("g (float[n,4] x) => (float[n,4] y) { y = Neg(x) }"))
    api.save(module, tmp_path / name)
    np.testing.assert_array_equal(api.run(api.load(tmp_path / name), {"x": X})["y"], -X)


def test_a_pipeline_has_the_passes_of_its_flags():
    built = api.pipeline(1, dims={"n": 2}, device="ascend950", profile=True, disable=["npu-fold"])
    assert [step.name for step in built.passes] == [
        "npu-specialize",
        "npu-infer-shapes",
        "npu-auto-cast",
        "npu-start-of-sequence",
    ]
    api.optimize(module := api.parse(TEXT), built)
    assert str(api.entry_function(module).function_type.outputs.data[0]) == "tensor<4x2x2xf32>"


def test_analyses_are_objects_and_change_nothing():
    module = api.parse(TEXT)
    text, function = api.to_text(module), api.entry_function(module)
    pack, transpose, _, non_zero, _ = function.body.ops
    shapes = api.analyze_shapes(function)
    n, m = dims.symbol("n"), dims.symbol("m")
    assert shapes.symbols == (m, n)
    assert shapes.facts[transpose.result].shape == (4, n, 2)
    assert shapes.equalities == ((m, n, pack),)
    assert [lost.op for lost in shapes.lost] == [non_zero]
    assert shapes.is_resolved(pack.result) and not shapes.is_resolved(non_zero.result)
    (load,) = api.analyze_loads(module, api.load_device("ascend950"))
    assert (load.access.copy, load.bytes) == ("nddma", 32 * n)
    assert api.to_text(module) == text


def test_threads_do_not_affect_each_other():
    barrier = threading.Barrier(4)

    def work(size):
        barrier.wait()
        texts = set()
        for _ in range(5):
            module = api.parse(TEXT.replace("x4x", f"x{size}x"))
            api.optimize(module, api.pipeline(3, device="ascend910b", profile=True))
            texts.add(api.to_text(module))
        return texts

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(work, range(2, 6)))
    barrier = threading.Barrier(1)
    assert together == [work(size) for size in range(2, 6)]
    assert all(len(texts) == 1 for texts in together)


def test_xdsls_interpreter_runs_a_mixed_module():
    module = api.parse("""
    func.func @main(%x: tensor<?x4xf32, #npu.dims<n>>, %twice: i1) -> (tensor<*xf32>, f32, tensor<*xi1>) {
      %one = arith.constant 1 : index
      %start = npu.start_of_sequence : !npu.token
      %doubled = scf.if %twice -> (tensor<?x4xf32, #npu.dims<n>>) {
        %next = npu.add %x, %x after(%start) : tensor<?x4xf32, #npu.dims<n>>
        scf.yield %next : tensor<?x4xf32, #npu.dims<n>>
      } else {
        scf.yield %x : tensor<?x4xf32, #npu.dims<n>>
      }
      %corner = tensor.extract %doubled[%one, %one] : tensor<?x4xf32, #npu.dims<n>>
      %square = arith.mulf %corner, %corner : f32
      %yes = npu.constant dense<true> : tensor<i1>
      %column = npu.if %yes : tensor<*xf32> {
        %read = npu.load %doubled {layout = #npu.layout<axes = [0], repeats = [n], strides = [4], vectorized = [0]>} : tensor<*xf32>
        npu.yield %read
      }, {
        npu.yield %x
      }
      %same = npu.equal %doubled, %x : tensor<*xi1>
      func.return %column, %square, %same : tensor<*xf32>, f32, tensor<*xi1>
    }""")
    interpreter = Interpreter(module)
    for functions in (
        func.FuncFunctions,
        arith.ArithFunctions,
        scf.ScfFunctions,
        tensor.TensorFunctions,
        api.NpuFunctions,
    ):
        interpreter.register_implementations(functions())
    column, square, same = interpreter.call_op("main", (api.to_shaped_array(X), True))
    assert (column.data, square.value.data) == ([0, 8], 100)
    np.testing.assert_array_equal(api.from_shaped_array(same), X == 0, strict=True)
