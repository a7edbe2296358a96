"""The package as users get it: built, and installed in a new environment outside the checkout."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from support.manual import README, ROOT, assert_shows, blocks_of, output_of, steps_of

pytestmark = pytest.mark.install

LEFT_OUT = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "Output")
# Compiling every module of the dependencies would take most of the time.
INSTALL = "pip", "install", "--no-compile"


def new_environment(tmp_path_factory):
    """A folder with a copy of the repository in source/, and an empty environment in env/."""
    folder = tmp_path_factory.mktemp("install")
    shutil.copytree(ROOT, folder / "source", ignore=LEFT_OUT)
    subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)
    return folder


def call(folder, program, *arguments):
    """Runs a program of the environment, never one that is elsewhere on the path."""
    programs = folder / "env" / "bin"
    return output_of([programs / program, *arguments], folder, programs)


@pytest.fixture(scope="module")
def from_a_wheel(tmp_path_factory):
    folder = new_environment(tmp_path_factory)
    call(folder, "pip", "wheel", "--no-deps", "--wheel-dir", "dist", "./source")
    (wheel,) = (folder / "dist").glob("*.whl")
    call(folder, *INSTALL, f"{wheel}[models]")
    return folder


@pytest.fixture(scope="module")
def from_a_git_url(tmp_path_factory):
    folder = new_environment(tmp_path_factory)
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.org"
    for step in (["init"], ["add", "."], ["commit", "--message", "source"]):
        subprocess.run([*git, *step], cwd=folder / "source", check=True, capture_output=True)
    # Older pips want a host in the URL of a named requirement.
    call(folder, *INSTALL, f"xdsl-npu[models] @ git+file://localhost{folder}/source")
    return folder


@pytest.fixture(params=["from_a_wheel", "from_a_git_url"])
def folder(request):
    return request.getfixturevalue(request.param)


def test_the_readmes_commands_run(folder):
    """All but the emulator's script, which the README says is only in a clone. test_docs.py runs that."""
    steps = [step for kind, code in blocks_of(README) if kind == "console" for step in steps_of(code)]
    in_a_clone = [command for command, _ in steps if "examples/" in command]
    assert [command.split()[1] for command in in_a_clone] == ["examples/hexagon/emulator.py"]
    assert any(command.startswith("npu-opt") and shown for command, shown in steps)
    programs = folder / "env" / "bin"
    for command, shown in steps:
        if command not in in_a_clone:
            assert (programs / command.split()[0]).exists()
            assert_shows(output_of(["bash", "-c", command], folder, programs), shown)


def test_every_command_works_and_only_our_package_is_installed(folder):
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


def test_the_example_plugin_passes_its_own_suite(from_a_wheel):
    call(from_a_wheel, *INSTALL, "./source/examples/plugin", "lit", "filecheck")
    assert "Passed: 2" in call(from_a_wheel, "lit", "--verbose", "source/examples/plugin/tests")
