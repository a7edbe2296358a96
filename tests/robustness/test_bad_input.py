"""Each mistake gets a short error that says where, and leaves an existing output as it was."""

import os
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper
from support.commands import SAMPLES, npu_opt, npu_run
from support.small_models import X, model_of, save_with_external_data, value

ADD = """func.func @main(%a: tensor<2xf32>, %b: tensor<3xf32>) {
  %c = npu.add %a, %b : tensor<*xf32>
  func.return
}"""
ONNX_TEXT = '<opset_import: ["" : 18]>\ng (float x) => (float y) {{ y = {} }}'
IF = ("func.func @f(%p: tensor<i1>) {\n", " func.return }")


def refused(*arguments):
    Path("out.mlir").write_text("old")
    before = sorted(os.listdir())
    outcome = npu_opt(*arguments, "-o", "out.mlir")
    assert Path("out.mlir").read_text() == "old" and sorted(os.listdir()) == before
    return outcome


@pytest.mark.parametrize(
    ("name", "contents", "words"),
    [
        ("a.mlir", ADD, ["a.mlir:2:3: error: npu.add:", "[2]", "[3]", "\n  ^"]),
        ("a.mlir", ADD.replace("%a, %b", "%a %b"), ["a.mlir:2:19: error:", "^"]),
        ("a.mlir", ADD.replace("npu.add", "npu.ad"), ["a.mlir:2:", "npu.ad"]),
        ("a.mlir", "func.func private @f()\n" * 2, ["a.mlir:2:1: error:", "'f' is already defined"]),
        ("a.onnxtxt", ONNX_TEXT.format("Cast<to = float {1}>(x)"), ["Cast", "'to' must be an integer"]),
        ("a.onnxtxt", ONNX_TEXT.format(f"Flatten<axis = {'9' * 5000}>(x)"), ["a.onnxtxt:2:", "out of range"]),
        (
            "a.mlir",
            '"func.func"() <{sym_name = "f"}> ({\nfunc.return }) : () -> ()',
            ["a.mlir:2:", "function_type"],
        ),
        ("a.mlir", ADD[:80], ["a.mlir:2:"]),
        ("a.mlir", "", ["a.mlir:1:1: error: there is no op"]),
        ("a.mlir", b"// caf\xe9\n", ["a.mlir:1:7: error: byte 0xE9 is not UTF-8"]),
        ("a.mlir", ADD.replace("npu.add", "npu." + "a" * 50_000), ["a.mlir:2:"]),
        ("a.onnx", "", ["a.onnx: error:", "not an ONNX model"]),
        ("a.onnx", "version https://git-lfs.github.com/spec/v1\n", ["a.onnx: error:", "Git LFS"]),
        ("a.onnxtxt", "<ir_version: 9>\ng (float x) => (float y) { y = Neg(x }", ["a.onnxtxt:2:38: error:"]),
        ("a.onnxtxt", '<doc_string: "層層層" ir_version: 9>', ["a.onnxtxt:1:20: error:", f"\n{' ' * 22}^"]),
        ("a.onnxtxt", "g (float x) => (float x) {}\0 more", ["a.onnxtxt:1:28: error:"]),
        (
            "a.mlir",
            "%y = npu.if %p : tensor<i1> { npu.yield %p npu.yield %p }, { npu.yield %p }".join(IF),
            ["a.mlir:2:", "last"],
        ),
        ("a.txt", ADD, ["a.txt", "-f mlir"]),
    ],
    ids=lambda item: item[:12] if isinstance(item, str) else "",
)
def test_malformed_files(name, contents, words):
    Path(name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    refused(name).assert_refused(*words)


def test_missing_and_truncated_files():
    refused("none.onnx").assert_refused("can't read 'none.onnx': No such file")
    Path("folder.mlir").mkdir()
    refused("folder.mlir").assert_refused("can't read 'folder.mlir': Is a directory")
    Path("m.onnx").write_bytes(Path("m.onnx").read_bytes()[:1000])
    refused("m.onnx").assert_refused("m.onnx: error:", "cut short")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-p", "npu-fould"], ["npu-fould", "npu-fold"]),
        (["-p", "npu-fold{bugdet=1}"], ["bugdet"]),
        (["-p", "npu-fold{budget=many}"], ["many"]),
        (["-p", "npu-fold{"], ["npu-fold{\n", "^"]),
        (["--disable-pass", "npu-fould"], ["npu-fould", "npu-fold"]),
        (["--device", "ascend91b"], ["ascend91b", "ascend910b"]),
        (["--device", "chip.toml"], ["chip.toml:2:"]),
        (["--dim", "m=3"], ["'m'", "n"]),
        (["--check", "none.npz"], ["none.npz"]),
    ],
)
def test_unknown_passes_options_and_devices(arguments, words):
    Path("chip.toml").write_text('name = "chip"\n[memory\n')
    refused("m.onnx", *arguments).assert_refused(*words)


