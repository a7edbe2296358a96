"""Printed text finds its weights again, and never outside its folder."""

import os
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.commands import finish, npu_opt, npu_run, spawn
from support.small_models import X, assert_is_product, product_model, save_with_external_data, weight

from xdsl_npu import api

MODELS = ["models/m.onnx", "models/m.mlir", "models/external.onnx", "models/link.onnx"]


@pytest.fixture(autouse=True)
def models(folder):
    """The current folder has an m.onnx too, with other weights."""
    Path("models/data").mkdir(parents=True)
    Path("m.onnx").rename("models/m.onnx")
    onnx.save(product_model(1), "m.onnx")
    npu_opt("models/m.onnx", "-o", "models/m.mlir").succeeded()
    Path("models/data/w").write_bytes(save_with_external_data(Path("models/external.onnx"), "data/w"))
    Path("models/link.onnx").symlink_to("m.onnx")


def printed(*arguments, stdin=b""):
    return npu_opt(*arguments, stdin=stdin).succeeded().encode()


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("flags", [[], ["--print-op-generic"]])
def test_weights_follow_a_pipe(model, flags):
    text = printed(model, *flags)
    assert text == printed(Path(model).absolute(), *flags) == printed(f"models/../{model}", *flags)
    text = printed("-O1", stdin=text)
    printed("-o", "out.onnx", stdin=text)
    assert_is_product("out.onnx")
    np.savez("x.npz", x=X)
    npu_run("--inputs", "x.npz", "--outputs", "y.npz", stdin=text).succeeded()
    assert np.array_equal(np.load("y.npz")["y"], -(X @ weight()))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("saved", ["out.mlir", "models/out.mlir"])
def test_redirected_text_opens_here_or_beside_the_model(model, saved):
    Path(saved).write_bytes(printed(model))
    printed(saved, "-o", "out.onnx")
    assert_is_product("out.onnx")


def test_text_beside_its_model_moves_with_the_folder():
    Path("models/out.mlir").write_bytes(printed("models/external.onnx"))
    Path("models").rename("renamed")
    printed("renamed/out.mlir", "-o", "out.onnx")
    assert_is_product("out.onnx")


def test_a_shorter_name_needs_the_checksum_to_agree():
    text = printed("models/m.onnx")
    Path("models/m.onnx").unlink()
    npu_opt("-o", "out.onnx", stdin=text).assert_refused("are not the weights")
    npu_opt(stdin=re.sub(rb", crc32 = \w+", b"", text)).assert_refused("can't open", "'models/m.onnx'")


def test_a_pipe_by_its_path():
    first = spawn("npu-opt", "models/m.onnx")
    finish(spawn("npu-opt", "/dev/stdin", "-o", "out.onnx", stdin=first.stdout)).succeeded()
    finish(first).succeeded()
    assert_is_product("out.onnx")


def test_text_in_a_string():
    api.save(api.parse(api.to_text(api.load("models/m.onnx"))), "out.onnx")
    assert_is_product("out.onnx")


def test_a_model_outside_the_current_folder_says_what_to_do(monkeypatch):
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    text = printed("../models/m.onnx")
    npu_opt(stdin=text).assert_refused("current folder", "-o NAME.mlir")
    onnx.save(product_model(1), "m.onnx")
    npu_opt("-o", "out.onnx", stdin=text).assert_refused("are not the weights", "current folder")
    Path("../models/out.mlir").write_bytes(text)
    printed("../models/out.mlir", "-o", "out.onnx")
    assert_is_product("out.onnx")


@pytest.mark.parametrize("name", ["../m.onnx", "{folder}/m.onnx", "up/m.onnx", "data/../../m.onnx", "stdin"])
def test_piped_text_stays_inside_the_current_folder(name, folder, monkeypatch):
    monkeypatch.chdir("models")
    Path("up").symlink_to(".."), Path("stdin").symlink_to("../m.onnx")
    text = f'%w = npu.constant weights<"{name.format(folder=folder)}", offset = 0, crc32 = 0> : tensor<4xf32>'
    npu_opt(stdin=text.encode()).assert_refused("lies outside", "current folder")


def test_a_folder_whose_name_is_not_utf8_still_prints():
    Path("models").rename(name := os.fsdecode(b"\xff"))
    assert b'weights<"m.onnx"' in printed(f"{name}/m.onnx")


def test_npu_run_without_any_model_is_bad_usage():
    npu_run().assert_refused("a model is required", status=2)
