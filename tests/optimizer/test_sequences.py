"""Sequences and optionals, against onnxruntime: as they are, and once they have become plain tensors."""

import re

import numpy as np
import onnx
import pytest
from support.commands import npu_diff, npu_opt, npu_run
from support.oracle import optimised_module, parse, run

from xdsl_npu import api
from xdsl_npu.dialects.npu import NpuError, OpaqueOp
from xdsl_npu.interop.onnx.graph_names import graphs_under

CONSTANTS = """<int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 three = {3}, int64 last = {-1},
    int32 short = {2}, int64[2] sizes = {1, 3}, int64[1] first = {0}, int64[1] second = {1},
    bool yes = {1}>"""
ON_CONTAINERS = re.compile("Sequence|Optional")


def model_of(nodes, result="float[] y", opset=17):
    return parse(f"g (float[n,4] x, int64 k) => ({result}) {CONSTANTS} {{ {nodes} }}", opset)


def feeds():
    for rows, k in ((3, 1), (4, 2)):
        yield {"x": np.arange(rows * 4, dtype=np.float32).reshape(rows, 4) - 3, "k": np.array(k)}


def assert_same(got, want):
    assert type(got) is type(want)
    if isinstance(want, list):
        for a, b in zip(got, want, strict=True):
            assert_same(a, b)
    elif want is not None:
        np.testing.assert_array_equal(got, want, strict=True)


def container_ops_left(model):
    """The ops on containers after -O3, having held the interpreter and each level against onnxruntime."""
    for level in (0, 3):
        module = optimised_module(model, level)
        assert not any(isinstance(op, OpaqueOp) for op in module.walk())
        exported = api.to_proto(module)
        assert exported.opset_import == model.opset_import
        for feed in feeds():
            expected = run(model, feed)
            assert_same(run(exported, feed), expected)
            assert_same(list(api.run(module, feed).values()), expected)
    nodes = (node for graph in graphs_under(exported.graph) for node in graph.node)
    return [node.op_type for node in nodes if ON_CONTAINERS.search(node.op_type)]


def loop(body, join, trips="k"):
    return f"""e = SequenceEmpty()
        s, h = Loop({trips}, yes, e, x) <body = b (int64 i, bool c, seq(float[]) q, float[] a)
            => (bool d, seq(float[]) r, float[] a2) {{ d = Identity(c) a2 = Add(a, a) {body} }}>
        {join}"""


