"""`--plot`: what the pictures show, held against NumPy, and how their files are treated."""

import json
import os
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import onnx
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread
from onnx import helper
from support.commands import npu_diff, npu_opt
from support.small_models import X, model_of, product_model, value

from xdsl_npu import api
from xdsl_npu.reports.plots.drawing import draw
from xdsl_npu.reports.plots.panels import BLUE, Layer, LayerPanel, Mark, Series

ROOT = Path(__file__).parents[2]
GATE, ATTENTION = ROOT / "examples" / "gate.mlir", ROOT / "examples" / "attention.mlir"
FP16 = "--precision", "fp16"


@pytest.fixture
def figures(monkeypatch):
    """Each figure that is saved."""
    saved, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda self, *a, **k: (saved.append(self), save(self, *a, **k)))
    return saved


def dots(axes):
    """Where each row's dots are, as a reader finds that from the ticks: a column's name, or else x."""
    names = {tick.get_position()[1]: tick.get_text() for tick in axes.get_yticklabels()}
    ticks = {tick.get_position()[0]: tick.get_text() for tick in axes.get_xticklabels()}
    columns = {x: " ".join(text.split()) for x, text in ticks.items() if text[0].isalpha()}
    found = {name: [] for name in names.values()}
    for series in axes.collections:
        for x, row in series.get_offsets() if not series.get_label().startswith("_") else ():
            found[names[row]].append(columns.get(x, x))
    return found


def power(number):
    return pytest.approx(np.log10(float(number)), abs=1e-4)


def texts(path):
    return [node.text for node in ElementTree.parse(path).iterfind(".//{*}text")]


def save(path, *nodes, **constants):
    """A model from `x` to the last node's result. A node is its type, its operands and its result."""
    protos = [helper.make_node(kind, inputs, [output]) for kind, *inputs, output in nodes]
    weights = [onnx.numpy_helper.from_array(np.float32(number), name) for name, number in constants.items()]
    onnx.save(model_of(protos, [value("x", 2, 32)], [value(nodes[-1][-1], None, None)], weights), path)
    np.savez("x.npz", x=X)


def test_errors_stand_where_numpy_puts_them_and_special_ones_in_columns(figures):
    save("a.onnx", ("Abs", "x", "same"), ("Sin", "x", "off"), ("Abs", "x", "turned"), ("Sqrt", "x", "y"))
    save("b.onnx", ("Abs", "x", "same"), ("Cos", "x", "off"), ("Transpose", "x", "turned"), ("Log", "x", "y"))
    outcome = npu_diff("a.onnx", "b.onnx", "--inputs", "x.npz", "--plot", "p.png")
    assert outcome == npu_diff("a.onnx", "b.onnx", "--inputs", "x.npz")
    found, rest = dots(figures[0].axes[0]), X.ravel()[1:]
    assert found.pop("off") == [power(np.abs(np.sin(X) - np.cos(X)).max() / np.abs(np.sin(X)).max())]
    finite = power(np.abs(np.sqrt(rest) - np.log(rest)).max() / np.sqrt(63))
    assert sorted(found.pop("y"), key=str) == [finite, "NaN or inf"]
    assert found == {"x": ["exact"], "same": ["exact"], "turned": ["other shape"]}
    assert imread("p.png").shape[1] == 1200


def test_ranges_are_the_worst_of_the_samples_against_the_limits(figures):
    nodes = ("Mul", "x", "k", "big"), ("Mul", "x", "mask", "huge"), ("Div", "x", "mask", "tiny")
    more = ("Sub", "x", "x", "zero"), ("Log", "zero", "minus_inf"), ("Relu", "big", "y")
    save("m.onnx", *nodes, *more, k=600, mask=-1e30)
    np.savez("twice.npz", x=2 * X)
    samples = "--calibrate", "twice.npz", "--calibrate", "x.npz"
    npu_opt("m.onnx", *FP16, *samples, "--narrow-node", "big", "--plot", "p.svg").succeeded()
    errors, ranges = figures[0].axes
    assert dots(ranges) == {
        "x": [power(126)],
        "big": [power(126 * 600)],
        "huge": ["over 1e8"],
        "tiny": ["under 1e-10"],
        "zero": ["all 0"],
        "minus_inf": ["NaN or inf"],
        "y": [power(126 * 600)],
    }
    half = np.finfo(np.float16)
    assert [line.get_xdata()[0] for line in ranges.lines[:2]] == [power(half.max), power(half.tiny)]
    lines = [line for each in ranges.collections for line in getattr(each, "get_segments", list)()]
    assert [[power(600), 1], [power(126 * 600), 1]] in [line.tolist() for line in lines]
    assert "NaN or inf" in dots(errors)["big"]
    assert "held in f16, and too large for it" in texts("p.svg")


