"""Whatever goes wrong, either the old files remain or the complete new ones do."""

import errno
import os
import resource
import signal
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.commands import SAMPLES, finish, npu_opt, npu_run, spawn
from support.small_models import X, assert_is_product, product_model, save_with_external_data

from xdsl_npu.api import load as load_onnx
from xdsl_npu.dialects.npu import FileError
from xdsl_npu.interop.onnx import storage
from xdsl_npu.interop.onnx.exporter import to_proto


def contents(folder="."):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def assert_holds(path, seed):
    npu_opt(path, "-t", "onnxtxt", "-o", "../held.onnxtxt").succeeded()
    onnx.save(onnx.parser.parse_model(Path("../held.onnxtxt").read_text()), "../held.onnx")
    assert_is_product("../held.onnx", seed)


@pytest.fixture(params=["out.mlir", "out.onnx", "external.onnx"])
def output(request, monkeypatch):
    """An output that holds the model of seed 1, to be replaced by m.onnx, whose seed is 0."""
    Path("work").mkdir(), Path("m.onnx").rename("work/m.onnx"), monkeypatch.chdir("work")
    if request.param == "external.onnx":
        monkeypatch.setattr(storage, "MAX_MODEL_BYTES", 0)
    onnx.save(product_model(1), "old.onnx")
    npu_opt("old.onnx", "-o", request.param).succeeded()
    return request.param


@pytest.mark.parametrize("room", [0, 100, 2047])
def test_a_full_disk(output, room):
    before, limits = contents(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        outcome = npu_opt("m.onnx", "-o", output)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    outcome.assert_refused(f"can't write '{output}'", "left as it was")
    assert contents() == before


def test_the_output_is_whole_at_each_rename(output, monkeypatch):
    """A kill can come at any time, and only a rename changes what a reader would find."""
    states, replace = [], Path.replace
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", lambda *paths: (states.append(contents()), replace(*paths)))
        npu_opt("m.onnx", "-o", output).succeeded()
    assert len(states) == (1 if output == "out.onnx" else 2)
    assert_holds(output, 0)
    for state in states:
        for name in contents():
            os.unlink(name)
        for name, raw in state.items():
            Path(name).write_bytes(raw)
        assert_holds(output, 1)


def test_writing_over_the_input(output):
    npu_opt(output, "-O1", "-o", output).succeeded()
    assert_holds(output, 1)


def test_a_copy_keeps_its_weights_when_the_original_is_replaced(output):
    Path(f"copy-{output}").write_bytes(Path(output).read_bytes())
    npu_opt("m.onnx", "-o", output).succeeded()
    assert_holds(f"copy-{output}", 1)


def test_writing_over_the_model_that_holds_the_weights():
    Path("m.mlir").write_text(npu_opt("m.onnx").succeeded())
    before = contents()
    npu_opt("m.mlir", "-o", "m.onnx").assert_refused("it holds the input or its weights")
    assert contents() == before


def test_only_a_model_may_replace_an_input():
    Path("m.data").write_bytes(save_with_external_data(Path("m.onnx")))
    np.savez("x.npz", x=X)
    before = contents()
    for outcome in (
        npu_opt("m.onnx", "-o", "./m.data"),
        npu_opt("m.onnx", "-t", "npu-dot", "-o", "m.onnx"),
        npu_opt("m.onnx", "--report-json", "m.onnx"),
        npu_run("m.onnx", "--inputs", "x.npz", "--outputs", "x.npz"),
        npu_run("m.onnx", "--inputs", "x.npz", "--trace", "m.data"),
    ):
        outcome.assert_refused("it holds the input or its weights")
    assert contents() == before


def test_places_that_cannot_be_written(monkeypatch):
    def deny(path, mode="r", real=Path.open, **options):
        if not mode.startswith("r"):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        return real(path, mode, **options)

    before = contents()
    npu_opt("m.onnx", "-o", "none/out.mlir").assert_refused("can't write 'none/out.mlir': No such file")
    npu_opt("m.onnx", "-o", "m.onnx/out.mlir").assert_refused("Not a directory")
    npu_opt("m.onnx", "-o", ".").assert_refused("it is a folder")
    # Permissions don't bind root, as whom tests often run, so the refusals are put in by hand.
    monkeypatch.setattr(Path, "open", deny)
    npu_opt("m.onnx", "-o", "out.mlir").assert_refused("can't write 'out.mlir': Permission denied")
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    npu_opt("m.onnx", "-o", "m.onnx").assert_refused("it is read-only")
    assert contents() == before


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda raw: raw[::-1], "not the weights that this text was written with"),
        (lambda raw: raw[:-1] + bytes([raw[-1] ^ 1]), "not the weights that this text was written with"),
        (lambda raw: raw[:-1], "cut short"),
    ],
)
def test_a_swapped_or_short_weights_file(damage, words):
    npu_opt("m.onnx", "-o", "m.mlir").succeeded()
    (weights,) = Path().glob("m.*.weights")
    weights.write_bytes(damage(weights.read_bytes()))
    np.savez("x.npz", x=X)
    before = contents()
    npu_run("m.mlir", "--inputs", "x.npz").assert_refused(words)
    for flags in ("-o out.onnx", "-O3 -o out.mlir", "--precision fp16 -o out.onnx"):
        npu_opt("m.mlir", *flags.split()).assert_refused(words)
    assert contents() == before