APPEND = "r = SequenceInsert(q, a2)"
UNBIND = "s = SplitToSequence <axis = 1, keepdims = 0> (x)"
PLAIN = {
    "unbind": f"{UNBIND} a = SequenceAt(s, zero) b = SequenceAt(s, last) y = Mul(a, b)",
    "unbind a named axis": "s = SplitToSequence <keepdims = 0> (x) y = SequenceAt(s, last)",
    "unbind, read anywhere": f"{UNBIND} y = SequenceAt(s, k)",
    "rows, read anywhere": "s = SplitToSequence(x) y = SequenceAt(s, k)",
    "split by a size": "s = SplitToSequence <axis = -1> (x, three) y = SequenceAt(s, last)",
    "split a named axis": "s = SplitToSequence(x, short) y = SequenceAt(s, one)",
    "split by a computed size": "s = SplitToSequence(x, k) y = SequenceAt(s, one)",
    "split by sizes": """s = SplitToSequence <axis = 1> (x, sizes)
        a = SequenceAt(s, zero) b = SequenceAt(s, one) y = Add(a, b)""",
    "split by computed sizes": """v = Unsqueeze(k, first) m = Shape <end = 1> (x) w = Sub(m, v)
        both = Concat <axis = 0> (v, w) s = SplitToSequence(x, both) y = SequenceAt(s, last)""",
    "split and join": "s = SplitToSequence(x, two) y = ConcatFromSequence <axis = -2> (s)",
    "unbind and stack elsewhere": f"{UNBIND} y = ConcatFromSequence <axis = 0, new_axis = 1> (s)",
    "append and stack": """e = SequenceEmpty() n = Neg(x) a = SequenceInsert(e, x) b = SequenceInsert(a, n)
        y = ConcatFromSequence <axis = -1, new_axis = 1> (b)""",
    "two appends to one list": """n = Neg(x) s = SequenceConstruct(x) a = SequenceInsert(s, n)
        b = SequenceInsert(s, x) p = ConcatFromSequence <axis = 0> (a) q = ConcatFromSequence <axis = 0> (b)
        y = Sub(p, q)""",
    "insert and erase": """n = Neg(x) m = Abs(x) s = SequenceConstruct(x, n) a = SequenceInsert(s, m, last)
        b = SequenceErase(a, zero) c = SequenceInsert(b, x, zero) d = SequenceErase(c) e = Identity(d)
        f = SequenceInsert(e, x) y = ConcatFromSequence <axis = 1> (f)""",
    "a position from the length": """n = Neg(x) s = SequenceConstruct(x, n) l = SequenceLength(s)
        p = Sub(l, one) y = SequenceAt(s, p)""",
    "a loop over rows": """s = SplitToSequence <keepdims = 0> (x) l = SequenceLength(s)
        y = Loop(l, yes) <body = b (int64 i, bool c) => (bool d, float[] t) {
            d = Identity(c) r = SequenceAt(s, i) t = Neg(r) }>""",
    "a loop that stacks": loop(APPEND, "y = ConcatFromSequence <axis = 0, new_axis = 1> (s)"),
    "a loop that stacks last": loop(
        APPEND, "j = ConcatFromSequence <axis = -1, new_axis = 1> (s) y = Neg(j)"
    ),
    "a loop that joins": loop(APPEND, "y = ConcatFromSequence <axis = 1> (s)"),
    "a loop that joins steps": loop(
        "t = Unsqueeze(a2, second) r = SequenceInsert(q, t)",
        "j = ConcatFromSequence <axis = 1> (s) y = Neg(j)",
    ),
    "an optional that is there": """o = Optional(x) has = OptionalHasElement(o)
        y = If(has) <then_branch = t () => (float[] a) { a = OptionalGetElement(o) },
            else_branch = e () => (float[] b) { b = Neg(x) }>""",
    "an optional that is not": """o = Optional <type = float[4]> () has = OptionalHasElement(o)
        y = If(has) <then_branch = t () => (float[] a) { a = OptionalGetElement(o) },
            else_branch = e () => (float[] b) { b = Neg(x) }>""",
    "an optional list": """s = SequenceConstruct(x) o = Optional(s) t = OptionalGetElement(o)
        y = SequenceAt(t, zero)""",
}
KEPT = {
    "a computed position": "n = Neg(x) s = SequenceConstruct(x, n, x) y = SequenceAt(s, k)",
    "a computed insert": """n = Neg(x) s = SequenceConstruct(x, x) t = SequenceInsert(s, n, k)
        y = SequenceAt(t, one)""",
    "the last of a named axis": "s = SplitToSequence(x, two) y = SequenceAt(s, last)",
    "growing rows": loop(
        "j = Add(i, second) t = Slice(a2, first, j) r = SequenceInsert(q, t)",
        "y = ConcatFromSequence <axis = 0> (s)",
    ),
    "a loop that prepends": loop("r = SequenceInsert(q, a2, zero)", "y = ConcatFromSequence <axis = 1> (s)"),
    "a loop that is indexed": loop(APPEND, "y = SequenceAt(s, last)"),
    "ragged rows that are never stacked": loop(
        "j = Add(i, second) t = Slice(a2, first, j) r = SequenceInsert(q, t)",
        """no = Less(k, zero) y = If(no) <
            then_branch = t () => (float[] u) { u = ConcatFromSequence <axis = 0, new_axis = 1> (s) },
            else_branch = f () => (float[] v) { v = Neg(h) }>""",
    ),
    "a join that would fail": """t = Transpose(x) u = Unsqueeze(t, first) s = SequenceConstruct(x, u)
        no = Less(k, zero) y = If(no) <
            then_branch = t () => (float[] a) { a = ConcatFromSequence <axis = 0> (s) },
            else_branch = f () => (float[] b) { b = Neg(x) }>""",
    "a map": """s = SplitToSequence(x, two) m = SequenceMap(s, x) <body = b (float[] a, float[] w)
        => (float[] r) { r = Concat <axis = 0> (a, w) }> y = ConcatFromSequence <axis = 0> (m)""",
}


@pytest.mark.parametrize("case", PLAIN)
def test_a_container_with_known_contents_becomes_tensors(case):
    assert container_ops_left(model_of(PLAIN[case])) == []


@pytest.mark.parametrize("case", KEPT)
def test_any_other_container_stays_and_runs(case):
    assert container_ops_left(model_of(KEPT[case])) != []


@pytest.mark.parametrize("case", ["unbind", "split by sizes", "split by a size", "append and stack"])
def test_the_oldest_opset_with_sequences_is_kept(case):
    assert container_ops_left(model_of(PLAIN[case], opset=11)) == []


