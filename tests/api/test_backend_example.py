"""examples/backend.py, whose output runs in xDSL's own interpreter."""

import ast
import runpy
from pathlib import Path

import numpy as np
import pytest
from xdsl.dialects import affine
from xdsl.interpreter import Interpreter
from xdsl.interpreters.affine import AffineFunctions
from xdsl.interpreters.arith import ArithFunctions
from xdsl.interpreters.func import FuncFunctions
from xdsl.interpreters.memref import MemRefFunctions
from xdsl.parser import Parser
from xdsl.rewriter import Rewriter

from xdsl_npu import api
from xdsl_npu.dialects import npu

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/backend.py"
PUBLIC = set(Path(__file__).with_name("public_names.txt").read_text().splitlines())
lower = runpy.run_path(str(EXAMPLE))["lower"]

X = np.random.default_rng(0).uniform(-1, 1, (6, 50)).astype(np.float32)
WEIGHT = np.random.default_rng(1).uniform(-1, 1, (10, 6, 5)).astype(np.float32)
MODEL = """func.func @main(%x: tensor<6x50xf32>) -> (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) {
  %heads = npu.constant dense<[6, 10, 5]> : tensor<3xi64>
  %split = npu.reshape %x, %heads : tensor<*xf32>
  %turned = npu.transpose %split {perm = [1, 0, 2]} : tensor<*xf32>
  %weight = npu.constant dense<0.0> : tensor<10x6x5xf32>
  %splat = npu.constant dense<0.25> : tensor<6x1xf32>
  %inline = npu.constant dense<[1.0, 2.0, 3.0, 4.0, 5.0]> : tensor<5xf32>
  %scaled = npu.mul %turned, %weight : tensor<*xf32>
  %shifted = npu.add %scaled, %splat : tensor<*xf32>
  %y = npu.mul %inline, %shifted : tensor<*xf32>
  %columns = npu.transpose %x : tensor<*xf32>
  %backwards = npu.load %x {layout = #npu.layout<axes = [0, 1], repeats = [2, 4], strides = [0, -3],
      vectorized = [0, 1], offset = 20>} : tensor<*xf32>
  func.return %y, %columns, %backwards : tensor<*xf32>, tensor<*xf32>, tensor<*xf32>
}"""
WANTED = [
    np.float32([1, 2, 3, 4, 5]) * (X.reshape(6, 10, 5).transpose(1, 0, 2) * WEIGHT + np.float32(0.25)),
    X.T,
    np.tile(X[0, 20:10:-3], (2, 1)),
]


def run(module):
    module.verify()
    interpreter = Interpreter(module)
    for functions in (AffineFunctions, ArithFunctions, FuncFunctions, MemRefFunctions):
        interpreter.register_implementations(functions())
    return map(api.from_shaped_array, interpreter.call_op("main", (api.to_shaped_array(X.ravel()),)))


@pytest.fixture
def stored(tmp_path):
    """The model in a file, with WEIGHT as its `%weight`, in a file of its own."""
    model = api.parse(MODEL)
    (placeholder,) = (op for op in model.walk() if op.results and op.results[0].name_hint == "weight")
    Rewriter.replace_op(placeholder, npu.ConstantOp(WEIGHT))
    api.save(model, path := tmp_path / "model.mlir")
    assert "weights<" in path.read_text()
    return path


@pytest.fixture
def small_chip(tmp_path):
    """A device whose buffer holds only a part of a load."""
    lines = (ROOT / "devices/ascend910b.toml").read_text().splitlines()
    lines = [
        "vector_buffer_bytes = 512" if line.startswith("vector_buffer_bytes") else line for line in lines
    ]
    (path := tmp_path / "small.toml").write_text("\n".join(lines))
    return str(path)


@pytest.mark.parametrize("device", [None, "ascend910b", "ascend950", "small"])
def test_the_loops_compute_what_numpy_does(device, stored, small_chip):
    model = api.load(stored)
    lowered = lower(model, small_chip if device == "small" else device)
    text = api.to_text(lowered)
    assert "npu." not in text
    # What is read back isn't run: xDSL parses the indices as symbols, which its interpreter doesn't take.
    Parser(api.create_context(), text).parse_module().verify()
    for got, wanted in zip(run(lowered), WANTED, strict=True):
        np.testing.assert_array_equal(got, wanted.ravel(), strict=True)
    plans = [op.plan.data for op in model.walk() if isinstance(op, npu.LoadOp) and op.plan]
    assert len(plans) == (3 if device else 0)
    assert any(len(list(plan.tiles())) > 1 for plan in plans) == (device == "small")


def test_a_plan_is_followed(stored):
    plain, planned = (lower(api.load(stored), device) for device in (None, "ascend910b"))
    copies = [sum(isinstance(op, affine.StoreOp) for op in module.walk()) for module in (plain, planned)]
    assert copies[0] < copies[1]


@pytest.mark.parametrize(
    ("kind", "op", "words"),
    [("2xf32", "npu.neg %x", "no lowering for npu.neg"), ("?xf32", "npu.add %x, %x", "fixed sizes")],
)
def test_the_rest_is_refused_by_name(kind, op, words):
    kind = f"tensor<{kind}>"
    text = f"func.func @main(%x: {kind}) -> {kind} {{\n%y = {op} : {kind}\nfunc.return %y : {kind}\n}}"
    with pytest.raises(api.NpuError, match=words):
        lower(api.parse(text))


def test_only_public_names_are_used():
    nodes = list(ast.walk(ast.parse(EXAMPLE.read_text())))
    imports = {ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)}
    assert {line for line in imports if "xdsl_npu" in line} == {
        "from xdsl_npu import api",
        "from xdsl_npu.dialects import npu",
    }
    members = {(ast.unparse(node.value), node.attr) for node in nodes if isinstance(node, ast.Attribute)}
    assert [name for _, name in members if name.startswith("_")] == []
    # The example names each of our objects after its class.
    owners = {"api": "api", "npu": "dialects.npu", "data": "dialects.npu.TensorData"}
    owners |= {name: f"dialects.npu.{name.title()}" for name in ("layout", "plan", "tile", "transfer")}
    used = {f"{owners[owner]}.{name}" for owner, name in members if owner in owners}
    assert "dialects.npu.Plan.tiles" in used
    assert used - PUBLIC == set()


def test_only_a_stored_splat_is_one(stored):
    constants = [op.data for op in api.load(stored).walk() if isinstance(op, npu.ConstantOp)]
    assert [data.splat() for data in constants] == [None, None, 0.25, None]
    assert constants[2].splat().shape == ()