def test_a_model_that_changes_after_it_was_read():
    replaced, expected = load_onnx("m.onnx"), product_model().graph.initializer[0].raw_data
    onnx.save(product_model(1), "new.onnx"), os.replace("new.onnx", "m.onnx")
    assert to_proto(replaced).graph.initializer[0].raw_data == expected
    overwritten = load_onnx("m.onnx")
    onnx.save(product_model(2), "m.onnx"), os.utime("m.onnx", (1, 1))
    with pytest.raises(FileError, match="changed after the model was read"):
        to_proto(overwritten)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_while_writing(number):
    """The weight is a gigabyte of a sparse file, so writing it takes long enough to be caught."""
    Path("big.mlir").write_text(f'%w = npu.constant weights<"hole", offset = 0> : tensor<{2**30}xi8>')
    Path("out.mlir").write_text("old"), Path("hole").touch(), os.truncate("hole", 2**30)
    before = set(os.listdir())
    process = spawn(
        "npu-opt", "big.mlir", "-o", "out.mlir", preexec_fn=lambda: signal.signal(2, signal.SIG_DFL)
    )
    while len(os.listdir()) < len(before) + 2 and process.poll() is None:
        os.sched_yield()
    process.send_signal(number)
    outcome = finish(process)
    assert Path("out.mlir").read_text() == "old"
    left = set(os.listdir()) - before
    if number == signal.SIGKILL:
        assert left and all(name.startswith(".npu-") for name in left)
    else:
        assert (outcome, left) == ((128 + number, "", ""), set())


def test_the_same_bytes_under_any_hash_seed():
    flags = ["-O3", "--precision=fp16", "--device=ascend910b", "--profile", "--report=loads"]
    runs = {}
    for seed in ("1", "2"):
        Path(seed).mkdir()
        runs[seed] = [
            finish(spawn("npu-opt", *arguments, *flags, cwd=seed, environment={"PYTHONHASHSEED": seed}))
            for arguments in (
                (SAMPLES / "graph.onnxtxt", "-p", "npu-form-loads", "-o", "out.onnx"),
                (SAMPLES / "syntax.mlir", "-o", "out.mlir", "--report=precision"),
            )
        ]
    assert [outcome.status for outcome in runs["1"]] == [0, 0], runs["1"]
    assert runs["1"] == runs["2"] and contents("1") == contents("2")