@pytest.mark.parametrize("arguments", [["--fast"], ["-O7"], ["--dim", "n"], ["--no-excess-precision"]])
def test_bad_usage(arguments):
    refused("m.onnx", *arguments).assert_refused("usage: npu-opt", status=2)


@pytest.mark.parametrize("items", ['["a"]', "[1.5]"])
def test_a_constant_of_the_wrong_kind_is_not_converted(items):
    Path("a.onnxtxt").write_text(ONNX_TEXT.format(f"Constant<value_ints = {items}>()"))
    assert "npu.opaque" in npu_opt("a.onnxtxt").succeeded()


def test_a_cycle_names_a_node_without_steering_the_terminal():
    nodes = [helper.make_node("Add", ["x", "y"], ["t"], "\x1b[2Jloop"), helper.make_node("Neg", ["t"], ["y"])]
    onnx.save(model_of(nodes, [value("x", 2)], [value("y", 2)]), "m.onnx")
    refused("m.onnx").assert_refused("m.onnx: error: Add (node '\\x1b[2Jloop')", "cycle")


@pytest.mark.parametrize("location", ["../secret", "link", "{folder}/secret", "sub/../../secret"])
def test_weights_stay_inside_the_folder(folder, location):
    location = location.format(folder=folder)
    Path("model/sub").mkdir(parents=True), Path("model/link").symlink_to("../secret")
    Path("secret").write_bytes(save_with_external_data(Path("model/m.onnx"), location))
    Path("model/m.mlir").write_text(f'%w = npu.constant weights<"{location}", offset = 0> : tensor<4xf32>')
    for model in ("model/m.onnx", "model/m.mlir"):
        refused(model).assert_refused(model, "lies outside the model's folder")


def test_missing_short_or_endless_external_data():
    data = save_with_external_data(Path("m.onnx"))
    refused("m.onnx").assert_refused("tensor 'w'", "'m.data': No such file")
    Path("m.data").write_bytes(data[:-1])
    refused("m.onnx").assert_refused("tensor 'w'", "cut short")
    Path("m.data").unlink(), os.mkfifo("m.data")
    refused("m.onnx").assert_refused("'m.data' is not a regular file")


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({}, ["input 'x' is missing"]),
        ({"x": X, "z": X}, ["no input 'z'"]),
        ({"x": X.T}, ["x.npz: error:", "input 'x' has shape [32, 2], but takes [n, 32]"]),
        ({"x": X.astype(np.float64)}, ["'x' must have f32 elements, not float64"]),
    ],
)
def test_arrays_that_do_not_fit(arrays, words):
    np.savez("x.npz", **arrays)
    Path("y.npz").write_text("old")
    npu_run("m.onnx", "--inputs", "x.npz", "--outputs", "y.npz").assert_refused(*words)
    assert Path("y.npz").read_text() == "old"


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_arrays_are_never_unpickled():
    np.savez("x.npz", x=np.array([Trap()]))
    npu_run("m.onnx", "--inputs", "x.npz").assert_refused("'x'", "Python objects")
    refused("m.onnx", "--check", "x.npz").assert_refused("'x'", "Python objects")
    assert not Path("unpickled").exists()


def test_files_that_hold_no_arrays():
    np.save("x.npy", X)
    npu_run("m.onnx", "--inputs", "x.npy").assert_refused("'x.npy' is not an .npz file")
    with zipfile.ZipFile("x.npz", "w") as archive:
        archive.writestr("x.npy", Path("x.npy").read_bytes()[:-1])
    npu_run("m.onnx", "--inputs", "x.npz").assert_refused("the array 'x' in 'x.npz'")


def test_an_op_that_cannot_run():
    np.savez("x.npz", x=np.ones((1, 3, 4), np.float32), p=np.True_)
    npu_run(SAMPLES / "graph.onnxtxt", "--inputs", "x.npz").assert_refused("'z'", "can't run vendor.Fused")
    npu_run("m.onnx", "--repeat", "0").assert_refused("--repeat", status=2)