def test_int8_shows_the_figures_of_its_report_and_the_api_draws_the_same(figures):
    onnx.save(product_model(), "m.onnx")
    np.savez("x.npz", x=X)
    flags = "m.onnx", "--precision", "int8", "--calibrate", "x.npz", "--plot", "p.svg"
    npu_opt(*flags, "--report", "precision", "--report-json", "r.json").succeeded()
    report = json.loads(Path("r.json").read_text())["precision"]
    assert dots(axes := figures[0].axes[0]) == {"product": [report["layers"][0]["sqnr"]]}
    assert axes.lines[0].get_xdata()[0] == report["sqnr"]["y"]
    before = api.to_text(module := api.load("m.onnx"))
    assert api.plot(module, "api.svg", api.pipeline(0, precision="int8", calibrate=["x.npz"])) == []
    assert Path("api.svg").read_bytes() == Path("p.svg").read_bytes()
    assert api.to_text(module) == before


def test_the_boxes_are_the_buffers_that_are_emitted(figures):
    outcome = npu_opt(ATTENTION, "--device", "ascend910b", "--emit-ascend", "k", "--plot", "p.svg")
    assert outcome.status == 0 and "memory of" not in outcome.err
    buffers = json.loads(Path("k/program.json").read_text())["buffers"]
    axes = figures[0].axes[1]
    boxes = [path.get_extents().bounds for each in axes.collections for path in each.get_paths()]
    lives = [(b["first_step"] - 0.5, b["last_step"] - b["first_step"] + 1) for b in buffers]
    expected = [(x, b["offset"] / 1024, width, b["bytes"] / 1024) for b, (x, width) in zip(buffers, lives)]
    assert sorted(boxes) == sorted(expected) and boxes and axes.get_ylabel().endswith("KiB")
    api.plot(api.load(ATTENTION), "api.svg", api.pipeline(0, device="ascend910b", kernels=True))
    assert Path("api.svg").read_bytes() == Path("p.svg").read_bytes()


def test_the_manuals_picture_is_what_its_command_draws():
    Path("wrong.mlir").write_text(GATE.read_text().replace("npu.sigmoid", "npu.tanh"))
    npu_diff(GATE, "wrong.mlir", "--plot", "errors.svg").succeeded()
    assert set(texts("errors.svg")) == set(texts(ROOT / "docs/images/errors.svg"))
    api.plot_diff(api.load(GATE), api.load("wrong.mlir"), "api.svg")
    assert Path("api.svg").read_bytes() == Path("errors.svg").read_bytes()


@pytest.mark.filterwarnings("error")
def test_names_stay_text_whatever_the_users_settings():
    names = [
        "$a$ and $\\frac{",
        "_<b>&amp;</b>",
        "卷积/слой",
        "a\nb\x1b",
        "\U0001e900",
        "start" + "x" * 900 + "end",
    ]
    save("m.onnx", *(("Neg", source, name) for source, name in zip(["x", *names], names)))
    with matplotlib.rc_context({"text.usetex": True}):
        assert npu_diff("m.onnx", "m.onnx", "--plot", "p.svg").err == ""
    shown = texts("p.svg")
    assert {*names[:3], "a\\nb\\x1b", names[4]} <= set(shown)
    assert any(text.startswith("start") and text.endswith("end") and len(text) < 50 for text in shown)
    outcome = npu_opt("m.onnx", "--report", "memory", "--report", "precision", "--plot", "p.png")
    assert outcome.status == 0 and imread("p.png").std() > 0


def test_a_character_without_a_font_is_an_escape_and_a_note(figures, monkeypatch):
    manager = matplotlib.font_manager.fontManager
    monkeypatch.setattr(manager, "ttflist", [font for font in manager.ttflist if "mpl-data" in font.fname])
    save("m.onnx", ("Neg", "x", "卷"))
    assert "no installed font has 1 character" in npu_diff("m.onnx", "m.onnx", "--plot", "p.png").err
    assert "\\u5377" in dots(figures[0].axes[0])


