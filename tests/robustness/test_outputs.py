"""No output replaces a file that the run reads or writes, and each is on the disk before it is renamed."""

import errno
import os
import shutil
import stat
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.commands import finish, npu_opt, npu_run, spawn
from support.small_models import X, assert_is_product, product_model, save_with_external_data, weight

from xdsl_npu import api
from xdsl_npu.devices.loader import device_path
from xdsl_npu.dialects.npu import FileError
from xdsl_npu.interop.files import writing
from xdsl_npu.interop.onnx import storage

IS_READ = "it holds the input or its weights"


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def spellings(name):
    Path("sub").mkdir(), Path("folder").symlink_to("."), Path("soft.onnx").symlink_to(name)
    found = [name, f"./{name}", f"{name}/", f"sub/../{name}", os.path.abspath(name), f"folder/{name}"]
    if os.path.exists(name):
        os.link(name, "hard.onnx")
        found.append("hard.onnx")
    return [*found, "soft.onnx"]


@pytest.fixture(params=["large", "small", "unused", "in an unused function"])
def external(request):
    """m.onnx, with one tensor in w.onnx."""
    if request.param == "large":
        Path("w.onnx").write_bytes(save_with_external_data(Path("m.onnx"), "w.onnx"))
        return
    model, tensor = product_model(), onnx.numpy_helper.from_array(np.zeros(16, np.float32), "b")
    Path("w.onnx").write_bytes(tensor.raw_data)
    onnx.external_data_helper.set_external_data(tensor, "w.onnx")
    tensor.ClearField("raw_data")
    if request.param == "in an unused function":
        node = onnx.helper.make_node("Constant", [], ["c"], value=tensor)
        model.functions.append(onnx.helper.make_function("local", "f", [], ["c"], [node], model.opset_import))
    else:
        model.graph.initializer.append(tensor)
    if request.param == "small":
        model.graph.node[1].CopyFrom(onnx.helper.make_node("Sub", ["b", "p"], ["y"]))
    Path("m.onnx").write_bytes(model.SerializeToString())


def test_external_data_is_kept_under_any_spelling(external):
    np.savez("x.npz", x=X)
    names, before = spellings("w.onnx"), contents()
    for name in names:
        npu_opt("m.onnx", "-O3", "-o", name).assert_refused(IS_READ)
        npu_opt("m.onnx", "-o", "new.onnx", "--report-json", name).assert_refused(IS_READ)
        npu_run("m.onnx", "--inputs", "x.npz", "--outputs", name).assert_refused(IS_READ)
        npu_run("m.onnx", "--inputs", "x.npz", "--trace", name).assert_refused(IS_READ)
        with pytest.raises(FileError, match=IS_READ):
            api.save(api.load("m.onnx"), name)
    assert contents() == before


def test_two_outputs_never_share_a_file_that_is_still_to_be_made():
    np.savez("x.npz", x=X)
    names, before = spellings("new.onnx"), contents()
    for name in names:
        npu_opt("m.onnx", "-o", "new.onnx", "--report-json", name).assert_refused("another output")
        outcome = npu_run("m.onnx", "--inputs", "x.npz", "--outputs", "new.onnx", "--trace", name)
        outcome.assert_refused("another output")
    npu_opt("m.onnx", "-o", "m.onnx", "--report-json", "./m.onnx").assert_refused("another output")
    assert contents() == before
    npu_opt("m.onnx", "-o", os.devnull, "--report-json", os.devnull).succeeded()


@pytest.mark.parametrize(
    "flags",
    [
        "--device chip.toml -o chip.toml",
        "-p npu-auto-cast{device=QchipQ} -o chip.toml",
        "-p npu-analyze-loads{device=QchipQ} --report-json chip.toml",
        "-p npu-mixed-precision{calibrate=QxQ} -t onnx -o x.npz",
        "--precision fp16 --calibrate x.npz -t onnx -o x.npz",
        "--check x.npz -t onnx -o x.npz",
    ],
)
def test_samples_and_devices_are_kept_and_no_pass_runs(flags):
    np.savez("x.npz", x=X), shutil.copy(device_path("ascend910b"), "chip.toml")
    before, flags = contents(), flags.replace("QchipQ", '"chip.toml"').replace("QxQ", '"x.npz"')
    outcome = npu_opt("m.onnx", "-O1", "--time-passes", *flags.split())
    outcome.assert_refused(IS_READ)
    assert outcome.out == "" and contents() == before


@pytest.mark.parametrize("output", ["out.mlir", "out.onnx"])
def test_a_report_never_takes_the_place_of_the_new_weights(output, monkeypatch):
    monkeypatch.setattr(storage, "MAX_MODEL_BYTES", 0)
    npu_opt("m.onnx", "-o", output).succeeded()
    (weights,) = set(Path().glob("out.*")) - {Path(output)}
    for _ in ("while it exists", "and before"):
        before = contents()
        npu_opt("m.onnx", "-o", output, "--report-json", weights).assert_refused("new model's weights")
        assert contents() == before
        weights.unlink(missing_ok=True)


def test_new_weights_never_replace_other_bytes_that_are_read():
    npu_opt("m.onnx", "-o", "out.mlir").succeeded()
    (weights,) = Path().glob("out.*.weights")
    weights.write_bytes(save_with_external_data(Path("m.onnx"), weights.name) + b"more")
    before = contents()
    npu_opt("m.onnx", "-o", "out.mlir").assert_refused(IS_READ)
    assert contents() == before


