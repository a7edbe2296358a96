"""Elements of 4 and 2 bits, and scales that are only an exponent, against onnx and onnxruntime."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from support import oracle
from support.single_op import run
from xdsl.context import Context

from xdsl_npu import api
from xdsl_npu.dialects.npu import NpuError, ops
from xdsl_npu.dialects.npu.dtypes import BY_NAME, COMPACT, F32, I4, RUNNABLE, round_to, widen
from xdsl_npu.dialects.npu.ops.cast import convert
from xdsl_npu.dialects.npu.ops.quantized.gguf import FORMATS
from xdsl_npu.dialects.npu.tensors import data as tensor_data
from xdsl_npu.dialects.npu.tensors.data import ComputedData, FileData, TensorData
from xdsl_npu.interop.onnx.importer import from_proto
from xdsl_npu.interop.onnx.runtime import Session
from xdsl_npu.interpreter.arrays import load_arrays, write_arrays
from xdsl_npu.passes.precision.auto_cast import AutoCastPass

TYPES = sorted(COMPACT, key=str)
FIRST_OPSET = {"i4": 21, "ui4": 21, "f4E2M1FN": 23, "f8E8M0FNU": 24, "i2": 25, "ui2": 25}


def drawn(dtype, *shape):
    codes = np.random.default_rng(0).integers(0, min(1 << dtype.bits, 255), shape, np.uint8)
    return codes.view(dtype.numpy)


def module_of(tmp_path, text):
    (tmp_path / "m.mlir").write_text(text)
    return api.load(tmp_path / "m.mlir")


def function(tmp_path, source, target, body):
    head = f"func.func @main(%x: tensor<{source}>) -> tensor<{target}>"
    return module_of(tmp_path, f"{head} {{\n{body} : tensor<{target}>\nfunc.return %y : tensor<{target}>\n}}")


def with_weights(graph, opset, **weights):
    model = oracle.parse(graph, opset)
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_bytes_are_those_of_onnx_however_the_pieces_fall(dtype, monkeypatch):
    monkeypatch.setattr(tensor_data, "CHUNK_BYTES", 16)
    for shape in ((), (0,), (1,), (2,), (3,), (7, 5), (1001, 5)):
        for array in (drawn(dtype, *shape).T, np.broadcast_to(drawn(dtype, 1)[0], shape)):
            wanted = numpy_helper.from_array(np.array(array)).raw_data
            computed = ComputedData(dtype, array.shape, lambda array=array: array)
            there_and_back = computed.converted(F32).converted(dtype)
            for data in (TensorData.of(array), computed, there_and_back):
                assert b"".join(data.chunks()) == wanted
                assert (data.array().shape, data.array().tobytes()) == (array.shape, array.tobytes())


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_constants_go_through_text_and_weights_stay_packed_in_files(dtype, tmp_path):
    for array in (drawn(dtype, 1), drawn(dtype, 3, 5), drawn(dtype, 1).repeat(9), drawn(dtype, 67, 67)):
        model = with_weights("g () => (float[?] y) { y = Cast <to = 1> (w) }", 25, w=array.ravel())
        api.save(from_proto(model), tmp_path / "m.mlir")
        module = api.load(tmp_path / "m.mlir")
        (data,) = (op.data for op in module.walk() if isinstance(op, ops.ConstantOp))
        assert isinstance(data, FileData) == (array.size > 4096)
        assert api.to_proto(module).graph.initializer[0].raw_data == model.graph.initializer[0].raw_data
        np.testing.assert_array_equal(api.run(module, {})["y"], array.ravel().astype(np.float32))


@pytest.mark.parametrize(
    "literal, declared, wanted",
    [
        ('"0xF108"', "3xi4", [1, -1, -8]),
        ('"0x03"', "2xui4", [3, 0]),
        ("3", "2xui4", [3, 3]),
        ("-2", "7xi2", [-2] * 7),
        ("[0.5, -6.0, 0x3]", "3xf4E2M1FN", [0.5, -6, 1.5]),
        ("[0.25, 0xFF]", "2xf8E8M0FNU", [0.25, np.nan]),
        ("8", "1xi4", "doesn't fit i4"),
        ("5.0", "1xf4E2M1FN", "has no such value"),
        ("0.0", "1xf8E8M0FNU", "has no such value"),
        ('"0x33"', "5xi4", "take 3 bytes, not 1"),
    ],
)
def test_literals(literal, declared, wanted, tmp_path):
    body = f"%y = npu.constant dense<{literal}>"
    if isinstance(wanted, str):
        with pytest.raises(NpuError, match=wanted):
            function(tmp_path, "f32", declared, body)
    else:
        (got,) = api.run(function(tmp_path, "f32", declared, body), {"arg0": np.float32(0)}).values()
        np.testing.assert_array_equal(widen(got), wanted)


def test_a_type_that_claims_to_hold_a_compact_one_does():
    for dtype in TYPES:
        values = np.arange(1 << dtype.bits).astype(np.uint8).view(dtype.numpy)
        for wide in (wide for wide in RUNNABLE if wide.holds(dtype)):
            np.testing.assert_array_equal(widen(round_to(values, wide)), widen(values))


@pytest.mark.parametrize(
    "attributes",
    [f"to = {code}" for code in (21, 22, 25, 26)]
    + [f'to = 24, saturate = {s}, round_mode = "{m}"' for s in (0, 1) for m in ("up", "down", "nearest")],
)
def test_casts_round_and_overflow_as_in_onnxruntime(attributes):
    x = [0, 1e-40, 2**-127, 0.4, 0.5, 1, 1.4, 1.5, 2.5, 2.7, 7.6, 9, 100, np.inf, np.nan]
    x = np.float32([*x, 2e38] if "mode" in attributes else [*x, -0.5, -1.5, -9])
    graph = f"g (float[n] x) => (float[n] y) {{ c = Cast <{attributes}> (x) y = Cast <to = 1> (c) }}"
    model = oracle.parse(graph, 25)
    (wanted,) = oracle.run(model, {"x": x})
    np.testing.assert_array_equal(api.run(from_proto(model), {"x": x})["y"], wanted)
    np.testing.assert_array_equal(oracle.run(oracle.optimised(model, 3), {"x": x})[0], wanted)


@pytest.mark.parametrize("mode", ["none", "rint", "round", "floor", "ceil", "trunc"])
def test_a_cast_with_a_mode_exports_to_nodes_on_which_runtimes_agree(mode, tmp_path):
    x = np.float32([-20, -8.5, -2.5, -0.7, 0.5, 1.5, 2.5, 6.6, 7.5, 30])
    for saturate in (True,) if mode == "none" else (False, True):
        cast = f'%c = npu.cast %x {{mode = "{mode}", saturate = {str(saturate).lower()}}} : tensor<10xi4>'
        model = api.to_proto(function(tmp_path, "10xf32", "10xi8", f"{cast}\n%y = npu.cast %c"))
        wanted = widen(convert(x, I4, mode, saturate))
        np.testing.assert_array_equal(oracle.run(model, {"arg0": x})[0], wanted)
        np.testing.assert_array_equal(ReferenceEvaluator(model).run(None, {"arg0": x})[0], wanted)


@pytest.mark.parametrize("name", ["i4", "ui4", "i2", "ui2"])
def test_blocked_quantisation_agrees_with_onnxruntime(name):
    random = np.random.default_rng(1)
    x, scale = random.normal(0, 2, (5, 11)), random.uniform(0.3, 1, (5, 3))
    body = "q = QuantizeLinear <block_size = 4> (x, s, z) y = DequantizeLinear <block_size = 4> (q, s, z)"
    weights = {"s": np.float32(scale), "z": drawn(BY_NAME[name], 5, 3)}
    model = with_weights(f"g (float[5,11] x) => (float[5,11] y) {{ {body} }}", 25, **weights)
    feed = {"x": np.float32(x)}
    np.testing.assert_array_equal(api.run(from_proto(model), feed)["y"], oracle.run(model, feed)[0])


def test_microscaling_agrees_with_the_reference():
    body = """s = Cast <to = 24> (r) q = QuantizeLinear <block_size = 2, output_dtype = 23> (x, s)
        y = DequantizeLinear <block_size = 2, output_dtype = 1> (q, s)"""
    model = oracle.parse(f"g (float[1,4] x, float[1,2] r) => (float[1,4] y) {{ {body} }}", 25)
    feed = {"x": np.float32([[0.3, -9, 5, 100]]), "r": np.float32([[0.4, 3]])}
    wanted = ReferenceEvaluator(model).run(None, feed)[0]
    np.testing.assert_array_equal(api.run(from_proto(model), feed)["y"], wanted)


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_ops_that_move_data(dtype):
    x = drawn(dtype, 3, 5)
    assert run(ops.TransposeOp, x).tobytes() == x.T.tobytes()
    assert run(ops.ReshapeOp, x, [5, 3]).tobytes() == x.tobytes()
    assert run(ops.SizeOp, x) == 15
    padded = np.pad(x.view(np.uint8), ((1, 0), (0, 1)), constant_values=x.view(np.uint8)[0, 0])
    assert run(ops.PadOp, x, [1, 0, 0, 1], x[0, :1]).tobytes() == padded.tobytes()
    with pytest.raises(NpuError, match=f"cast {dtype} to a wider type first"):
        run(ops.AddOp, x, x)


@pytest.mark.parametrize(
    "reader", ["Cast <to = 1> (t)", "CastLike (t, s)", "DequantizeLinear (t, s)"], ids=lambda text: text[:8]
)
def test_folding_rearranges_a_weight_and_never_widens_it(reader):
    w = drawn(I4, 61, 67)
    graph = f"g () => (float[67,61] y) {{ t = Transpose (w) y = {reader} }}"
    result = oracle.optimised(with_weights(graph, 21, w=w, s=np.float32(2)), 3)
    assert len(oracle.op_types(result)) == 1
    assert (
        max((t.raw_data for t in result.graph.initializer), key=len) == numpy_helper.from_array(w.T).raw_data
    )


def test_a_fraction_is_not_folded_into_four_bits_as_runtimes_round_it_differently():
    for value, left in ((2.0, []), (2.5, ["Cast"])):
        model = with_weights("g () => (int4[1] y) { y = Cast <to = 22> (w) }", 21, w=np.float32([value]))
        assert oracle.op_types(oracle.optimised(model, 3)) == left


def test_transposes_become_no_reshape_which_onnxruntime_lacks_in_four_bits():
    body = """q = QuantizeLinear <output_dtype = 22> (x, s) a = Transpose <perm = [1, 0, 2]> (q)
        b = Transpose <perm = [0, 2, 1]> (a) y = Cast <to = 1> (b)"""
    model = with_weights(f"g (float[1,2,3] x) => (float[2,3,1] y) {{ {body} }}", 21, s=np.float32(1))
    feed = {"x": np.arange(6, dtype=np.float32).reshape(1, 2, 3)}
    np.testing.assert_array_equal(oracle.run(oracle.optimised(model, 3), feed), oracle.run(model, feed))


@pytest.mark.parametrize("name, first", FIRST_OPSET.items())
def test_an_opset_that_lacks_the_type_is_refused(name, first, tmp_path):
    module = function(tmp_path, f"3x{name}", "3xf32", "%y = npu.cast %x")
    onnx.checker.check_model(api.to_proto(module, opset=first), full_check=True)
    with pytest.raises(NpuError, match=f"opset {first}"):
        api.to_proto(module, opset=first - 1)


def test_inputs_and_outputs_are_wider_arrays_whose_values_fit(tmp_path):
    module = function(tmp_path, "3xi4", "3xi4", "%y = npu.transpose %x")
    with open(tmp_path / "y.npz", "wb") as file:
        write_arrays(file, api.run(module, {"arg0": np.array([-8, 0, 7])}))
    np.testing.assert_array_equal(
        load_arrays(tmp_path / "y.npz")["result0"], np.int8([-8, 0, 7]), strict=True
    )
    with pytest.raises(NpuError, match="values that i4 can't hold"):
        api.run(module, {"arg0": np.int8([0, 8, 0])})
    api.save(module, tmp_path / "m.onnx")
    x = np.array([-8, 0, 7], ml_dtypes.int4)
    assert Session(tmp_path / "m.onnx").run({"arg0": x})["result0"].tolist() == [-8, 0, 7]


def test_a_device_leaves_the_cast_to_the_host(tmp_path):
    module = function(tmp_path, "3xi4", "3xbf16", "%c = npu.cast %x : tensor<3xbf16>\n%y = npu.sqrt %c")
    AutoCastPass("ascend910b").apply(Context(), module)
    assert widen(api.run(module, {"arg0": np.int8([0, 1, 4])})["result0"]).tolist() == [0, 1, 2]
    with pytest.raises(NpuError, match="has no cast from i4"):
        AutoCastPass("ascend910b", strict=True).apply(Context(), module)


def test_bit_cast():
    assert widen(run(ops.BitCastOp, np.array([15, 1], ml_dtypes.uint4), to=22)).tolist() == [-1, 1]
    assert run(ops.BitCastOp, np.float16([[1, -2]]).T, to=4).tolist() == [[0x3C00], [0xC000]]
    with pytest.raises(NpuError, match="the 32 bits of f32 as the 16 of f16"):
        run(ops.BitCastOp, np.float32(1), to=10)


@pytest.mark.parametrize("name", FORMATS)
def test_gguf_blocks_decode_as_in_the_reference(name):
    block = FORMATS[name]
    x = np.random.default_rng(2).integers(0, 256, 64 * block.size, np.uint8)
    properties = {"format": f"gguf:{name}", "shape": [32, 2 * block.elements]}
    if block.decode is None:
        with pytest.raises(NpuError, match="needs a codebook"):
            run(ops.DequantizePackedOp, x, **properties)
        return
    with np.errstate(all="ignore"):
        node = helper.make_node("DequantizePacked", ["x"], ["y"], **properties)
        (wanted,) = ReferenceEvaluator(node).run(None, {"x": x})
    np.testing.assert_array_equal(run(ops.DequantizePackedOp, x, **properties), wanted, strict=True)


@pytest.mark.parametrize("axis, block, blocks", [(0, 2, (3, 11)), (-1, 4, (6, 3)), (1, 16, (6, 1))])
def test_a_blocked_dq_is_spelled_exactly(axis, block, blocks):
    scale = np.random.default_rng(1).uniform(0.3, 1, blocks).astype(np.float16)
    body = f"y = DequantizeLinear <axis = {axis}, block_size = {block}> (w, s, z)"
    head = f"g (float16{list(blocks)} s) => (float16[6,11] y)"
    model = with_weights(f"{head} {{ {body} }}", 21, w=drawn(I4, 6, 11), z=drawn(I4, *blocks))
    spelled = oracle.optimised(model, 1, without=["DequantizeLinear"])
    assert "DequantizeLinear" not in oracle.op_types(spelled)
    np.testing.assert_array_equal(oracle.run(spelled, {"s": scale}), oracle.run(model, {"s": scale}))