@pytest.mark.parametrize("rows", [1, 56, 57, 2000])
def test_names_never_overlap_and_the_notable_one_is_there(figures, rows):
    layers = [Layer(f"layer {row}", [Mark(1.0 + row, Series("dot", BLUE))]) for row in range(rows)]
    draw([LayerPanel("title", "finding", "axis", layers, [rows // 3], "why", [])], "png")
    axes = figures[0].axes[0]
    boxes = [label.get_window_extent() for label in axes.get_yticklabels()]
    assert not any(upper.overlaps(lower) for upper, lower in pairwise(boxes))
    assert f"layer {rows // 3}" in [label.get_text() for label in axes.get_yticklabels()]
    assert len(axes.collections[0].get_offsets()) == rows and figures[0].get_figheight() < 12


def test_an_empty_panel_says_why():
    save("m.onnx", ("Neg", "x", "y"))
    outcome = npu_opt("m.onnx", "--report", "memory", "--plot", "p.svg")
    assert "note: the plot's panel 'Memory plan of @main' is empty: nothing is stored" in outcome.err
    assert "Nothing to draw: nothing is stored between steps." in texts("p.svg")
    failed = npu_opt("--parsing-diagnostics", *FP16, "--plot", "none.svg", stdin=b"nonsense")
    assert "--plot drew nothing" in failed.err and not os.path.exists("none.svg")


def test_what_cannot_be_drawn_is_refused_before_the_input_is_read(monkeypatch):
    for reports in ((), ("--report", "summary")):
        npu_opt("no.onnx", "-O3", *reports, "--plot", "p.svg").assert_refused(
            "needs something to draw", status=2
        )
    npu_opt("no.mlir", *FP16, "--split-input-file", "--plot", "p.svg").assert_refused("one model", status=2)
    for name in ("p.pdf", "", "-"):
        npu_opt("no.onnx", *FP16, "--plot", name).assert_refused(".svg or .png")
        npu_diff("no.onnx", "no.onnx", "--plot", name).assert_refused(".svg or .png")
    for reports, words in (((), "nothing to draw"), (["loads"], "no report with a picture")):
        with pytest.raises(api.NpuError, match=words):
            api.plot(api.load(GATE), "p.svg", reports=reports)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    npu_opt("no.onnx", *FP16, "--plot", "p.svg").assert_refused("pip install matplotlib")
    npu_diff("no.onnx", "no.onnx", "--plot", "p.svg").assert_refused("pip install matplotlib")
    assert os.listdir() == []


def test_no_file_is_lost():
    Path("m.mlir").write_text(text := GATE.read_text())
    os.symlink("m.mlir", "link.svg")
    npu_opt("m.mlir", *FP16, "--plot", "link.svg").assert_refused("holds the input")
    npu_diff("m.mlir", GATE, "--plot", "link.svg").assert_refused("holds the input")
    with pytest.raises(api.NpuError, match="holds the input"):
        api.plot_diff(api.load(GATE), api.load("m.mlir"), "link.svg")
    Path("old.svg").write_text("old")
    npu_opt("m.mlir", *FP16, "--plot", "old.svg", "-o", "old.svg").assert_refused("another output")
    npu_opt("m.mlir", *FP16, "--plot", "old.svg", "-o", "no/out.mlir").assert_refused("can't write 'no/out")
    npu_opt("m.mlir", *FP16, "--plot", "no/p.svg", "-o", "m.mlir").assert_refused("can't write 'no/p.svg'")
    assert (Path("m.mlir").read_text(), Path("old.svg").read_text()) == (text, "old")
    assert sorted(os.listdir()) == ["link.svg", "m.mlir", "old.svg"]


def test_only_a_plot_imports_matplotlib():
    program = f"""
import sys
from xdsl_npu import api
from xdsl_npu.tools import npu_diff, npu_opt
assert npu_opt.main([{str(GATE)!r}, "--precision", "fp16", "--report", "precision"]) == 0
assert npu_diff.main([{str(GATE)!r}] * 2) == 0
assert "matplotlib" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
