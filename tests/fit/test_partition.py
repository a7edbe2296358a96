"""--partition: the parts run in onnxruntime, and a fault leaves the folder as it was."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.commands import npu_opt
from support.oracle import op_types, parse, run

from xdsl_npu import api
from xdsl_npu.tools import partitioning

DEVICE = """
format_version = 2
name = "small"
casts.native = {}
[runs]
static_shapes = true
constant_ops = false
opset = 17
[runs.ops]
"""
OPS = "add mul relu neg mat_mul reshape identity tile reduce_sum quantize_linear dequantize_linear"
X = {"x": np.float32([[-1, 0.5, 2], [0.25, -0.5, 0]])}
CHAIN = """g (float[2,3] x) => (float[2,3] y) <float[3,3] w = {1,2,3,4,5,6,7,8,9}, float[3] b = {1,2,3}> {
    a = MatMul (x, w)  s = Sin (a)  t = Sub (s, b)  y = Add (t, b) }"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("small.toml").write_text(DEVICE + "".join(f"{name} = {{}}\n" for name in OPS.split()))


def partition(graph, *flags, opset=17, into="parts"):
    onnx.save(parse(graph, opset), "in.onnx")
    return npu_opt("in.onnx", "--device", "small.toml", "--partition", into, "-o", "out.onnx", *flags)


def checked_parts(feed=X):
    """Each part's engine and model, once they have given the original's results."""
    manifest, values, parts = json.loads(Path("parts/parts.json").read_text()), dict(feed), []
    assert manifest["format_version"] == 1
    for number, entry in enumerate(manifest["parts"]):
        assert entry["file"] == f"{number}-{entry['engine']}.onnx"
        onnx.checker.check_model(part := onnx.load(f"parts/{entry['file']}"), full_check=True)
        results = run(
            part, {value.name: values[value.name] for value in part.graph.input if value.name in values}
        )
        values |= zip((value.name for value in part.graph.output), results)
        parts.append((entry["engine"], part))
    original = onnx.load("in.onnx")
    for output, want in zip(original.graph.output, run(original, feed)):
        np.testing.assert_array_equal(values[output.name], want, strict=True)
    return parts


def layout(feed=X):
    return [(engine, op_types(part)) for engine, part in checked_parts(feed)]


def test_each_part_has_only_its_own_weights():
    outcome = partition(CHAIN)
    assert "small leaves 2 nodes to the host; --report device says why" in outcome.err
    assert layout() == [("device", ["MatMul"]), ("host", ["Sin", "Sub"]), ("device", ["Add"])]
    weights = [[tensor.name for tensor in part.graph.initializer] for _, part in checked_parts()]
    assert weights == [["w"], ["b"], ["b"]]


def test_side_by_side_branches_share_their_parts():
    partition("""g (float[2,3] x) => (float[2,3] y) {
        a = Sin (x)  b = Relu (a)  c = Cos (x)  d = Neg (c)  e = Neg (x)  f = Add (b, d)  y = Add (e, f) }""")
    assert layout() == [("host", ["Sin", "Cos"]), ("device", ["Relu", "Neg", "Neg", "Add", "Add"])]


def test_the_small_side_of_a_branch_crosses():
    partition("""g (float[2,3] x) => (float[200,3] y) <int64[2] times = {100, 1}> {
        a = Relu (x)  large = Tile (x, times)  total = ReduceSum (large)  again = Tile (a, times)
        s = Sin (a)  r = ReduceSum (s)  u = Mul (again, r)  y = Add (u, total) }""")
    first, _, last = layout()
    assert first[1] == ["Relu", "Tile", "ReduceSum"] and last[1] == ["Tile", "ReduceSum", "Mul", "Add"]


def test_a_reshape_is_no_part_of_its_own():
    partition(
        "g (float[2,3] x) => (float[6] y) <int64[1] n = {6}> { a = Sin (x) b = Reshape (a, n) y = Cos (b) }"
    )
    assert layout() == [("host", ["Sin", "Reshape", "Cos"])]


def test_integers_cross_around_a_quantised_op():
    partition("""g (float[2,3] x) => (float[2,3] y) <float s = {0.125}, uint8 z = {128}> {
        a = Neg (x)  q = QuantizeLinear (a, s, z)  d = DequantizeLinear (q, s, z)  e = Sin (d)
        r = QuantizeLinear (e, s, z)  f = DequantizeLinear (r, s, z)  y = Neg (f) }""")
    assert layout()[1] == ("host", ["DequantizeLinear", "Sin", "QuantizeLinear"])


def test_every_kind_of_output_is_given_under_its_name():
    partition(
        """g (float[2,3] x) => (float[2,3] a, float[2,3] same, float[2,3] copy, float[1] c, float[2,3] y,
                                float[2,3] x) <float[1] k = {7}> {
        a = Relu (x)  same = Identity (a)  copy = Identity (x)  c = Identity (k)  y = Sin (a) }""",
        "-O2",
    ).succeeded()
    assert [engine for engine, _ in layout()] == ["device", "host"]


