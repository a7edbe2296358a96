"""A ConstantLike op of another dialect is a constant."""

import numpy as np
import onnxruntime
import pytest
from support.commands import npu_opt
from xdsl.dialects.builtin import BytesAttr, DenseIntOrFPElementsAttr, TensorType, f32, i1
from xdsl.interfaces import HasFolderInterface
from xdsl.irdl import IRDLOperation, irdl_op_definition, prop_def, result_def, traits_def
from xdsl.traits import ConstantLike

from xdsl_npu import api
from xdsl_npu.dialects.npu.ops.constant import constant_data


def function(body, result, arguments=""):
    return f"func.func @main({arguments}) -> {result} {{\n{body}\nfunc.return %out : {result}\n}}"


def optimized(text, *flags):
    return npu_opt(*flags or ("-O2", "--check"), stdin=text.encode()).succeeded()


@pytest.mark.parametrize(
    "literal, declared, expected",
    [
        ("2.0", "3xf32", np.full(3, 2, np.float32)),
        ("[0.0, -0.0, 0xFF800000]", "3xf32", np.array([0, -0.0, -np.inf], np.float32)),
        ("[true, false]", "2xi1", np.array([True, False])),
        ("true", "2xi1", np.array([True, True])),
        ("[255, 1]", "2xi8", np.array([-1, 1], np.int8)),
        ("[255, 1]", "2xui8", np.array([255, 1], np.uint8)),
        ("[1.5, -2.0]", "2xf16", np.array([1.5, -2], np.float16)),
        ('"0x0000803F"', "2xf32", np.ones(2, np.float32)),
        (str(list(range(300))), "300xi64", np.arange(300)),
    ],
    ids=lambda value: str(value)[:12],
)
def test_the_elements_fold_and_the_constant_goes(literal, declared, expected):
    body = f"%c = arith.constant dense<{literal}> : tensor<{declared}>\n"
    unranked = f"tensor<*x{declared.partition('x')[2]}>"
    text = optimized(function(f"{body}%out = npu.concat %c, %c {{axis = 0}} : {unranked}", unranked), "-O1")
    assert "arith" not in text and "concat" not in text
    assert api.run(api.parse(text), {})["result0"].tobytes() == np.tile(expected, 2).tobytes()


RESHAPED = function(
    """%shape = arith.constant dense<[3, -1]> : tensor<2xi64>
    %one = arith.constant dense<1.0> : tensor<f32>
    %same = npu.mul %x, %one : tensor<6xf32>
    %out = npu.reshape %same, %shape : tensor<*xf32>""",
    "tensor<*xf32>",
    "%x: tensor<6xf32>",
)


@pytest.mark.parametrize("flags", [(), ("-p", "shape-inference,canonicalize")])
def test_inference_and_patterns_read_the_elements(flags):
    text = optimized(RESHAPED, *flags)
    assert "-> tensor<3x2xf32>" in text and "npu.mul" not in text and "%one" not in text


def test_a_constant_that_another_op_reads_stays():
    body = """%c = arith.constant dense<2.0> : tensor<2xf32>
    %neg = npu.neg %c : tensor<2xf32>
    %out = arith.addf %neg, %c : tensor<2xf32>"""
    text = optimized(function(body, "tensor<2xf32>"))
    assert "arith.constant" in text and "npu.constant dense<-2.0>" in text


def test_export_writes_the_constants():
    session = onnxruntime.InferenceSession(api.to_proto(api.parse(RESHAPED)).SerializeToString())
    x = np.arange(6, dtype=np.float32)
    np.testing.assert_array_equal(session.run(None, {"arg0": x})[0], x.reshape(3, 2))


def test_mixed_precision_converts_the_weight():
    body = """%w = arith.constant dense<0.5> : tensor<64x64xf32>
    %out = npu.mat_mul %x, %w : tensor<4x64xf32>"""
    text = optimized(function(body, "tensor<4x64xf32>", "%x: tensor<4x64xf32>"), "--precision", "fp16")
    assert "dense<0.5> : tensor<64x64xf16>" in text and "arith" not in text


@irdl_op_definition
class TableOp(IRDLOperation, HasFolderInterface):
    name = "mine.table"
    entries = prop_def()
    result = result_def()
    traits = traits_def(ConstantLike())

    def fold(self):
        return (self.entries,)


def table(element, length, raw):
    declared = TensorType(element, [length])
    entries = DenseIntOrFPElementsAttr(declared, BytesAttr(raw))
    return constant_data(TableOp(properties={"entries": entries}, result_types=[declared]).result)


def test_any_dialect_and_only_bytes_that_fit_the_type():
    assert table(f32, 2, np.array([1, 2], np.float32).tobytes()).array().tolist() == [1, 2]
    assert table(i1, 3, b"\xff\x00\x01").array().tolist() == [True, False, True]
    assert table(f32, 3, bytes(8)) is None
    assert table(i1, 3, b"\x05") is None
