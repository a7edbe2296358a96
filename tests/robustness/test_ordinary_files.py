"""Files as people and exporters really write them."""

import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper
from support.commands import SAMPLES, finish, npu_opt, npu_run, spawn
from support.small_models import (
    X,
    assert_is_product,
    model_of,
    outputs_of,
    product_model,
    save_with_external_data,
    value,
    weight,
)

import xdsl_npu.devices

SAVINGS = {
    "Notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "tabs, no final newline": lambda text: text.replace("  ", "\t").rstrip().encode(),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("sample", ["syntax.mlir", "graph.onnxtxt"])
def test_text_as_it_is_saved(sample, saving):
    shutil.copytree(SAMPLES, "my modèls")
    path = Path("my modèls", f"a {sample}".upper())
    path.write_bytes(SAVINGS[saving]((SAMPLES / sample).read_text()))
    expected = npu_opt(SAMPLES / sample).succeeded().replace('weights<"', 'weights<"my modèls/')
    assert '"séq len"' in expected and npu_opt(path).succeeded() == expected


@pytest.mark.parametrize("saving", ["Notepad", "tabs, no final newline"])
def test_device_files_as_they_are_saved(saving):
    text = Path(xdsl_npu.devices.__file__).with_name("ascend950.toml").read_text()
    Path("my chip.TOML").write_bytes(SAVINGS[saving](f"# Größe, 層\n{text}"))
    module = b"func.func @f(%x: tensor<i32>) { %y = npu.cast %x : tensor<f16> func.return }"
    assert npu_opt("--device", "my chip.TOML", stdin=module) == npu_opt("--device", "ascend950", stdin=module)


@pytest.mark.parametrize("name", ['a "b" é\\層', "n" * 245, os.fsdecode(b"caf\xe9")], ids=range(3))
def test_any_file_name(name):
    npu_opt("m.onnx", "-o", f"{name}.MLIR").succeeded()
    npu_opt(f"{name}.MLIR", "-o", f"{name}.ONNX").succeeded()
    npu_opt(f"{name}.ONNX", "-o", "back.onnx").succeeded()
    assert_is_product("back.onnx")


def test_standard_input():
    text = npu_opt("-f", "onnx", stdin=Path("m.onnx").read_bytes()).succeeded()
    npu_opt("-", "-o", "back.onnx", stdin=text.encode()).succeeded()
    assert_is_product("back.onnx")
    np.savez("x.npz", x=X)
    npu_run("-", "--inputs", "x.npz", "--outputs", "y.npz", stdin=text.encode()).succeeded()
    assert np.array_equal(np.load("y.npz")["y"], -(X @ weight()))


def test_redirected_streams_are_not_taken_for_files():
    onnx.save(product_model(1), "stdin")
    with open("m.onnx", "rb") as source, open("out.onnx", "wb") as target:
        process = spawn(
            "npu-opt", "-f", "onnx", "-t", "onnx", "-o", "/dev/stdout", stdin=source, stdout=target
        )
        finish(process).succeeded()
        assert os.path.samestat(os.fstat(target.fileno()), os.stat("out.onnx"))
    assert_is_product("out.onnx")


def test_a_closed_pipe():
    process = spawn("npu-opt", "m.onnx")
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_model_in_a_download_cache():
    """The model and its data are each a link into a folder of blobs."""
    blobs, snapshot = Path("blobs"), Path("snapshot")
    blobs.mkdir(), snapshot.mkdir()
    (blobs / "b").write_bytes(save_with_external_data(blobs / "a"))
    (snapshot / "m.onnx").symlink_to("../blobs/a"), (snapshot / "m.data").symlink_to("../blobs/b")
    Path("link.mlir").symlink_to("blobs/c.mlir")
    npu_opt(snapshot / "m.onnx", "-o", "link.mlir").succeeded()
    npu_opt("link.mlir", "-o", "back.onnx").succeeded()
    assert Path("link.mlir").is_symlink()
    assert_is_product("back.onnx")


@pytest.mark.parametrize("name", ["", "same"])
def test_unsorted_nodes_without_distinct_names(name):
    model = product_model()
    model.graph.node.reverse()
    model.graph.initializer.append(onnx.numpy_helper.from_array(X))
    for node in model.graph.node:
        node.name = name
    onnx.save(model, "m.onnx")
    npu_opt("m.onnx", "-o", "m.mlir").succeeded()
    npu_opt("m.mlir", "-o", "back.onnx").succeeded()
    onnx.checker.check_model("back.onnx", full_check=True)
    assert_is_product("back.onnx")


def concatenation(a, b):
    """Gives the sizes of two vectors and of their concatenation, so a wrong assumption shows."""
    nodes = [
        helper.make_node("Concat", ["a", "b"], ["both"], axis=0),
        helper.make_node("Shape", ["both"], ["total"]),
        helper.make_node("Shape", ["b"], ["second"]),
        helper.make_node("Div", ["total", "second"], ["ratio"]),
    ]
    ratio = helper.make_tensor_value_info("ratio", onnx.TensorProto.INT64, [1])
    return model_of(nodes, [value("a", a), value("b", b)], [value("both", None), ratio])


NAMES = ["batch size", "past_sequence_length + 1", "N", "lambda", "min", "2", 'a"\\\n層', "__import__('os')"]


@pytest.mark.parametrize(
    ("a", "b"), [*zip(NAMES, ["n", "past_sequence_length"] * 4), *((d, d) for d in ("-1", "?", "", -1, None))]
)
def test_dimension_names(a, b):
    model = concatenation(a, b)
    onnx.save(model, "m.onnx")
    npu_opt("m.onnx", "-O2", "-o", "m.mlir").succeeded()
    npu_opt("m.mlir", "-o", "back.onnx").succeeded()
    back = onnx.load("back.onnx")
    assert back.graph.input == model.graph.input
    both, ratio = outputs_of("back.onnx", a=X[0, :12], b=X[1, :3])
    assert (both.shape, ratio.tolist()) == ((15,), [5])


def test_a_dimension_with_an_odd_name_can_be_fixed():
    onnx.save(concatenation("batch size", "a = b + 1"), "m.onnx")
    assert "tensor<7xf32>" in npu_opt("m.onnx", "--dim", "batch size=3", "--dim", "a = b + 1=4").succeeded()


@pytest.mark.parametrize("name", NAMES)
def test_onnx_text_keeps_a_dimension_name(name):
    onnx.save(model := concatenation(name, "n"), "m.onnx")
    npu_opt("m.onnx", "-o", "m.onnxtxt").succeeded()
    assert onnx.parser.parse_model(Path("m.onnxtxt").read_text()).graph.input == model.graph.input