def test_what_a_branch_captures_crosses_and_a_default_stays():
    feed = X | {"c": np.array(True)}
    partition("""g (float[2,3] x, bool c, float[3] d) => (float[2,3] y)
        <float[3] d = {1,2,3}, float k = {2}> {
        a = Add (x, d)
        y = If (c) <then_branch = t () => (float[2,3] p) { p = Mul (a, k) },
                    else_branch = e () => (float[2,3] q) { q = Neg (a) }> }""").succeeded()
    assert layout(feed) == [("device", ["Add"]), ("host", ["If"])]


def test_control_edges_and_unnamed_values_do_not_matter():
    Path("in.mlir").write_text("""func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
      %0 = npu.neg %x : tensor<2xf32>
      %1 = npu.sin %0 : tensor<*xf32>
      %2 = npu.relu %0 : tensor<2xf32>
      %3 = npu.add %1, %2 : tensor<2xf32>
      func.return %3 : tensor<2xf32>
    }""")
    outcome = npu_opt("in.mlir", "--device", "small.toml", "--profile", "--partition", "parts", "--check")
    assert "the results hold after splitting the model into 3 parts" in outcome.err


@pytest.mark.parametrize("check", [["--check"], ["--check-with", "onnxruntime"]])
def test_check_runs_the_parts_that_were_written(check, monkeypatch):
    assert "hold after splitting the model into 3 parts" in partition(CHAIN, *check).err
    split = partitioning.split_module

    def spoilt(module, device):
        parts = split(module, device)
        subtraction = next(op for op in parts[1].module.walk() if op.name == "npu.sub")
        subtraction.operands[1] = subtraction.operands[0]
        return parts

    monkeypatch.setattr(partitioning, "split_module", spoilt)
    Path("out.onnx").unlink()
    partition(CHAIN, *check, into="other").assert_refused("the parts changed output 'y'")
    assert not Path("other").exists() and not Path("out.onnx").exists()


def contents(path):
    return {file.name: file.read_bytes() for file in Path(path).iterdir()}


def test_a_second_run_replaces_the_first_one_whole():
    partition(CHAIN).succeeded()
    partition("g (float[2,3] x) => (float[2,3] y) { y = Sin (x) }").succeeded()
    assert sorted(contents("parts")) == ["0-host.onnx", "parts.json"]


@pytest.mark.parametrize("name", ["notes.txt", "5-host.onnx"])
def test_a_folder_with_other_files_is_refused(name):
    partition(CHAIN).succeeded()
    Path("parts", name).write_text("mine")
    before = contents("parts")
    partition(CHAIN).assert_refused(f"it holds other files, such as '{name}'")
    assert contents("parts") == before


@pytest.mark.parametrize("manifest", ["{", "[]", '{"parts": 3}', '{"parts": [{"file": []}], "mine": 1}'])
def test_another_program_s_manifest_is_kept(manifest):
    Path("parts").mkdir()
    Path("parts/parts.json").write_text(manifest)
    partition(CHAIN).assert_refused("it holds other files")


def test_a_failure_of_another_output_leaves_the_old_parts():
    partition(CHAIN).succeeded()
    before = contents("parts")
    partition("g (float[2,3] x) => (float[2,3] y) { y = Sin (x) }", "-o", "missing/out.onnx").assert_refused()
    assert contents("parts") == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--partition", "small.toml"], "can't write the folder 'small.toml'"),
        (["--partition", "no/such/folder"], "the folder that it is in doesn't exist"),
        (["--partition", "new", "-o", "new/whole.onnx"], "the folder 'new' is another output"),
        (["--partition", "."], "is another output"),
    ],
)
def test_a_bad_place_is_refused(flags, message):
    partition(CHAIN, *flags).assert_refused(message)
    assert sorted(path.name for path in Path().iterdir()) == ["in.onnx", "small.toml"]


def test_a_part_that_the_run_reads_is_not_replaced():
    partition(CHAIN).succeeded()
    outcome = npu_opt("parts/0-device.onnx", "--device", "small.toml", "--partition", "parts", "-o", "o.onnx")
    outcome.assert_refused("which this run reads")


def test_an_opset_above_the_device_s_needs_fitting():
    partition(CHAIN, opset=21).assert_refused("the device reads opsets up to 17", "add --fit")
    assert not Path("parts").exists()
    partition(CHAIN, "--fit", opset=21).succeeded()
    assert onnx.load("parts/0-device.onnx").opset_import[0].version == 17


@pytest.mark.parametrize("flags", [["--fit"], ["--partition", "parts"]])
def test_a_device_is_needed(flags):
    npu_opt("in.onnx", *flags).assert_refused(f"{flags[0]} needs --device", status=2)


def test_the_api_writes_the_same():
    partition(CHAIN).succeeded()
    api.save_parts(api.load("in.onnx"), api.load_device("small.toml"), "again")
    assert contents("again") == contents("parts")
