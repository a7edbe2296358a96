"""The package as users get it: built, and installed in a new environment outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.install

ROOT = Path(__file__).parents[2]
LEFT_OUT = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "Output")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    shutil.copytree(ROOT, folder / "source", ignore=LEFT_OUT)
    subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)
    return folder


def call(folder, *command):
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    variables["PATH"] = os.pathsep.join([str(folder / "env" / "bin"), variables["PATH"]])
    done = subprocess.run(list(map(str, command)), cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_works(folder):
    demo, case = ROOT / "examples" / "demo.mlir", ROOT / "tests" / "cases" / "shape_start_end.onnxtxt"
    assert str(folder / "env") in call(folder, "python", "-c", "import xdsl_npu.api as a; print(a.__file__)")
    assert "npu.cast" in call(folder, "npu-opt", demo, "-O3", "--device", "kirin9030", "--profile")
    assert "npu.cast" in call(folder, "xdsl-opt", demo, "-p", "npu-fold,npu-auto-cast{device=ascend910b}")
    call(folder, "npu-opt", case, "-O3", "-o", "model.onnx")
    np.savez(folder / "in.npz", x=np.ones((1, 2, 3, 1), np.float32))
    call(folder, "npu-run", "model.onnx", "--inputs", "in.npz", "--outputs", "out.npz")
    assert np.load(folder / "out.npz").files
    assert "of which 0 differ" in call(folder, "npu-diff", case, case)
    files = call(folder, "pip", "show", "--files", "xdsl-npu").split("Files:")[1].split()
    assert all(name.startswith(("xdsl_npu", "../")) for name in files)


def test_from_a_wheel(folder):
    call(folder, "pip", "wheel", "--no-deps", "--wheel-dir", "dist", "./source")
    call(folder, "pip", "uninstall", "--yes", "xdsl-npu")
    call(folder, "pip", "install", *(folder / "dist").glob("*.whl"))
    assert_works(folder)


def test_from_a_git_url(folder):
    git = "git", "-C", "source", "-c", "user.name=test", "-c", "user.email=test@example.org"
    for step in (["init"], ["add", "."], ["commit", "--message", "source"]):
        call(folder, *git, *step)
    call(folder, "pip", "uninstall", "--yes", "xdsl-npu")
    call(folder, "pip", "install", f"git+{(folder / 'source').as_uri()}")
    assert_works(folder)


def test_the_example_plugin_passes_its_own_suite(folder):
    call(folder, "pip", "install", "./source", "./source/examples/plugin", "lit", "filecheck")
    assert "Passed: 2" in call(folder, "lit", "--verbose", "source/examples/plugin/tests")
