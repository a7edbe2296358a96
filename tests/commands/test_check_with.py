"""`--check-with onnxruntime` passes what is right, and fails on a wrong pass, import or export."""

import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.commands import npu_opt
from support.oracle import parse
from support.small_models import X, assert_is_product, product_model, save_with_external_data

from xdsl_npu.dialects.npu import ops
from xdsl_npu.interop.onnx import exporter, storage
from xdsl_npu.interpreter import Interpreter

CHECK = "--check-with", "onnxruntime"
FOLDS = """g (float[n,2] x) => (float[n,2] y) {
    c = Constant <value = float[2] {1, 2}> () e = Exp(c) y = Add(x, e) }"""


def save(graph, opset=17):
    onnx.save(parse(graph, opset), "m.onnx")


def contents():
    return {path: path.read_bytes() for path in Path().iterdir()}


def holds(*arguments, **options):
    outcome = npu_opt(*arguments, *CHECK, **options)
    assert outcome.status == 0 and outcome.err.count("the results hold in onnxruntime") == 1, outcome.err
    return outcome


def break_export(monkeypatch, old, new):
    real = exporter.export_model

    def export_model(*arguments):
        export = real(*arguments)
        for node in export.model.graph.node:
            node.op_type = new if node.op_type == old else node.op_type
        return export

    monkeypatch.setattr(exporter, "export_model", export_model)


@pytest.mark.parametrize(
    "flags",
    [
        "-O3 -o out.onnx",
        "-O2 -o out.onnxtxt",
        "-o m.onnx",
        "-t onnx",
        "--dim n=7 -o out.onnx",
        "-p npu-specialize{dims=Qn=7Q} -o out.onnx",
        "--precision fp16 --narrow-io -o out.onnx",
        "--check x.npz --tolerance 0 --opset 21 -o out.onnx",
    ],
)
def test_a_right_result_holds_without_the_interpreter(flags, monkeypatch):
    monkeypatch.setattr(Interpreter, "run_in_order", None)
    onnx.save(product_model(), "m.onnx"), np.savez("x.npz", x=X)
    holds("m.onnx", *flags.replace("Q", '"').split())


@pytest.mark.parametrize("output", ["out.onnx", "out.onnxtxt", "out.mlir", "out.dot", "-"])
def test_a_wrong_fold_fails_although_the_interpreter_agrees_with_it(output, monkeypatch):
    real = ops.ExpOp.evaluate
    monkeypatch.setattr(ops.ExpOp, "evaluate", lambda *given: [real(*given)[0] * np.float32(1.0001)])
    save(FOLDS), Path("out.onnx").write_text("old")
    before = contents()
    npu_opt("m.onnx", "-O1", "--check").succeeded()
    outcome = npu_opt("m.onnx", "-O1", *CHECK, "-o", output, "--report-json", "r.json")
    outcome.assert_refused("output 'y' changed", "of the peak, where 1e-05 is allowed")
    assert contents() == before and outcome.out == ""
    holds("m.onnx", "-O1", "--tolerance", "1e-3", "-o", output)


@pytest.mark.parametrize(("wrong", "words"), [("Abs", "output 'y' changed"), ("Not", "not the new model")])
@pytest.mark.parametrize("limit", [0, storage.MAX_MODEL_BYTES])
def test_a_wrong_export_leaves_no_new_file(wrong, words, limit, monkeypatch):
    monkeypatch.setattr(storage, "MAX_MODEL_BYTES", limit)
    Path("m.data").write_bytes(save_with_external_data(Path("m.onnx")))
    before = contents()
    with monkeypatch.context() as patch:
        break_export(patch, "Neg", wrong)
        for output in ("m.onnx", "out.onnx"):
            npu_opt("m.onnx", *CHECK, "-o", output).assert_refused(words)
    assert contents() == before
    holds("m.onnx", "-o", "out.onnx")
    assert Path("out.onnx.data").exists() == (limit == 0)
    assert_is_product("out.onnx")


