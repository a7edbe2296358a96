"""--opset, both ways."""

import numpy as np
import onnx
import pytest
from support.commands import npu_opt
from support.oracle import op_types, optimised, parse, run
from support.spelling import assert_same, fitted, types_in

from xdsl_npu import api

RANDOM = np.random.default_rng(0)


def xs(*shapes):
    return [{"x": RANDOM.standard_normal(shape).astype(np.float32)} for shape in shapes]


def versions(model):
    return model.opset_import[0].version, model.ir_version


BLOCK = """g (float[b,s,8] x) => (float[b,s,8] y)
  <float[8] w = {1, 2, 3, 4, 4, 3, 2, 1}, int64[1] last = {-1}, int64[2] heads = {2, 4},
   int64[2] pads = {1, 0}> {
  n = RMSNormalization (x, w)
  front = Shape <end = 2> (x)
  target = Concat <axis = 0> (front, heads)
  split = Reshape <allowzero = 1> (n, target)
  q = Transpose <perm = [0, 2, 1, 3]> (split)
  kept = Trilu <upper = 0> (q)
  scores = Softmax <axis = 1> (kept)
  back = Transpose <perm = [0, 2, 1, 3]> (scores)
  whole = Shape (x)
  flat = Reshape <allowzero = 1> (back, whole)
  u, v, t = Split <axis = -1, num_outputs = 3> (flat)
  wide = Pad (t, pads, "", last)
  sum = Sum (u, v, wide)
  mean = ReduceMean (sum, last)
  g = Gelu (x)
  m = Mish (mean)
  y = Add (g, m)
}"""


@pytest.mark.parametrize("level", [0, 3])
@pytest.mark.parametrize("opset, ir_version", [(18, 8), (13, 7), (11, 6)])
def test_a_model_is_lowered(opset, ir_version, level):
    result = fitted(parse(BLOCK, 23), xs((2, 3, 8), (1, 1, 8)), level, opset=opset)
    assert versions(result) == (opset, ir_version)


@pytest.mark.parametrize("level", [0, 3])
def test_a_lowered_reshape_still_takes_empty_tensors(level):
    model = parse("""g (float[a,b,4] x) => (float[4,b,a] y) <int64[3] order = {2, 1, 0}> {
      sizes = Shape (x) target = Gather (sizes, order) y = Reshape <allowzero = 1> (x, target) }""")
    fitted(model, xs((2, 3, 4), (0, 3, 4), (2, 0, 4), (0, 0, 4)), level, opset=11)


def test_rewrites_see_the_opset_from_the_start():
    model = parse(
        """g (float[n,4] x) => (float[n,4] y) <float two = {2}, float eps = {1e-5}, float[4] g = {1,2,3,4}> {
          m = ReduceMean <axes = [-1]> (x) d = Sub (x, m) p = Pow (d, two) v = ReduceMean <axes = [-1]> (p)
          e = Add (v, eps) r = Sqrt (e) q = Div (d, r) y = Mul (q, g) }""",
        14,
    )
    raised = fitted(model, xs((3, 4)), 3, opset=17)
    assert op_types(raised) == ["LayerNormalization"]
    assert "LayerNormalization" not in types_in(fitted(raised, xs((3, 4)), 3, opset=16))


def test_four_bit_weights_stay_quantized():
    model = parse(
        """g (float[1,2] x) => (float[1,2] y) <int4[2,2] w = {0}, float[2] s = {0.5, 2}> {
          d = DequantizeLinear (w, s) y = MatMul (x, d) }""",
        21,
    )
    model.graph.initializer[0].CopyFrom(
        onnx.helper.make_tensor("w", onnx.TensorProto.INT4, (2, 2), [-8, 7, 1, -1])
    )
    result = fitted(model, xs((1, 2)), opset=13)
    assert op_types(result) == ["DequantizeLinear", "MatMul"] and versions(result) == (13, 7)


def test_a_carried_op_moves_only_where_it_means_the_same():
    kept = fitted(parse("g (float[3] x) => (float[3] y) { y = Softsign (x) }", 22), xs(3), opset=11)
    assert op_types(kept) == ["Softsign"]
    strings = parse("g (string[2] x) => (string[1,2] y) <int64[1] a = {0}> { y = Unsqueeze (x, a) }", 21)
    fitted(strings, [{"x": np.array(["a", "b"], object)}], opset=11)
    for node, words in (("Equal (x, x)", "strings came in opset 19"), ("StringConcat (x, x)", "opset 20")):
        kind = "bool" if node.startswith("Equal") else "string"
        with pytest.raises(api.NpuError, match=f"gives 'y'.*{words}"):
            optimised(parse(f"g (string[2] x) => ({kind}[2] y) {{ y = {node} }}", 21), 0, opset=17)


def test_a_carried_op_keeps_its_old_terms_through_text():
    model = parse(
        "g (float[1,1,2,2] x) => (float[1,1,2,2] y) { y = ImageScaler <scale = 2.0, bias = [1.0]> (x) }", 8
    )
    module = api.from_proto(model)
    api.optimize(module, api.pipeline(0, opset=13))
    result, (feed,) = api.to_proto(api.parse(api.to_text(module))), xs((1, 1, 2, 2))
    assert op_types(result) == ["Mul", "Add"]
    assert_same(run(result, feed), run(model, feed))


def test_an_op_that_folds_away_prevents_nothing():
    model = parse(
        """g (float[3] x) => (float[3] y) <bool c = {1}> {
          y = If (c) <then_branch = a () => (float[3] p) { p = Neg (x) },
                      else_branch = b () => (float[3] q) { q = BitCast <to = 1> (x) }> }""",
        26,
    )
    assert op_types(optimised(model, 1, opset=17)) == ["Neg"]
    with pytest.raises(api.NpuError, match=r"gives 'q'.*BitCast came in opset 26"):
        optimised(model, 0, opset=17)


def test_saving_lowers_a_copy(tmp_path):
    model, (feed,) = parse("g (float[3] x) => (float[3] y) { y = Gelu (x) }", 20), xs(3)
    module = api.from_proto(model)
    api.save(module, tmp_path / "low.onnx", opset=13)
    for result in (onnx.load(tmp_path / "low.onnx"), api.to_proto(module, opset=13)):
        assert versions(result) == (13, 7)
        assert_same(run(result, feed), run(model, feed))
    assert op_types(api.to_proto(module)) == ["Gelu"]


def test_the_command(tmp_path):
    source, output = tmp_path / "in.onnx", tmp_path / "out.onnx"
    onnx.save(parse(BLOCK, 23), source)
    for check in (["--check"], ["--check-with", "onnxruntime"]):
        npu_opt(source, "-O2", "--opset", 13, "-o", output, *check).succeeded()
    assert "npu.opset = 13" in npu_opt(source, "--opset", 13).succeeded()
    for opset in (0, 6, 99):
        npu_opt(source, "--opset", opset, "-o", output).assert_refused(f"opset {opset}", "from 7")
    npu_opt(source, "-p", "npu-set-opset").assert_refused("version=17")


def test_what_onnxruntime_lacks_at_the_lower_opset_is_spelled_too():
    model = parse("g (double[3] x) => (double[3] y) <double low = {0}> { y = Clip (x, low) }", 13)
    assert "Clip" not in types_in(fitted(model, [{"x": np.array([-1, 2, np.inf])}], opset=11))
