"""--cut-from, --cut-to, --input-shape and --input-value, alone and with the checks and calibration."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from support.commands import npu_opt
from support.oracle import op_types, parse, run

from xdsl_npu import api
from xdsl_npu.passes.shapes import cut as cutting

LAYERS = """g (float[batch,3] x, float[batch,3] gate, bool flag, int64[batch,n] ids)
=> (float[batch,2] y, int64[batch,n] z)
<float[3,3] first = {1,2,3,4,5,6,7,8,10}, float[3,2] second = {1,-1,0.5,2,0,1}> {
    [fc1] h = MatMul(x, first)
    r = Relu(h)
    gated = Mul(r, gate)
    picked = If(flag) <then_branch = t () => (float[?,2] a) { a = MatMul(gated, second) },
                       else_branch = e () => (float[?,2] b) { minus = Neg(gated)  b = MatMul(minus, second) }>
    y = Tanh(picked)
    z = Neg(ids)
}"""
SAMPLE = {
    "x": np.float32([[1, -2, 0.5], [0.25, 0, -1]]) / 8,
    "gate": np.float32([[1, 0.5, 2], [-1, 1, 0]]) / 8,
    "flag": np.array(True),
    "ids": np.int64([[1], [2]]),
}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def attempt(model, *flags):
    onnx.save(parse(model) if isinstance(model, str) else model, "in.onnx")
    return npu_opt("in.onnx", *flags, "-o", "out.onnx")


def result_of(model, *flags):
    attempt(model, *flags).succeeded()
    onnx.checker.check_model(result := onnx.load("out.onnx"), full_check=True)
    return result


def shapes(values):
    return {
        value.name: [
            d.dim_param or (d.dim_value if d.HasField("dim_value") else None)
            for d in value.type.tensor_type.shape.dim
        ]
        for value in values
    }


def value_in_original(name):
    model = parse(LAYERS)
    model.graph.output.add(name=name)
    return run(model, SAMPLE)[-1]


def test_a_cut_keeps_what_branches_capture_and_drops_the_rest():
    result = result_of(LAYERS, "--cut-from", "r", "--cut-to", "picked", "--cut-to", "gated")
    assert shapes(result.graph.input) == {"r": ["batch", 3], "gate": ["batch", 3], "flag": []}
    assert list(shapes(result.graph.output).items()) == [("picked", ["batch", 2]), ("gated", ["batch", 3])]
    assert [weight.name for weight in result.graph.initializer] == ["second"]
    feed = {"r": value_in_original("r"), "gate": SAMPLE["gate"], "flag": SAMPLE["flag"]}
    np.testing.assert_equal(run(result, feed), [value_in_original("picked"), value_in_original("gated")])


def test_a_cut_says_which_inputs_are_left_or_unread():
    notes = attempt(LAYERS, "--cut-from", "r", "--cut-from", "x", "--cut-to", "gated").err
    assert "no output depends on these inputs of the cut: x" in notes
    assert "still needs these of the old inputs: gate" in notes


def test_a_weight_or_one_result_of_several_can_become_an_input():
    text = """g (float[4] x) => (float[2] y) <float[2] w = {1, 2}> {
        a, b = Split(x)  c = Add(a, b)  y = Mul(c, w) }"""
    result = result_of(text, "--cut-from", "b", "--cut-from", "w", "--check-with", "onnxruntime")
    feed = {"b": np.float32([10, 20]), "w": np.float32([3, 4]), "x": np.float32([1, 2, 3, 4])}
    np.testing.assert_equal(run(result, feed), [[33, 88]])


@pytest.mark.parametrize("check", [("--check",), ("--check-with", "onnxruntime")])
def test_a_value_that_import_merged_away_can_be_cut_at(check):
    text = """g (float[2] x, float[2] v) => (float[2,2] y, int64 rank) <int64[1] zero = {0}> {
        a = Unsqueeze(x, zero)  b = Unsqueeze(v, zero)  y = Concat <axis = 0> (a, b)
        s = Shape(y)  rank = Size(s) }"""
    result = result_of(text, "--cut-from", "a", "--cut-to", "y", "--cut-to", "s", "--cut-to", "rank", *check)
    feed = {"a": np.float32([[1, 2]]), "v": np.float32([3, 4])}
    np.testing.assert_equal(run(result, feed), [[[1, 2], [3, 4]], [2, 2], 2])


def test_a_cut_forgets_the_sizes_that_only_dropped_ops_forced():
    text = """g (float[n] x) => (float y) <float[3] w = {1, 2, 3}> {
        r = Relu(x)  s = Shape(r)  y = MatMul(r, w) }"""
    result = result_of(text, "--cut-to", "s", "-O3")
    np.testing.assert_equal(run(result, {"x": np.ones(5, np.float32)}), [[5]])


def test_names_may_hold_anything():
    odd, inner = 'a=b:0, "c" d', "x=1,2 'y'"
    model = parse("g (float[?,?] x, bool[1] f) => (float[?,?] y) { h = Relu(x)  y = Where(f, h, x) }")
    renamed = {"x": odd, "h": inner, "f": "f=true"}
    for value in model.graph.input:
        value.name = renamed[value.name]
    for names in (names for node in model.graph.node for names in (node.input, node.output)):
        names[:] = [renamed.get(name, name) for name in names]
    np.save("v=1.npy", [True])
    flags = "--cut-from", inner, "--input-shape", f"{odd}=2,W", "--input-shape", f"{inner}=2,W"
    result = result_of(model, *flags, "--input-value", "f=true=v=1.npy", "--check")
    assert shapes(result.graph.input) == {inner: [2, "W"], odd: [2, "W"]}


@pytest.mark.parametrize(
    ("flags", "x", "ids"),
    [
        (("--input-shape", "x=4,3"), [4, 3], [4, "n"]),
        (("--input-shape", "x=N,?"), ["N", 3], ["N", "n"]),
        (("--input-shape", "ids=n,batch"), ["n", 3], ["n", "batch"]),
        (("--input-shape", "x=N,3", "--input-shape", "ids=2,N"), [2, 3], [2, 2]),
        (("--input-shape", "x=N,3", "--dim", "batch=5"), [5, 3], [5, "n"]),
        (("--input-shape", "ids=?,L", "--dim", "L=5"), ["batch", 3], ["batch", 5]),
        (("--input-value", "gate=[[1], [2]]"), [2, 3], [2, "n"]),
    ],
)
def test_inputs_that_share_a_name_follow(flags, x, ids):
    result = result_of(LAYERS, *flags, "--check")
    found = shapes((*result.graph.input, *result.graph.output))
    assert (found["x"], found["ids"], found["y"], found["z"]) == (x, ids, [x[0], 2], ids)


def test_a_new_name_is_not_taken_for_a_size_inside_the_model():
    text = "g (float[?] x) => (int64[2] s) { found = NonZero(x)  s = Shape(found) }"
    result = result_of(text, "--input-shape", "x=n0", "-O3")
    np.testing.assert_equal(run(result, {"x": np.float32([1, 0, 2])}), [[1, 2]])


def test_the_shape_of_strings_can_be_fixed():
    text = "g (string[?,n] x) => (string[?,n] y) { y = Identity(x) }"
    result = result_of(text, "--input-shape", "x=4,5", "--check-with", "onnxruntime")
    assert shapes(result.graph.input) == {"x": [4, 5]}


@pytest.mark.parametrize("check", [("--check",), ("--check-with", "onnxruntime")])
def test_a_value_is_broadcast_along_sizes_that_other_inputs_have(check):
    result = result_of(
        LAYERS, "--input-value", "gate=[1, 0, 0.5]", "--input-value", "flag=false", "-O1", *check
    )
    assert list(shapes(result.graph.input)) == ["x", "ids"] and "If" not in op_types(result)
    fixed = {"gate": np.float32([[1, 0, 0.5]] * 2), "flag": np.array(False)}
    expected = run(parse(LAYERS), SAMPLE | fixed)
    np.testing.assert_equal(run(result, {"x": SAMPLE["x"], "ids": SAMPLE["ids"]}), expected)


def test_a_large_integer_stays_exact():
    result = result_of(LAYERS, "--input-value", f"ids=[[{2**62 + 1}]]", "--cut-to", "z")
    np.testing.assert_equal(run(result, {}), [[[-(2**62) - 1]]])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--cut-to", "gatd"), ("no value 'gatd'", "the values are: x, gate, flag", "closest is 'gated'")),
        (("--cut-to", "fc1"), ("that is a node, which gives: h",)),
        (("--cut-from", "minus"), ("exists only inside npu.if",)),
        (("--input-shape", "X=1,3"), ("no input 'X'", "x, gate, flag, ids", "closest is 'x'")),
        (("--input-shape", "x"), ("must be NAME=SIZES",)),
        (("--input-shape", "x=1x3"), ("'1x3'", "is no size")),
        (("--input-shape", "x=1,,3"), ("is no size",)),
        (("--input-shape", "x=1"), ("[batch, 3], so it can't be [1]: give 2 sizes",)),
        (("--input-shape", "x=1,4"), ("axis 1 is fixed at 3",)),
        (("--input-shape", "x=1,W"), ("axis 1 is fixed at 3",)),
        (("--input-shape", "x=1,3", "--input-shape", "x=2,3"), ("two shapes",)),
        (("--input-shape", "x=1,3", "--input-shape", "gate=2,3"), ("'batch' is one size", "'x' makes it 1")),
        (("--input-shape", "x=A,3", "--input-shape", "gate=B,3"), ("'batch' is one size", "calls it 'B'")),
        (("--input-shape", "x=1,3", "--dim", "batch=2"), ("batch=2 makes it 2",)),
        (("--dim", "Batch=2"), ("closest is 'batch'",)),
        (("--input-value", "flg=true"), ("no input 'flg'", "closest is 'flag'")),
        (("--input-value", "flag"), ("must be NAME=VALUE",)),
        (("--input-value", "flag=True"), ("must be a .npy file, or JSON", "not 'True'")),
        (("--input-value", "flag=2"), ("can't hold 2",)),
        (("--input-value", "flag=true", "--input-value", "flag=false"), ("two values",)),
        (("--input-value", "flag=[true]"), ("has shape [], but its value has [1]",)),
        (("--input-value", "ids=[[0.5]]"), ("can't hold 0.5",)),
        (("--input-value", "ids=[[NaN]]"), ("can't hold nan",)),
        (("--input-value", "ids=1"), ("no other input gives the size n", "--input-shape")),
        (("--input-value", "gate=1e39"), ("can't hold 1e+39",)),
        (("--input-value", "gate=[[1], [2, 3]]"), ("JSON",)),
        (("--input-value", "gate=[1, 2]"), ("its value has [2]",)),
        (("--input-value", "gate=[[1], [2]]", "--dim", "batch=3"), ("its value has [2, 1]",)),
        (("--input-value", "gate=absent.npy"), ("can't read 'absent.npy'",)),
        (("--input-value", "gate=text.npy"), ("can't read 'text.npy' as an .npy file",)),
        (("--input-value", "gate=row.npy"), ("its value has [3]",)),
        (("--precision", "fp16", "--calibrate", "."), ("holds no .npz file",)),
    ],
)
def test_a_bad_request_is_refused(flags, words):
    Path("text.npy").write_text("1 2 3")
    np.save("row.npy", np.ones(3))
    attempt(LAYERS, *flags).assert_refused(*words)
    assert not Path("out.onnx").exists()


def test_the_names_of_a_large_model_fit_a_screen():
    nodes = " ".join(f"value_{i + 1} = Neg(value_{i})" for i in range(400))
    outcome = attempt(f"g (float value_0) => (float value_400) {{ {nodes} }}", "--cut-to", "valeu_377")
    outcome.assert_refused(" more", "closest is 'value_377'")


EVERYTHING = "--cut-from", "r", "--cut-to", "y", "--input-shape", "r=2,3", "--input-value", "flag=true", "-O3"


def save_sample(kind):
    new = {"r": value_in_original("r"), "gate": SAMPLE["gate"]}
    Path("samples").mkdir()
    np.savez("samples/a.npz", **(SAMPLE if kind == "old" else new))
    return "samples/a.npz"


@pytest.mark.parametrize("kind", ["old", "new", "seeded"])
@pytest.mark.parametrize("oracle", [(), ("--check-with", "onnxruntime")])
def test_a_check_takes_samples_of_either_model(kind, oracle):
    outcome = attempt(
        LAYERS, *EVERYTHING, *oracle, "--check", *([] if kind == "seeded" else [save_sample(kind)])
    )
    assert outcome.status == 0 and "the results hold" in outcome.err and "starts after" not in outcome.err


@pytest.mark.parametrize("oracle", [(), ("--check-with", "onnxruntime")])
def test_a_check_says_when_a_sample_does_not_fit(oracle):
    flags = *oracle, "--check", save_sample("old")
    assert "uses the fixed value of 'flag'" in attempt(LAYERS, "--input-value", "flag=false", *flags).err
    attempt(LAYERS, "--input-shape", "x=5,3", *flags).assert_refused("a.npz", "5")


@pytest.mark.parametrize("oracle", [(), ("--check-with", "onnxruntime")])
def test_a_check_finds_a_wrong_cut(oracle, monkeypatch):
    set_outputs = cutting._set_outputs

    def set_wrong_outputs(function, ends):
        set_outputs(function, {name: value.owner.operands[0] for name, value in ends.items()})

    monkeypatch.setattr(cutting, "_set_outputs", set_wrong_outputs)
    attempt(LAYERS, "--cut-to", "y", *oracle, "--check").assert_refused("output 'y'", "changed")


@pytest.mark.parametrize("oracle", [(), ("--check-with", "onnxruntime")])
def test_a_check_needs_only_the_part_to_run(oracle):
    model = parse(
        "g (float[2] x) => (float[2] y) <float[2] h> { h = mine.Op(x)  r = Relu(h)  y = mine.Op(r) }"
    )
    model.opset_import.add(domain="mine", version=1)
    outcome = attempt(model, "--cut-from", "h", "--cut-to", "r", *oracle, "--check")
    assert outcome.status == 0 and "the results hold" in outcome.err
    assert oracle or "--check starts after the cut" in outcome.err
    assert shapes(onnx.load("out.onnx").graph.input) == {"h": [2]}
    model.graph.value_info[0].type.tensor_type.ClearField("shape")
    notes = attempt(model, "--cut-from", "h", "--cut-to", "r").err
    assert "unless --input-shape gives it: h" in notes and "none is known: r" in notes


@pytest.mark.parametrize("oracle", [(), ("--check-with", "onnxruntime")])
def test_seeded_inputs_come_from_before_the_cut_if_need_be(oracle):
    text = "g (float[5,7] x) => (float[?,?] y) { t = Transpose(x)  s = Shape(t)  y = Reshape(x, s) }"
    assert "the results hold" in attempt(text, "--cut-from", "s", *oracle, "--check").err


@pytest.mark.parametrize("kind", ["old", "new"])
def test_calibration_takes_a_folder_of_samples_of_either_model(kind):
    save_sample(kind)
    outcome = attempt(
        LAYERS, *EVERYTHING, "--precision", "fp16", "--calibrate", "samples", "--report", "precision"
    )
    assert outcome.status == 0 and "1 sample" in outcome.err
    module = api.load("in.onnx")
    options = {
        "cut_from": ["r"],
        "cut_to": "y",
        "input_shapes": {"r": (2, None)},
        "input_values": {"flag": True},
    }
    api.optimize(module, api.pipeline(3, precision="fp16", calibrate=["samples"], **options))
    assert api.to_proto(module) == onnx.load("out.onnx")
    feed = {"r": value_in_original("r"), "gate": SAMPLE["gate"]}
    np.testing.assert_allclose(run(api.to_proto(module), feed)[0], value_in_original("y"), atol=2e-3)


def test_the_api_takes_arrays_and_the_passes_may_run_twice():
    module = api.from_proto(parse(LAYERS))
    values = {"ids": np.zeros((0, 4), np.int64), "flag": np.array(False)}
    fixing = api.pipeline(0, input_shapes={"x": [None, 3]}, input_values=values)
    for passes in (fixing, api.pipeline(0, cut_from=["r"])):
        api.optimize(module, passes)
        once = api.to_text(module)
        api.optimize(module, passes)
        assert api.to_text(module) == once
    assert shapes(api.to_proto(module).graph.output) == {"y": [0, 2], "z": [0, 4]}


@pytest.mark.parametrize(
    ("declared", "flags", "expected"),
    [
        (("twice", "hits"), ("-O3",), ("twice", "hits")),
        (("twice", "hits"), ("--dim", "n=4"), (8, "hits")),
        (("n", "n"), (), ("2 * n", "n0")),
        (('"n + 1"', '"n + 1"'), (), ("2 * n", "n + 1")),
    ],
)
def test_declared_names_of_outputs_stay_unless_contradicted(declared, flags, expected):
    text = "g (float[n] x) => (float[{}] y, int64[1,{}] z) {{ y = Concat <axis = 0> (x, x)  z = NonZero(x) }}"
    result = result_of(text.format(*declared), *flags)
    assert shapes(result.graph.output) == {"y": [expected[0]], "z": [1, expected[1]]}
