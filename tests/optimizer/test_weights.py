"""Folding and sharing of constants that are too large for the text."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.oracle import op_types, optimised, parse, run

from xdsl_npu import api
from xdsl_npu.dialects.npu.tensors.data import FileData

WEIGHT = np.random.default_rng(0).normal(size=(96, 256)).astype(np.float32)


def with_weights(text, **weights):
    model = parse(text)
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


def assert_same(model, result, **feed):
    for got, want in zip(run(result, feed), run(model, feed), strict=True):
        np.testing.assert_allclose(got, want, 1e-5, 1e-5)


def stored_bytes(model):
    return sum(len(tensor.raw_data) for tensor in model.graph.initializer)


def test_a_weight_is_transposed_once_and_for_all():
    model = with_weights("g (float[n,256] x) => (y) { t = Transpose(w)  y = MatMul(x, t) }", w=WEIGHT)
    result = optimised(model, 1, fold_budget=0)
    assert op_types(result) == ["MatMul"]
    assert_same(model, result, x=WEIGHT[:2])


def test_a_shared_weight_is_never_duplicated():
    model = with_weights(
        "g (int64[n] ids) => (y) { x = Gather(w, ids)  t = Transpose(w)  y = MatMul(x, t) }", w=WEIGHT
    )
    result = optimised(model, 2, fold_budget=10**9)
    assert "Transpose" in op_types(result)
    assert stored_bytes(result) == WEIGHT.nbytes


def test_a_weight_is_cut_into_the_parts_that_are_read():
    model = with_weights(
        """g (float[48,256] x) => (y) <int64[1] a = {0}, int64[1] b = {48}, int64[1] c = {96}> {
            top = Slice(w, a, b)  bottom = Slice(w, b, c)  scaled = Mul(x, top)  y = Add(scaled, bottom)
        }""",
        w=WEIGHT,
    )
    result = optimised(model, 1, fold_budget=0)
    assert op_types(result) == ["Mul", "Add"]
    assert stored_bytes(result) == WEIGHT.nbytes
    assert_same(model, result, x=WEIGHT[:48])


@pytest.mark.parametrize(("budget", "folded"), [(0, 0), (60_000, 1), (100_000, 2), (10**6, 3)])
def test_the_budget_bounds_the_growth_of_the_whole_model_however_often_it_is_folded(budget, folded):
    model = with_weights(
        "g () => (a, b, c) { a = Cast <to = 1> (u)  b = Cast <to = 1> (v)  c = Cast <to = 1> (w) }",
        **{name: (WEIGHT + shift).astype(np.float16) for shift, name in enumerate("uvw")},
    )
    module = api.from_proto(model)
    for _ in range(2):
        api.optimize(module, api.pipeline(3, fold_budget=budget))
    result = api.to_proto(module)
    assert op_types(result).count("Cast") == 3 - folded
    assert stored_bytes(result) <= stored_bytes(model) + budget


def test_a_long_chain_on_a_weight_needs_no_recursion():
    steps = " ".join(
        f"v{i + 1} = Add(v{i}, v{i})  " if i % 50 == 0 else f"v{i + 1} = Neg(v{i})" for i in range(1500)
    )
    model = with_weights(f"g () => (v1500) {{ {steps} }}", v0=WEIGHT)
    result = optimised(model, 1)
    assert op_types(result) == []
    assert_same(model, result)


def test_only_weights_that_are_equal_to_the_last_byte_are_shared(tmp_path):
    almost = WEIGHT.copy()
    almost[-1, -1] += 1
    model = with_weights(
        "g (float[96,256] x) => (y) { y = Sum(x, a, b, c, d) }", a=WEIGHT, b=almost, c=WEIGHT, d=almost
    )
    onnx.save(model, tmp_path / "model.onnx")
    api.optimize(module := api.load(tmp_path / "model.onnx"))
    result = api.to_proto(module)
    assert stored_bytes(result) == 2 * WEIGHT.nbytes
    assert_same(model, result, x=WEIGHT)


def test_weights_that_no_pass_needs_are_not_read(tmp_path, monkeypatch):
    model = with_weights(
        "g (float[n,96] x) => (y) { p = MatMul(x, a)  y = Add(p, b) }", a=WEIGHT, b=WEIGHT[:1]
    )
    onnx.save(model, tmp_path / "model.onnx")
    monkeypatch.setattr(FileData, "chunks", lambda self: pytest.fail("a weight was read"))
    api.optimize(module := api.load(tmp_path / "model.onnx"), 3)
    assert "npu.gemm" in [op.name for op in module.walk()]


def test_a_weight_of_8_bits_is_not_widened():
    model = with_weights("g () => (y) { y = Cast <to = 1> (w) }", w=(WEIGHT[:4] * 20).astype(np.int8))
    assert op_types(optimised(model, 3, fold_budget=10**9)) == ["Cast"]


@pytest.mark.parametrize(("copies", "left"), [(1, ["Expand"]), (50, [])])
def test_by_default_a_larger_model_may_grow_more(copies, left):
    model = with_weights(
        "g () => (w, y) <int64[2] shape = {40, 256}> { y = Expand(row, shape) }",
        w=np.tile(WEIGHT, copies),
        row=WEIGHT[0],
    )
    assert [name for name in op_types(optimised(model, 1)) if name != "Identity"] == left
