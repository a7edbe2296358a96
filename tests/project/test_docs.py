"""Runs the `console` and `python` blocks of each page, in order, in a folder of its own.

The folder holds examples/ and, for a page that names it, MiniLM as model.onnx with inputs.npz. Each line
shown under a command must be in its output, in order. `...` stands for any lines, or for the rest of one.
"""

import os
import re
import shutil
import subprocess
import sys
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from support.models import minilm, minilm_inputs

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks_of(page):
    return re.findall(r"^```(console|python)\n(.*?)^```", page.read_text(), re.M | re.S)


def needs_model(page):
    return any("model.onnx" in code for _, code in blocks_of(page))


def marks_of(page):
    code = "".join(code for _, code in blocks_of(page))
    needs = {"model": needs_model(page), "iree": "iree" in code, "hexagon": "emulator.py" in code}
    return [getattr(pytest.mark, name) for name, applies in needs.items() if applies]


def output_of(command, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        command,
        cwd=folder,
        env=os.environ | {"PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, f"{command[-1]}\n{done.stdout}"
    return done.stdout


def assert_shows(output, shown):
    lines = iter(" ".join(line.split()) for line in output.splitlines())
    for wanted in (" ".join(line.split()) for line in shown.splitlines()):
        pattern = ".*".join(map(re.escape, wanted.split("...")))
        assert wanted in ("", "...") or any(re.fullmatch(pattern, line) for line in lines), (
            f"{wanted}\n{output}"
        )


@pytest.mark.parametrize(
    "page", [pytest.param(p, id=p.name, marks=marks_of(p)) for p in PAGES if blocks_of(p)]
)
def test_the_page_runs(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    if needs_model(page):
        shutil.copy(minilm(), tmp_path / "model.onnx")
        np.savez(tmp_path / "inputs.npz", **minilm_inputs(2, 16))
    program = ""
    for kind, blocks in groupby(blocks_of(page), lambda block: block[0]):
        code = "".join(code for _, code in blocks)
        if kind == "python":
            # A later block may use the names of an earlier one.
            (tmp_path / "page.py").write_text(program := program + code)
            output_of([sys.executable, "page.py"], tmp_path)
            continue
        for step in re.split(r"^\$ ", code, flags=re.M)[1:]:
            command, _, shown = step.replace("\\\n", "").partition("\n")
            assert_shows(output_of(["bash", "-c", command], tmp_path), shown)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```|`[^`]*`", "", page.read_text(), flags=re.M | re.S)
    assert [link for link in re.findall(r"\]\(([^)#]+)", prose) if not (page.parent / link).exists()] == []
