"""The engine that tries spellings, and --without-op."""

import numpy as np
import onnx
import pytest
from support.commands import npu_opt
from support.oracle import op_types, parse, run
from support.spelling import assert_same, fitted, types_in

from xdsl_npu import api
from xdsl_npu.dialects.npu import Inference, NpuError, ops
from xdsl_npu.passes.fit.spelling import spell_refused
from xdsl_npu.passes.fit.spellings.base import Declined, Spelling, term

X = {"x": np.array([[-3, -0.5, 0], [0.25, 2, 90]], np.float32)}


def spell(module, *refused, extra=()):
    function = api.entry_function(module)

    def refusal(op):
        return f"the chip lacks {op.name}" if isinstance(op, refused) else None

    outcome = spell_refused(function, Inference.of(function), refusal, extra)
    api.verify(module)
    return outcome


def softplus_model():
    model = parse("g (float[n,3] x) => (float[n,3] y) { s = Softplus (x) y = Neg (s) }")
    model.graph.node[0].name = "act"
    return model


def test_a_spelling_keeps_the_names_and_says_that_it_rounds():
    module = api.from_proto(softplus_model())
    outcome = spell(module, ops.SoftplusOp)
    assert (outcome.refused, outcome.spelled, outcome.is_exact) == ([], 1, False)
    *spelled, last = api.to_proto(module).graph.node
    assert list(last.input) == list(spelled[-1].output) == ["s"]
    assert all(node.name.startswith("act") for node in spelled)


def test_an_exact_spelling_says_so():
    outcome = spell(api.from_proto(parse("g (float[3] x) => (float[3] y) { y = Relu (x) }")), ops.ReluOp)
    assert (outcome.spelled, outcome.is_exact) == (1, True)


def test_a_failure_leaves_the_graph_as_it_was_and_gives_every_reason():
    class Never(Spelling):
        roots = (ops.SoftplusOp,)

        def spell(self, op, edit):
            abs(term(op.x, edit))
            raise Declined("the moon is full")

    module = api.from_proto(softplus_model())
    before = api.to_text(module)
    outcome = spell(module, ops.SoftplusOp, ops.ReluOp, ops.LogOp, extra=[Never()])
    assert api.to_text(module) == before and outcome.is_exact
    assert [refused.explanation for refused in outcome.refused] == [
        "the chip lacks npu.softplus, and the moon is full; "
        "its spelling needs npu.log, but the chip lacks npu.log"
    ]


def test_spellings_that_lead_to_each_other_end():
    module = api.from_proto(parse("g (float[3] x) => (float[1] y) { y = ReduceMin (x) }"))
    (refused,) = spell(module, ops.ReduceMinOp, ops.ReduceMaxOp).refused
    assert isinstance(refused.op, ops.ReduceMinOp)


def test_a_refused_op_of_constants_is_folded():
    model = parse("g (float[2,3] x) => (float[2,3] y) <float[3] c = {1,2,3}> { e = Sin (c) y = Add (x, e) }")
    assert op_types(fitted(model, [X], without=["Sin"])) == ["Add"]


def test_control_edges_stay():
    module = api.parse("""func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
      %t = npu.start_of_sequence : !npu.token
      %y = npu.hard_swish %x after(%t) : tensor<4xf32>
      func.return %y : tensor<4xf32>
    }""")
    assert spell(module, ops.HardSwishOp, ops.HardSigmoidOp).refused == []
    first = next(op for op in module.walk() if isinstance(op, ops.MulOp))
    assert first.tokens or first.b.owner.tokens


def test_regions_and_composites():
    model = parse(
        """g (float[2,3] x, bool c) => (float[2,3] y) {
          y = If (c) <then_branch = a () => (float[2,3] p) { p = Mish (x) },
                      else_branch = b () => (float[2,3] q) { q = Softplus (x) }>
        }""",
        18,
    )
    fitted(model, [X | {"c": np.array(c)} for c in (True, False)], without=["Mish", "Softplus"])