def test_a_link_to_the_model_may_replace_it_in_the_same_format_only():
    Path("link.onnx").symlink_to("m.onnx"), Path("link.mlir").symlink_to("m.onnx")
    before = contents()
    npu_opt("m.onnx", "-o", "link.mlir").assert_refused(IS_READ)
    with pytest.raises(FileError, match=IS_READ):
        api.save(api.load("m.onnx"), "link.mlir")
    assert contents() == before
    npu_opt("m.onnx", "-O1", "-o", "link.onnx").succeeded()
    api.save(api.load("m.onnx").clone(), "link.onnx")
    api.save(api.load("link.onnx"), "m.onnx")
    assert Path("link.onnx").is_symlink()
    assert_is_product("m.onnx")


def test_a_clone_with_converted_weights_keeps_their_file():
    Path("w.onnx").write_bytes(save_with_external_data(Path("m.onnx"), "w.onnx"))
    module, before = api.load("m.onnx").clone(), contents()
    api.optimize(module, api.pipeline(1, precision="fp16"))
    with pytest.raises(FileError, match=IS_READ):
        api.save(module, "w.onnx")
    assert contents() == before


def test_the_files_behind_the_standard_streams_count():
    before = Path("m.onnx").read_bytes()
    with open("m.onnx", "rb") as model:
        outcome = finish(spawn("npu-opt", "-f", "onnx", "--report-json", "m.onnx", stdin=model))
    outcome.assert_refused(IS_READ)
    with open("out.mlir", "wb") as text:
        outcome = finish(spawn("npu-opt", "m.onnx", "--report-json", "out.mlir", stdout=text))
    outcome.assert_refused("another output")
    assert Path("m.onnx").read_bytes() == before


def test_each_file_is_synced_whole_before_its_rename_and_the_folder_after(monkeypatch):
    events, fsync, replace = [], os.fsync, Path.replace

    def key(status):
        return "folder" if stat.S_ISDIR(status.st_mode) else (status.st_ino, status.st_size)

    monkeypatch.setattr(os, "fsync", lambda file: (events.append(("sync", key(os.fstat(file)))), fsync(file)))
    monkeypatch.setattr(Path, "replace", lambda a, b: (events.append(("move", key(a.stat()))), replace(a, b)))
    npu_opt("m.onnx", "-o", "out.mlir", "--report-json", "r.json").succeeded()
    moves = [index for index, (kind, _) in enumerate(events) if kind == "move"]
    assert len(moves) == 3
    for index in moves:
        assert ("sync", events[index][1]) in events[:index] and events[index + 1] == ("sync", "folder")


def test_a_sync_that_fails_once_while_writing_leaves_the_old_file(monkeypatch):
    failed = threading.Event()

    def fail_once(descriptor):
        if not failed.is_set():
            failed.set()
            raise OSError(errno.EIO, os.strerror(errno.EIO))

    monkeypatch.setattr(os, "fsync", fail_once)
    before = contents()
    with pytest.raises(FileError, match="left as it was"), writing(Path("m.onnx")) as (file, _):
        file.write(b"new")
        failed.wait()
    assert contents() == before


LIKE_WINDOWS = """
import os, signal
del signal.SIGHUP, os.pread, os.posix_fadvise, os.fdatasync, os.O_DIRECTORY
os.O_BINARY = os.O_NOCTTY
real_open, real_replace = os.open, os.replace

def open_file(path, flags, *rest):
    if os.path.isdir(path):
        raise PermissionError(13, "Permission denied")
    assert flags & os.O_BINARY, path
    return real_open(path, flags, *rest)

def replace(*paths):
    for descriptor in filter(os.path.isfile, range(256)):
        for path in filter(os.path.exists, paths):
            assert not os.path.samefile(descriptor, path), f"{path} is open"
    real_replace(*paths)

os.open, os.replace = open_file, replace
from xdsl_npu.tools import npu_opt, npu_run
for flags in ("m.onnx -O3 -o m.onnx", "m.onnx -o m.mlir", "m.mlir -o m.mlir", "m.mlir --check -o out.onnx"):
    assert npu_opt.main(flags.split()) == 0
assert npu_run.main("m.mlir --inputs x.npz --outputs y.npz".split()) == 0
"""


def test_without_the_calls_that_windows_lacks():
    np.savez("x.npz", x=X)
    done = subprocess.run([sys.executable, "-c", LIKE_WINDOWS], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert_is_product("out.onnx")
    assert np.array_equal(np.load("y.npz")["y"], -(X @ weight()))


def test_a_report_that_cannot_be_written_leaves_the_old_model():
    Path("w.onnx").write_bytes(save_with_external_data(Path("m.onnx"), "w.onnx"))
    before = contents()
    outcome = npu_opt("m.onnx", "-o", "m.onnx", "--report", "summary", "--report-json", "missing/r.json")
    outcome.assert_refused("can't write 'missing/r.json'")
    assert contents() == before


@pytest.mark.parametrize("name", ["x.onnx", "x.onnxtxt", "x.dot"])
def test_a_named_format_wins_over_the_extension(name):
    Path("w.onnx").write_bytes(save_with_external_data(Path("m.onnx"), "w.onnx"))
    npu_opt("m.onnx", "-t", "mlir", "-o", name).succeeded()
    assert "func.func" in Path(name).read_text()
    npu_opt(name, "-f", "mlir", "-O1", "-o", "back.onnx").succeeded()
