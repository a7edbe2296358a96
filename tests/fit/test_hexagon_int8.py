"""A small quantised model of each kind, fitted and then run in Qualcomm's emulator."""

import json
from importlib import import_module
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.int8 import decibels, feeds_of, model_of, noise, quantised

from xdsl_npu import api

pytestmark = pytest.mark.hexagon

RESIDUAL = """g (float[1,3,16,16] x) => (float[1,64] y) <float zero = {0}, float six = {6}> {
    c = Conv <pads = [1, 1, 1, 1]> (x, stem, bias)  r = Relu (c)
    p = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (r)  d = Conv (p, first)  e = Clip (d, zero, six)
    f = Conv (e, second, bias)  s = Add (f, p)  t = Relu (s)  m = GlobalAveragePool (t)  v = Flatten (m)
    y = Gemm <transB = 1> (v, head) }"""
ENCODER = """g (float[1,32,32] x) => (float[1,32,32] y) {
    q = MatMul (x, first)  k = MatMul (x, second)  kt = Transpose <perm = [0, 2, 1]> (k)  raw = MatMul (q, kt)
    p = Softmax <axis = -1> (raw)  mixed = MatMul (p, x)  s = Add (mixed, x)  n = LayerNormalization (s, gain)
    h = MatMul (n, up)  b = Add (h, bias)  a = Gelu (b)  y = MatMul (a, down) }"""
KINDS = {
    "int8": (
        RESIDUAL,
        (1, 3, 16, 16),
        {
            "stem": (16, 3, 3, 3),
            "bias": (16,),
            "first": (8, 16, 1, 1),
            "second": (16, 8, 1, 1),
            "head": (64, 16),
        },
    ),
    "int16x8": (
        ENCODER,
        (1, 32, 32),
        {
            "first": (32, 32),
            "second": (32, 32),
            "gain": (32,),
            "up": (32, 64),
            "bias": (64,),
            "down": (64, 32),
        },
    ),
}


@pytest.fixture
def emulator(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples" / "hexagon")
    return import_module("emulator")


@pytest.mark.parametrize("precision", KINDS)
def test_it_compiles_whole_and_is_within_3_db_of_onnxruntime(emulator, tmp_path, precision):
    text, shape, sizes = KINDS[precision]
    weights = {name: noise(*size, seed=seed) / 5 for seed, (name, size) in enumerate(sizes.items())}
    model, parts = model_of(text, 20, **weights), tmp_path / "parts"
    flags = ("-O3", "--device", "hexagon-v75", "--fit", "--partition", parts)
    quantised(tmp_path, model, feeds_of(*shape), *flags, precision=precision)
    (part,) = json.loads((parts / "parts.json").read_text())["parts"]
    file = parts / part["file"]
    stored = [t for t in onnx.load(file).graph.initializer if t.data_type == onnx.TensorProto.INT8]
    assert part["engine"] == "device"
    assert sum(len(t.dims) > 1 for t in stored) == sum(len(size) > 1 for size in sizes.values())
    sessions = emulator.on_cpu(tmp_path / "in.onnx"), emulator.on_cpu(file), emulator.on_hexagon(file)
    feeds = feeds_of(*shape, count=4, seed=2)
    exact, on_cpu, emulated = (np.array([emulator.run(s, feed)["y"] for feed in feeds]) for s in sessions)
    assert decibels(exact, emulated) >= decibels(exact, on_cpu) - 3 >= 20


def test_the_table_of_units_is_what_the_probe_finds(emulator):
    probe = import_module("probe")
    forms = probe.UnitProbe(probe.Prober(), "sigmoid", probe.TRIALS["sigmoid"]).forms()
    listed = api.load_device("hexagon-v75").abilities.units["npu.sigmoid"]
    found = [(set(form["types"]), form["ranks"]) for form in forms]
    assert found == [({t.name for t in form.types}, [form.ranks[0], form.ranks[-1]]) for form in listed]
