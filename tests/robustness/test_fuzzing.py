"""Mutated input may be accepted or refused, but only with an error that says where.

FUZZ_ROUNDS=20000 makes a long run.
"""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.commands import SAMPLES
from support.fuzzing import findings, mutate_bytes, mutate_message, mutate_text
from xdsl.context import Context
from xdsl.dialects.builtin import Builtin
from xdsl.dialects.func import Func

import xdsl_npu.devices
from xdsl_npu.api import load as load_onnx
from xdsl_npu.dialects.npu import NPU
from xdsl_npu.dialects.npu.core.verify import verify
from xdsl_npu.dialects.npu.support.errors import NpuError, SourceError
from xdsl_npu.dialects.npu.support.locations import Origin
from xdsl_npu.interop.mlir import parse_mlir, print_mlir
from xdsl_npu.interop.mlir.writing import Style
from xdsl_npu.interop.onnx.exporter import to_proto
from xdsl_npu.interpreter.arrays import load_arrays

SEEDS = range(int(os.environ.get("FUZZ_ROUNDS", 80)))
LAYOUT = """layout = #npu.layout<axes = [0, 1], repeats = [m, 2], strides = [2 * n, -1],
  vectorized = [1], offset = 1>"""
PLAN = """#npu.plan<device = "d", copy = loops, vectorized = [0], broadcast = [], sizes = [m], tile = [8],
  source_strides = [8 * n], buffer_strides = [4], loops = [m ceildiv 8], source_offset = 0, dimensions = [0],
  block_count = 8, block_bytes = 4, element_bytes = 4, transfers = 1, padding_bytes = 0, depends_on = [m]>"""
FRAGMENTS = {
    "dimensions": (
        """func.func @f(%x: tensor<?x?xf32, #npu.dims<HERE>>) {
          %y = npu.flatten %x : tensor<*xf32> func.return }""",
        [
            '(a + 2 * b - 1) floordiv 3, min(a mod 4, max("b c", 2))',
            "broadcast(a, 5) * -(1 - b) ceildiv a, ?",
        ],
    ),
    "constants": (
        "%c = npu.constant HERE",
        [
            "dense<[[1.5, -2.0e3], [0x7FC0, 7]]> : tensor<2x2xbf16>",
            "dense<[-128, 0x7F, 3]> : tensor<3xi8>",
            'dense<"0x0001"> : tensor<2xi1>',
            "dense<5.0> : tensor<2x3xf64>",
            "dense<> : tensor<3x0x2xf8E4M3FN>",
        ],
    ),
    "weights": ("%c = npu.constant HERE", ['weights<"syntax.weights", offset = 4> : tensor<2x2xf32>']),
    "layouts": (
        """func.func @f(%x: tensor<?x?xf32, #npu.dims<m, n>>) -> tensor<*xf32> {
          %y = npu.load %x {HERE} : tensor<*xf32> func.return %y : tensor<*xf32> }""",
        [LAYOUT, f"{LAYOUT}, symbols = #npu.symbols<n = operand 0 axis 1>", f"{LAYOUT}, plan = {PLAN}"],
    ),
}


def parse(text):
    context = Context()
    for dialect in (Builtin, Func, NPU):
        context.load_dialect(dialect)
    verify(module := parse_mlir(text, context, str(SAMPLES / "mutant.mlir")))
    return module


def assert_reads_back(module):
    text = print_mlir(module)
    try:
        for form in (text, print_mlir(module, Style(generic=True))):
            assert print_mlir(parse(form)) == text
    except NpuError as error:
        raise AssertionError(f"what was printed is refused: {error}") from error


def read_mlir(text):
    try:
        module = parse(text)
    except NpuError as error:
        assert isinstance(error, SourceError) or Origin.of(error.op.location).line
        raise
    assert_reads_back(module)
    return module


def onnx_reader(path):
    def read(contents):
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        try:
            module = load_onnx(path)
        except NpuError as error:
            assert error.file == str(path)
            raise
        to_proto(module)
        return module

    return read


def assert_survives(read, samples, mutate):
    for sample in samples:
        read(sample if isinstance(sample, str | bytes) else sample.SerializeToString())
    found, accepted = findings(read, samples, mutate, SEEDS)
    assert not found
    assert 0 < accepted < len(SEEDS)


def model_with_weights():
    """Its tensors are large enough for the byte scanner to leave them in the file."""
    model = onnx.parser.parse_model((SAMPLES / "graph.onnxtxt").read_text())
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(257, np.float32), "raw"))
    packed = onnx.helper.make_tensor("", onnx.TensorProto.FLOAT, [257], [2.0] * 257)
    model.graph.node[4].attribute[0].g.node.append(onnx.helper.make_node("Constant", [], ["c"], value=packed))
    return model


def test_op_syntax():
    assert_survives(read_mlir, [(SAMPLES / "syntax.mlir").read_text()], mutate_text)


@pytest.mark.parametrize("kind", FRAGMENTS)
def test_attributes(kind):
    around, samples = FRAGMENTS[kind]
    assert_survives(lambda text: read_mlir(around.replace("HERE", text)), samples, mutate_text)


def test_onnx_text(tmp_path):
    assert_survives(
        onnx_reader(tmp_path / "m.onnxtxt"), [(SAMPLES / "graph.onnxtxt").read_text()], mutate_text
    )


def test_onnx_bytes(tmp_path):
    assert_survives(
        onnx_reader(tmp_path / "m.onnx"), [model_with_weights().SerializeToString()], mutate_bytes
    )


def test_onnx_fields(tmp_path):
    model = model_with_weights()
    (tmp_path / "data").write_bytes(bytes(64))
    onnx.external_data_helper.set_external_data(model.graph.initializer[-1], "data", 8, 16)
    model.graph.initializer[-1].ClearField("raw_data")
    model.graph.initializer[-1].dims[0] = 4
    assert_survives(onnx_reader(tmp_path / "m.onnx"), [model, model_with_weights()], mutate_message)


def test_device_files(tmp_path):
    def read(text):
        (tmp_path / "chip.toml").write_text(text)
        xdsl_npu.devices.load_device(str(tmp_path / "chip.toml"))

    chip = Path(xdsl_npu.devices.__file__).with_name("ascend950.toml")
    assert_survives(read, [chip.read_text()], mutate_text)


def test_array_files(tmp_path):
    def read(raw):
        (tmp_path / "x.npz").write_bytes(raw)
        load_arrays(tmp_path / "x.npz")

    np.savez(tmp_path / "x.npz", x=np.ones((2, 3)))
    assert_survives(read, [(tmp_path / "x.npz").read_bytes()], mutate_bytes)