@pytest.mark.parametrize(
    ("graph", "old", "new", "words"),
    [
        (
            "g (float[n] x) => (seq(float[n]) y) { a = Neg(x) y = SequenceConstruct(x, a) }",
            "Neg",
            "Abs",
            "in item 1",
        ),
        (
            "g (seq(float[3]) s) => (float[m] y) { a = ConcatFromSequence <axis = 0> (s) y = Neg(a) }",
            "Neg",
            "Abs",
            "output 'y'",
        ),
        (
            "g (float[n] x, string[n] s) => (string[n] y) { a = Neg(x) b = Cast <to = 8> (a) "
            "y = StringConcat(s, b) }",
            "Neg",
            "Abs",
            "became",
        ),
        (
            "g (float[n] x) => (bfloat16[n] y) { a = Neg(x) y = Cast <to = 16> (a) }",
            "Neg",
            "Abs",
            "output 'y'",
        ),
        (
            "g (bfloat16[n] x) => (float[n] y) { a = Cast <to = 1> (x) y = Neg(a) }",
            "Neg",
            "Abs",
            "output 'y'",
        ),
        (
            "g (int64[n] x) => (int64[n] y) { c = Constant <value = int64 {100000000}> () y = Add(c, x) }",
            "Add",
            "Sub",
            "output 'y'",
        ),
        (
            "g (float[n] x) => (float[n] y) { a = Identity(x) b = Identity(a) r = RandomNormalLike(b) "
            "y = Add(x, r) }",
            "Add",
            "Sub",
            "output 'y'",
        ),
    ],
)
def test_sequences_strings_narrow_types_integers_and_random_ops(graph, old, new, words, monkeypatch):
    save(graph, 20)
    holds("m.onnx", "-O2", "-o", "out.onnx")
    break_export(monkeypatch, old, new)
    npu_opt("m.onnx", "-O2", *CHECK, "-o", "out.onnx").assert_refused(words)


def test_strings_may_be_given():
    save("g (string[n] s) => (string[n] y) { y = StringConcat(s, s) }", 20)
    np.savez("x.npz", s=np.array(["a", "bc"]))
    holds("m.onnx", "--check", "x.npz", "-o", "out.onnx")


def test_text_and_standard_input_with_external_data():
    Path("m.data").write_bytes(save_with_external_data(Path("m.onnx")))
    holds("-f", "onnx", "-O1", "-o", "out.onnxtxt", stdin=Path("m.onnx").read_bytes())
    assert "output is not ONNX" in holds("out.onnxtxt", "-o", "out.mlir").err
    assert "input is not ONNX" in holds("out.mlir", "-O3", "-o", "out.onnx").err
    assert "stops before npu-to-linalg" in holds("out.mlir", "-p", "npu-to-linalg").err


def test_frozen_defaults():
    save("g (float[2] x, float[2] w = {1, 2}) => (float[2] y) { y = Add(x, w) }")
    holds("m.onnx", "--freeze-defaults", "-o", "out.onnx")
    np.savez("x.npz", x=X[0, :2], w=X[1, :2])
    holds("m.onnx", "--check", "x.npz", "-o", "out.onnx")
    npu_opt("m.onnx", "--freeze-defaults", "--check", "x.npz", *CHECK).assert_refused(
        "no input 'w'", "frozen"
    )


def test_what_cannot_be_checked_is_an_error(monkeypatch):
    model = parse("g (float[2] x) => (float[2] y) { y = acme.Magic(x) }")
    model.opset_import.add(domain="acme", version=1)
    onnx.save(model, "m.onnx")
    npu_opt("m.onnx", *CHECK, "-o", "out.onnx").assert_refused("can't run the original", "Magic")
    save(FOLDS), np.savez("x.npz", z=X)
    npu_opt("m.onnx", *CHECK, "--check", "x.npz", "-o", "out.onnx").assert_refused("no input 'z'", "x.npz")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    npu_opt("m.onnx", *CHECK, "-o", "out.onnx").assert_refused("pip install 'xdsl-npu[onnxruntime]'")
    assert not Path("out.onnx").exists()