def test_a_split_that_runtimes_disagree_on_is_left_to_them():
    model = model_of("s = SplitToSequence <keepdims = 0> (x, one) y = SequenceAt(s, zero)")
    feed = next(feeds())
    assert_same(run(api.to_proto(optimised_module(model, 3)), feed), run(model, feed))


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        (PLAIN["unbind, read anywhere"], "tensor<?xf32, #npu.dims<n>>"),
        (KEPT["a computed position"], "tensor<?x4xf32, #npu.dims<n>>"),
        (PLAIN["append and stack"], "tensor<?x4x2xf32, #npu.dims<n>>"),
        (PLAIN["unbind and stack elsewhere"], "tensor<4x?xf32, #npu.dims<n>>"),
        (KEPT["the last of a named axis"], "tensor<?x4xf32, #npu.dims<n0>>"),
        (KEPT["a map"], "tensor<?x4xf32, #npu.dims<n"),
    ],
)
def test_shapes_are_inferred_through_sequences(nodes, expected):
    (function,) = optimised_module(model_of(nodes), 0).ops
    assert str(function.function_type.outputs.data[0]).startswith(expected)


def test_a_sequence_through_a_loop_needs_its_opset():
    with pytest.raises(NpuError, match="Loop with a sequence came in opset 13"):
        api.to_proto(api.from_proto(model_of(KEPT["a loop that is indexed"], opset=11)), opset=11)


def test_sequences_of_strings_are_carried():
    model = parse(
        """g (float[2] x) => (seq(string[2]) y) { s = SequenceConstruct(x)
            y = SequenceMap(s) <body = b (float[2] a) => (string[2] r) { r = Cast <to = 8> (a) }> }"""
    )
    feed = {"x": np.ones(2, np.float32)}
    assert_same(run(api.to_proto(optimised_module(model, 3)), feed), run(model, feed))


INTERFACE = """g (seq(float[n,2]) s, optional(float[2]) o) => (seq(float[m,2]) y, optional(float[2]) p)
    <float[2,2] w = {1, 2, 3, 4}, int64 last = {-1}> {
    a = SequenceAt(s, last) b = MatMul(a, w) y = SequenceInsert(s, b) p = Identity(o) }"""


@pytest.fixture
def interface(tmp_path):
    onnx.save(parse(INTERFACE), tmp_path / "m.onnx")
    np.savez(tmp_path / "x.npz", **{"s[0]": np.ones((1, 2), np.float32), "s[1]": np.eye(2, dtype=np.float32)})
    return tmp_path / "m.onnx", tmp_path / "x.npz"


def test_the_declared_types_of_inputs_and_outputs_are_kept(interface, tmp_path):
    npu_opt(interface[0], "-O3", "-o", tmp_path / "m.mlir").succeeded()
    original, exported = parse(INTERFACE).graph, api.to_proto(api.load(tmp_path / "m.mlir")).graph
    assert (exported.input, exported.output) == (original.input, original.output)


def test_npu_run_takes_and_gives_containers(interface, tmp_path):
    model, inputs = interface
    printed = npu_run(model, "--inputs", inputs, "--trace", tmp_path / "t.json").succeeded()
    assert "y[2]: f32[2, 2] = [[1., 2.]," in printed and "p: an empty optional" in printed
    np.savez(inputs, s=np.ones((2, 3, 2), np.float32), o=np.zeros(2, np.float32))
    npu_run(model, "--inputs", inputs, "--outputs", tmp_path / "y.npz").succeeded()
    outputs = np.load(tmp_path / "y.npz")
    assert list(outputs) == ["y[0]", "y[1]", "y[2]", "p"] and outputs["y[2]"].tolist() == [[4, 6]] * 3


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({}, "input 's' is missing"),
        ({"s": np.float32(1)}, "the arrays 's[0]' onwards"),
        ({"s[0]": np.ones((1, 2))}, "input 's[0]' must have f32 elements"),
        ({"s": np.ones(0, np.float32)}, "position -1 is out of range for a sequence of 0 tensors"),
    ],
)
def test_npu_run_says_what_is_wrong_with_a_sequence(interface, arrays, words):
    np.savez(interface[1], **arrays)
    npu_run(interface[0], "--inputs", interface[1]).assert_refused(words)


def test_the_checks_and_reports_take_containers(interface, tmp_path):
    model, inputs = interface
    narrow = ("--precision", "fp16", "--calibrate", inputs, "--report", "precision")
    for flags in (
        ["--check"],
        ["--check", inputs, *narrow],
        ["--check", inputs, "--check-with", "onnxruntime"],
    ):
        npu_opt(model, "-O3", *flags, "-o", tmp_path / "out.onnx").succeeded()
    for flags in ([], ["--inputs", inputs]):
        assert "not compared" not in npu_diff(model, tmp_path / "out.onnx", *flags).succeeded()
