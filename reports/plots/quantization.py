"""The panel on a quantised model: each layer's own error."""

from collections.abc import Mapping
from typing import Any

from ...dialects.npu.support.text import count
from .panels import BLUE, GREEN, GREY, ORANGE, RED, EmptyPanel, Layer, LayerPanel, Limit, Mark, Panel, Series


def _mark(layer: Mapping[str, Any]) -> Mark:
    if layer["sqnr"] is None:
        return Mark("not\nquantised", Series("kept in f32", ORANGE, "s"))
    style = (BLUE, "o") if layer["dtype"] == "ui8" else (GREEN, "D")
    return Mark(layer["sqnr"], Series(f"layer in {layer['dtype']}", *style))


def quantization_panel(data: Mapping[str, Any], goal: float | None) -> Panel:
    """The panel for the `data` of the precision report. `goal` is that of `--min-sqnr`."""
    title, layers = f"Error by layer in {data['precision']}", data["layers"]
    if not layers:
        return EmptyPanel(title, "the model has no matrix op or embedding table")
    # In the data, "exact" and "unbounded" stand for the infinities.
    figures = {row: layer["sqnr"] for row, layer in enumerate(layers) if isinstance(layer["sqnr"], float)}
    outputs = [sqnr for sqnr in data["sqnr"].values() if isinstance(sqnr, float)]
    finding = f"{count(len(layers), 'layer')} on {count(len(data['samples']), 'sample')}, "
    finding += "each with exact operands, so that only its own error shows"
    limits = [] if goal is None else [Limit(goal, f"goal for the outputs: {goal:g} dB", GREY)]
    if "unbounded" in data["sqnr"].values():
        finding += ". An output's error is unbounded"
    elif outputs:
        limits += [Limit(min(outputs), f"the whole model's worst output: {min(outputs):.1f} dB", RED)]
    return LayerPanel(
        title,
        finding,
        "signal over quantisation noise, in dB (right is better; 6 dB is one bit)",
        [Layer(layer["node"], [_mark(layer)]) for layer in layers],
        notable=sorted(figures, key=figures.__getitem__)[:1],
        why_notable="the worst layer",
        left=["unbounded"],
        limits=limits,
        is_log=False,
    )
