"""An op goes narrow only if its opset allows that and onnxruntime can still run it."""

import numpy as np
import onnx
import pytest
from support.commands import npu_opt
from support.float_graphs import after
from support.oracle import parse, run

from xdsl_npu.dialects.npu.ops.common.elementwise import ElementwiseOp
from xdsl_npu.interop.onnx.catalog import standard_ops
from xdsl_npu.interop.onnx.exporter import to_proto
from xdsl_npu.interop.onnx.importer import from_proto
from xdsl_npu.interop.onnx.schemas import history
from xdsl_npu.passes.precision.mixed import MixedPrecisionPass

FEED = {"x": np.float32([[[[0.25, 0.5], [0.75, 0.125]]]])}
CONSTANTS = """float[2,2] w = {1, 0, 0, 1}, float[1,1,1,1] k = {1}, float[1] one = {1}, int64[1] first = {1},
    int64[1,1,2,2] at = {0,0,0,0}, int64[1,1] row = {0}, int64[8] pads = {0,0,1,0,0,0,0,0},
    float[4] scales = {1,1,2,1}, float[1,4] rois = {0,0,1,1}, int64[1] zero = {0}, int64 axis = {3}"""


def calls():
    for name, op in standard_ops().items():
        newest = history(name)[-1]
        if issubclass(op, ElementwiseOp) and name != "Cast" and newest.inputs[0] & 2 and name != "Mod":
            yield f"{name}(a, a)" if len(newest.inputs) == 2 else f"{name}(a)"
        elif name.startswith(("Reduce", "Global")) or name in ("Softmax", "LogSoftmax", "LpNormalization"):
            yield f"{name}(a)"
    for reduction in ("none", "add", "mul", "max", "min"):
        yield f'ScatterND <reduction = "{reduction}"> (a, row, a)'
        yield f'ScatterElements <reduction = "{reduction}"> (a, at, a)'
    yield from (f'Pad <mode = "{mode}"> (a, pads)' for mode in ("constant", "reflect", "edge", "wrap"))
    yield from (f'Resize <mode = "{mode}"> (a, "", scales)' for mode in ("nearest", "linear", "cubic"))
    yield from (f"{name} <kernel_shape = [1, 1]> (a)" for name in ("MaxPool", "AveragePool", "LpPool"))
    yield from ("Conv(a, k)", "ConvTranspose(a, k)", "Trilu(a)", "CumSum(a, axis)", "GatherElements(a, at)")
    yield from (
        "InstanceNormalization(a, one, one)",
        "BatchNormalization(a, one, one, one, one)",
        "ArgMax(a)",
    )


def model_of(body, opset):
    return parse(
        f"g (float[1,1,2,2] x) => (float[n,c,h,m] y) <{CONSTANTS}> {{ a = MatMul(x, w) {body} }}", opset
    )


@pytest.mark.parametrize("call", list(calls()))
def test_each_op_still_runs_in_fp16_at_its_own_opset(call):
    name, tried = call.split("(")[0].split()[0], 0
    for opset in sorted({min(max(schema.since, 9), 21) for schema in history(name)}):
        model = model_of(f"b = {call} c = Cast <to = 1> (b) y = Mul(c, k)", opset)
        try:
            onnx.checker.check_model(model, full_check=True)
            (want,) = run(model, FEED)
        except Exception:  # This form came in a later opset.
            continue
        if (opset < 19 and "wrap" in call) or (opset < 18 and ('"max"' in call or '"min"' in call)):
            continue
        result = to_proto(after(MixedPrecisionPass(narrow_ops=(name,)), from_proto(model)))
        onnx.checker.check_model(result, full_check=True)
        assert result.opset_import[0].version == opset
        np.testing.assert_allclose(run(result, FEED)[0], want, rtol=0.01, atol=0.01)
        tried += 1
    assert tried or history(name)[0].since > 21


@pytest.mark.parametrize(
    ("precision", "opset", "body", "op", "detail"),
    [
        ("fp16", 13, "m = IsInf(a) y = Where(m, k, a)", "npu.is_inf", "opset 13 has no IsInf in f16"),
        ("fp16", 18, 'y = ScatterND <reduction = "add"> (a, row, a)', "npu.scatter_nd", "onnxruntime can't"),
        (
            "bf16",
            13,
            "b = Conv(a, k) y, m, v, sm, sv = BatchNormalization(b, one, one, one, one)",
            "npu.conv",
            "the carried BatchNormalization can't",
        ),
    ],
)
def test_the_report_says_what_lacks_the_type(precision, opset, body, op, detail):
    module, conversion = from_proto(model_of(body, opset)), MixedPrecisionPass(precision)
    decisions = {decision.op: decision for decision in conversion.decisions(module)}
    assert (decisions[op].dtype, decisions[op].cause) == ("f32", "unsupported")
    assert detail in decisions[op].detail
    assert decisions["npu.mat_mul"].dtype != "f32"
    result = to_proto(after(conversion, module))
    onnx.checker.check_model(result, full_check=True)
    assert result.opset_import[0].version == opset


def test_a_conversion_that_a_carried_op_prevents_says_so(tmp_path):
    body = "body = b (float[2,2] r) => (float[2,2] s) { s = Neg(r) }"
    model = model_of(f'y = Scan <num_scan_inputs = 1, {body}> ("", a)', 8)
    onnx.save(model, source := tmp_path / "old.onnx")
    flags = source, "--precision", "bf16", "-o", tmp_path / "out.onnx"
    assert "left every op as it was" in npu_opt(*flags).err
    outcome = npu_opt(*flags, "--report", "precision")
    assert outcome.status == 0
    assert "opset 8 has no bf16, and the carried Scan can't move to opset 9" in outcome.out + outcome.err
