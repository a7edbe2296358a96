"""Upstream MLIR reads our generic form, and what it prints back means the same to us."""

import subprocess
import sys
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx.parser
import pytest
from onnx import helper, numpy_helper
from onnx.backend.test.loader import load_model_tests
from support import models
from support.cases import CASES, load_case
from support.lowering import context, save_mlir, weights
from xdsl.dialects.builtin import ModuleOp

from xdsl_npu.api import load as load_mlir
from xdsl_npu.api import load as load_onnx
from xdsl_npu.dialects.npu import NPU, NpuError
from xdsl_npu.dialects.npu.core.graphs import entry_function
from xdsl_npu.dialects.npu.core.verify import verify
from xdsl_npu.dialects.npu.support.locations import Origin
from xdsl_npu.interop.mlir import parse_mlir, print_mlir
from xdsl_npu.interop.onnx.exporter import to_proto
from xdsl_npu.interop.onnx.importer import from_proto
from xdsl_npu.interop.style import Style
from xdsl_npu.interpreter import Interpreter
from xdsl_npu.passes.loads.analyze import AnalyzeLoadsPass

pytestmark = pytest.mark.iree

LIT = Path(__file__).parents[1] / "filecheck"
LIT_FILES = sorted(path for path in LIT.glob("dialects/*.mlir") if "invalid" not in path.name)
SEPARATOR = "// -----"
ONLY_OURS = """func.func @f(%x: tensor<2xf32>) {
  %a, %b = npu.unpack %x : tensor<f32>, tensor<f32>
  %floats = arith.constant dense<[0xFF800000, 0x7FC00000, 1234567.0, -0.0]> : tensor<4xf32>
  func.return
}"""
WAYS_TO_PRINT = (
    ["--mlir-print-debuginfo"],
    ["--mlir-print-debuginfo", "--mlir-print-op-generic", "--mlir-print-local-scope"],
)


def upstream(text, flags):
    command = [Path(sys.executable).with_name("iree-opt"), "--allow-unregistered-dialect", *flags]
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


def meaning(module):
    """All but SSA names, lines and the order of dictionaries, which upstream doesn't keep."""
    numbers, ops = {}, []
    for op in module.walk():
        arguments = [arg for region in op.regions for block in region.blocks for arg in block.args]
        numbers.update({value: len(numbers) + i for i, value in enumerate((*op.results, *arguments))})
        node, names, _ = Origin.of(op.location)
        types = [str(value.type) for value in (*op.results, *arguments)]
        operands = [numbers[value] for value in op.operands]
        ops.append((op.name, operands, types, dict(op.properties), dict(op.attributes), node, list(names)))
    return ops


def read_back(module, style=None, name="<text>"):
    text = print_mlir(module, style or Style(generic=True))
    for flags in WAYS_TO_PRINT:
        verify(again := parse_mlir(upstream(text, flags), context(), name))
        for got, wanted in zip(meaning(again), meaning(module), strict=True):
            assert got == wanted
    return again


def modules_in(path):
    return [parse_mlir(chunk, context(), str(path)) for chunk in path.read_text().split(SEPARATOR)]


def node_case_modules():
    """The first of ONNX's node cases for each op that we import."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        found = [case.model for case in load_model_tests(kind="node") if "_expanded" not in case.name]
    modules = {}
    for model in sorted(found, key=lambda model: (model.ByteSize(), model.graph.name)):
        if (op_type := model.graph.node[0].op_type) not in modules:
            with suppress(NpuError):
                modules[op_type] = from_proto(model)
    return list(modules.values())


def test_every_op():
    modules = [module for path in LIT_FILES for module in modules_in(path)] + node_case_modules()
    modules += [*modules_in(LIT / "passes/stock_passes.mlir"), parse_mlir(ONLY_OURS, context())]
    again = read_back(ModuleOp(modules))
    assert {op.name for op in NPU.operations} - {op.name for op in again.walk()} == set()


def test_analysed_loads():
    (module,) = modules_in(LIT / "passes/analyze_loads_plan.mlir")
    AnalyzeLoadsPass(device="ascend950").apply(context(), module)
    text = print_mlir(read_back(module))
    assert "#npu.access<" in text and "#npu.plan<" in text


def test_imported_models():
    read_back(ModuleOp([from_proto(load_case(name)[0]) for name in CASES]))


AWKWARD = """<ir_version: 10, opset_import: ["": 21, "my.domain": 1], metadata_props: ["z": "1", "a": "é>"]>
g (float[n, 1, 2] x, float[1, 4, 2] w, float[1, 4, 1] r, seq(float[n]) s) => (float[1, 1, 1] cell, float y) {
  "", "", cell = LSTM<hidden_size = 1>(x, w, r)
  hard = Constant<value = float[4] {nan, -inf, -0.0, 1234567.0}>()
  leaky = LeakyRelu<alpha = inf>(hard)
  y = my.domain.Op<z = 1, a = "]>", f = 1234567.0, fs = [0.1, -inf], t = float16[1] {15360}>(leaky, "", s)
}"""


@pytest.mark.parametrize("debuginfo", [False, True])
def test_awkward_names_and_numbers(debuginfo):
    model = onnx.parser.parse_model(AWKWARD)
    model.graph.node[0].name = 'naïve "/node\\\n'
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = 'a>"b" -> (ü'
    module = parse_mlir(print_mlir(from_proto(model)), context())
    again = to_proto(read_back(module, Style(generic=True, debuginfo=debuginfo)))
    assert (again.graph.node[0].name, again.graph.node[0].output) == (
        model.graph.node[0].name,
        ["", "", "cell"],
    )


def check_with_weights(module, inputs, folder):
    save_mlir(module, path := folder / "model.mlir", generic=True)
    assert "#npu.weights<" in path.read_text()
    again = read_back(load_mlir(path, context()), name=str(path))
    got, wanted = (Interpreter(entry_function(each)).run(inputs) for each in (again, module))
    np.testing.assert_equal(got, wanted)


def test_weights(tmp_path):
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21]> g (float[n, 90] x) => (float[n, 80] y) { y = MatMul(x, w) }'
    )
    model.graph.initializer.append(numpy_helper.from_array(weights(90, 80), "w"))
    model.graph.input.append(helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, [90, 80]))
    check_with_weights(from_proto(model), {"x": weights(2, 90)}, tmp_path)


@pytest.mark.model
def test_minilm(tmp_path):
    check_with_weights(load_onnx(models.minilm()), models.minilm_inputs(2, 9), tmp_path)
