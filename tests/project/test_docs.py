"""Runs the `console` and `python` blocks of each page, in order, in a folder of its own, and follows links.

The folder holds examples/. A page that names model.onnx without downloading it gets MiniLM and inputs.npz.
"""

import re
import shutil
import sys
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from support.manual import README, ROOT, assert_shows, blocks_of, output_of, steps_of
from support.models import minilm, minilm_inputs

PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]
PROGRAMS = Path(sys.executable).parent


def code_of(page):
    return "".join(code for _, code in blocks_of(page))


def marks_of(page):
    words = {"model": "model.onnx", "iree": "iree", "hexagon": "emulator.py"}
    return [getattr(pytest.mark, name) for name, word in words.items() if word in code_of(page)]


@pytest.mark.parametrize(
    "page", [pytest.param(p, id=p.name, marks=marks_of(p)) for p in PAGES if blocks_of(p)]
)
def test_the_page_runs(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    if "model.onnx" in code_of(page) and "hf download" not in code_of(page):
        shutil.copy(minilm(), tmp_path / "model.onnx")
        np.savez(tmp_path / "inputs.npz", **minilm_inputs(2, 16))
    program = ""
    for kind, blocks in groupby(blocks_of(page), lambda block: block[0]):
        code = "".join(code for _, code in blocks)
        if kind == "python":
            # A later block may use the names of an earlier one.
            (tmp_path / "page.py").write_text(program := program + code)
            output_of([sys.executable, "page.py"], tmp_path, PROGRAMS)
            continue
        for command, shown in steps_of(code):
            assert_shows(output_of(["bash", "-c", command], tmp_path, PROGRAMS), shown)


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links_of(page):
    """The file and the anchor of each link within the repository."""
    links = re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`]*`", "", prose_of(page)))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


def anchors_of(page):
    """The anchors that GitHub gives to the headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    links = links_of(page)
    assert [file for file, _ in links if not file.exists()] == []
    assert [(file.name, anchor) for file, anchor in links if anchor and anchor not in anchors_of(file)] == []


def test_the_readme_links_to_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {file for file, _ in links_of(README)}
