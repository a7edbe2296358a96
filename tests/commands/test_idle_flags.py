"""A flag that changed nothing says so, and one that did something stays quiet."""

import onnx
import pytest
from support.commands import npu_opt
from support.oracle import op_types, parse

PLAIN = """g (float[n,2] x) => (float[n,2] y) <float[2,2] w = {1, 2, 3, 4}> {
    [product] h = MatMul(x, w)  [scores] y = Softmax(h) }"""
GROWING = """g (float[200,100] x) => (float[200,100] y) <int64[2] s = {200, 100}, float[2] c = {1, 2}> {
    t = Constant <value_ints = [10000]> ()  r = Tile(c, t)  big = Reshape(r, s)  y = Add(x, big) }"""
HALF = "g (float16[4] x) => (float16[4] y) { y = Relu(x) }"
BF16 = "g (bfloat16[4] x) => (bfloat16[4] y) { r = Sqrt(x)  y = Sqrt(r) }"
HUGE = "g (float[2,2] x) => (float[2,2] y) <float[2,2] w = {1e6, 0, 0, 1}> { [product] y = MatMul(x, w) }"
DEFAULTS = "g (float[2,2] x, float[2,2] w) => (float[2,2] y) <float[2,2] w = {{1, 2, 3, 4}}> {{ {} }}"
FP16 = "--precision", "fp16"


@pytest.fixture
def notes(tmp_path):
    def of(text, *flags, output="out.onnx"):
        onnx.save(parse(text), tmp_path / "in.onnx")
        outcome = npu_opt(tmp_path / "in.onnx", *flags, "-o", tmp_path / output)
        outcome.succeeded()
        return [line for line in outcome.err.splitlines() if line.startswith("note:")]

    return of


@pytest.mark.parametrize(
    ("text", "flags", "words"),
    [
        (PLAIN, ("--input-shape", "x=n,2"), "--input-shape x changed nothing"),
        (PLAIN, ("--cut-from", "x", "--cut-to", "y"), "--cut-from and --cut-to changed nothing"),
        (PLAIN, ("--freeze-defaults",), "no input has a default; --input-value"),
        (PLAIN, ("--fold-budget", "0"), "only with -O1"),
        (PLAIN, ("-O2", "--fold-budget", "99"), "folding needs 0 bytes"),
        (PLAIN, ("-O1", "--disable-pass", "npu-simplify"), "runs only with -O2"),
        (PLAIN, ("--disable-pass", "npu-auto-cast"), "runs only with --device"),
        (
            PLAIN,
            ("--dim", "n=1", "--disable-pass", "npu-specialize"),
            "--dim changed nothing: --disable-pass",
        ),
        (PLAIN, ("--opset", "17"), "already"),
        (PLAIN, ("--profile",), "write .mlir"),
        (PLAIN, ("--dim", "n=1", "--device", "ascend950"), "--device changed nothing"),
        (PLAIN, ("-O2", "--check", "--tolerance", "0.1"), "every pass is exact"),
        (
            PLAIN,
            (*FP16, "--narrow-op", "MatMul"),
            "--narrow-op MatMul changed nothing: it goes narrow anyway",
        ),
        (
            PLAIN,
            (*FP16, "--wide-node", "scores"),
            "--wide-node scores changed nothing: it stays in f32 anyway",
        ),
        (PLAIN, (*FP16, "--wide-op", "Conv"), "no such op computes in f32"),
        (HUGE, (*FP16, "--narrow-op", "MatMul", "--report", "precision"), "--narrow-node overrules that"),
        (HUGE, (*FP16, "--narrow-io"), "--narrow-io left these in f32: y"),
        (HALF, FP16, "left every op as it was"),
        (HALF, (*FP16, "--narrow-io", "--report", "precision"), "no input or output is f32"),
        (
            BF16.replace("Sqrt(r)", "Identity(r)"),
            ("--device", "ascend950", "--no-excess-precision"),
            "--no-excess",
        ),
        (DEFAULTS.format("t = Transpose(w)  y = MatMul(x, t)"), ("-O1",), "'w', weren't folded"),
    ],
)
def test_one_line_says_what_did_not_happen(notes, text, flags, words):
    (note,) = notes(text, *flags)
    assert words in note


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (PLAIN, ("-O3",)),
        (PLAIN, ("--dim", "n=1", "--cut-to", "h", "--opset", "18")),
        (PLAIN, ("--input-shape", "x=N,2", "--dim", "N=3")),
        (PLAIN, ("-O2", "--disable-pass", "npu-simplify")),
        (PLAIN, ("--device", "ascend950", "--report", "device")),
        (PLAIN, (*FP16, "--narrow-op", "Softmax", "--narrow-io")),
        (PLAIN, (*FP16, "--wide-node", "product", "--narrow-node", "scores")),
        (BF16, ("--device", "ascend950", "--no-excess-precision")),
        (DEFAULTS.format("y = MatMul(x, w)"), ("-O3",)),
        (DEFAULTS.format("t = Transpose(w)  y = MatMul(x, t)"), ("-O1", "--freeze-defaults")),
    ],
)
def test_a_run_in_which_every_flag_counts_is_quiet(notes, text, flags):
    assert notes(text, *flags) == []


def test_an_override_that_undoes_another_is_not_idle(notes):
    text = PLAIN.replace("y = Softmax(h)", "y = MatMul(h, w)")
    assert notes(text, *FP16, "--wide-op", "MatMul", "--narrow-node", "product") == []


def test_the_budget_that_the_note_names_is_enough(notes, tmp_path):
    (note,) = notes(GROWING, "-O3")
    assert "Tile" in op_types(onnx.load(tmp_path / "out.onnx"))
    budget = note.split("--fold-budget ")[1].split()[0]
    assert notes(GROWING, "-O3", "--fold-budget", budget) == []
    assert op_types(onnx.load(tmp_path / "out.onnx")) == ["Add"]


def test_doing_it_again_changes_nothing(notes, tmp_path):
    flags = "--dim", "n=1", "--profile"
    assert notes(PLAIN, *flags, output="once.mlir") == []
    again = npu_opt(tmp_path / "once.mlir", *flags).err
    assert "--dim n changed nothing" in again and "marked already" in again