@pytest.mark.parametrize("name", ["Gelu", "com.microsoft.Gelu"])
def test_a_vendor_op_is_expanded(name):
    model = parse("g (float[2,3] x) => (float[2,3] y) { y = com.microsoft.Gelu (x) }")
    model.opset_import.add(domain="com.microsoft", version=1)
    result = fitted(model, [X], without=[name])
    assert "Gelu" not in types_in(result) and result.opset_import[0].version == 17


@pytest.mark.parametrize("level", [0, 3])
def test_nodes_that_export_adds_are_left_out_too(level):
    model = parse("""g (float[2,3] x) => (float[2,3] y, float[2,3] z, float[2,3] w) {
      c = Constant <value_float = 2.0> () y = Identity (x) z = Mul (x, c) w = Identity (z) }""")
    fitted(model, [X], level, without=["Identity", "Constant"])


def test_a_pack_counts_as_the_nodes_that_it_is_written_as():
    model = parse("""g (float[2,3] x) => (float[2,2,3] y) <int64[1] a = {0}> {
      u = Unsqueeze (x, a) y = Concat <axis = 0> (u, u) }""")
    with pytest.raises(NpuError, match=r"npu\.pack.*Concat is excluded"):
        api.optimize(api.from_proto(model), api.pipeline(0, without_ops=["Concat"]))


def command(tmp_path, model, *flags):
    onnx.save(model, tmp_path / "in.onnx")
    return npu_opt(tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", *flags)


def test_later_passes_do_not_bring_the_op_back(tmp_path):
    model = parse("g (float[2,3] x) => (float[2,3] y) { y = HardSwish (x) }")
    outcome = command(
        tmp_path, model, "--without-op", "HardSwish", "-p", "npu-simplify{fuse=true}", "--check"
    )
    result = onnx.load(tmp_path / "out.onnx")
    assert "HardSwish" not in types_in(result) and "note" not in outcome.err
    assert_same(run(result, X), run(model, X))


def test_the_messages_of_the_flag(tmp_path):
    model = softplus_model()
    command(tmp_path, model, "--without-op", "softplux").assert_refused("did you mean 'Softplus'")
    command(tmp_path, model, "--without-op", "com.microsoft.Gelo").assert_refused("'com.microsoft.Gelu'")
    both = command(tmp_path, model, "--without-op", "Softplus", "--without-op", "Log")
    both.assert_refused("'act'", "needs npu.log, but Log is excluded")
    assert not (tmp_path / "out.onnx").exists()
    assert "--without-op Conv changed nothing" in command(tmp_path, model, "--without-op", "Conv").err


def test_ops_without_a_node_of_their_own_are_spelled_too():
    module = api.parse("""func.func @main(%x: tensor<?x3xf32>) -> tensor<?x2xf32> {
      %a, %b, %c = npu.unpack %x {axis = -1} : tensor<?xf32>, tensor<?xf32>, tensor<?xf32>
      %y = npu.pack %c, %a {axis = -1} : tensor<?x2xf32>
      func.return %y : tensor<?x2xf32>
    }""")
    api.optimize(module, api.pipeline(0, without_ops=["Split", "Unsqueeze"]))
    result = api.to_proto(module)
    assert types_in(result).isdisjoint(("Split", "Unsqueeze"))
    assert_same(run(result, {"arg0": X["x"]}), [X["x"][:, [2, 0]]])


def test_a_load_counts_as_the_nodes_that_it_is_written_as(tmp_path):
    model = parse("""g (float[2,3] x) => (float[2,2] y) <int64[1] a = {1}, int64[1] b = {3}> {
      s = Slice (x, a, b, a) y = Transpose (s) }""")
    command(tmp_path, model, "-p", "npu-form-loads,npu-fit{without=Conv}", "-t", "mlir").succeeded()
    assert "npu.load" in (tmp_path / "out.onnx").read_text()
    refused = command(tmp_path, model, "-p", "npu-form-loads,npu-fit{without=Slice,Gather}")
    refused.assert_refused("npu.load", "Slice is excluded")
