"""npu-quantize."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from random import Random
from typing import Literal

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ....analysis.calibration import observe_samples, sample_files
from ....devices import load_device
from ....dialects.npu.core.graphs import entry_function, graphs_in, ops_in
from ....dialects.npu.dtypes import F32, UI8, UI16, DType
from ....dialects.npu.inference import Inference
from ....dialects.npu.rewrite.editor import Editor
from ....dialects.npu.rewrite.kernels import open_kernels
from ....dialects.npu.rewrite.retyping import BatchRewriter
from ....dialects.npu.support.errors import NpuError
from ....dialects.npu.support.locations import source_name
from ....dialects.npu.support.progress import stage
from ....dialects.npu.support.text import count
from ...base import CalibratingPass, map_graphs
from .layers import Layer
from .observing import Statistics
from .placement import Placement, measured_values, unit_ops
from .requests import requested_ops, samples_needed
from .scheme import Scheme
from .selection import embedding_tables, is_matrix_op, obstacle, reads_probabilities
from .smoothing import smooth, smooth_again
from .splitting import split_channels
from .targeting import drop_clamps, scheme_for, within_table
from .tuning import Account, Tuner
from .writing import UnitWriter

_ACTIVATIONS = {"int8": UI8, "int16x8": UI16}
_SAMPLES_TO_SMOOTH = 32
"""Smoothing only needs to find the outliers. The ranges come from all the samples."""
_PICTURES_TO_SMOOTH = 8
"""The same where most layers are convolutions, whose channels one sample shows at many places."""
_PROBABILITIES = "it reads a softmax, whose small results 8 bits would lose (--narrow-op MatMul overrules)"
_TOLERANCES = {"int8": 0.25, "int16x8": 0.1}


@dataclass(frozen=True)
class QuantizePass(CalibratingPass):
    """Converts an f32 model to static Q/DQ units, with ranges from the samples in `calibrate`.

    Weights get 8 bits, and activations 8 with `precision=int8` or 16 with `int16x8`. The ops of the types in
    `wide-ops` and the nodes in `wide-nodes` stay in f32, and so do those that the table of `device` lacks.
    With `min-sqnr`, enough layers stay wider for each output to reach that many dB.
    In int8 without a device, a product that reads a softmax stays in f32, unless `narrow-ops` or
    `narrow-nodes` has it. See [int8](int8.md).
    """

    name = "npu-quantize"

    precision: Literal["int8", "int16x8"] = "int8"
    calibrate: tuple[str, ...] = ()
    narrow_ops: tuple[str, ...] = ()
    narrow_nodes: tuple[str, ...] = ()
    wide_ops: tuple[str, ...] = ()
    wide_nodes: tuple[str, ...] = ()
    device: str | None = None
    min_sqnr: int | float | None = None
    _notes: list[str] = field(default_factory=list[str], init=False, compare=False, repr=False)
    _account: Account = field(default_factory=Account, init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.min_sqnr is not None and not math.isfinite(self.min_sqnr):
            raise NpuError(f"--min-sqnr must be a finite number of dB, not {self.min_sqnr}")

    @property
    def account(self) -> Account:
        """What became of each layer in the last run, if that was wanted."""
        return self._account

    @property
    def is_exact(self) -> bool:
        return False

    @property
    def least_tolerance(self) -> float:
        return _TOLERANCES[self.precision]

    def notes(self, module: ModuleOp) -> Sequence[str]:
        return self._notes

    def apply_to_graph(self, graph: Operation) -> None:
        assert isinstance(graph, ModuleOp)
        function = entry_function(graph)
        if not self.calibrate:
            raise NpuError(samples_needed(self.precision, function))
        device = None if self.device is None else load_device(self.device)
        scheme = scheme_for(device, _ACTIVATIONS[self.precision])
        original = None if self.min_sqnr is None else graph.clone()
        map_graphs(graph, lambda inner: open_kernels(inner, is_matrix_op))
        types, nodes = (self.narrow_ops, self.wide_ops), (self.narrow_nodes, self.wide_nodes)
        forced, requested = requested_ops(_all_ops(graph), types, nodes)
        matrix_ops = [op for op in _all_ops(graph) if is_matrix_op(op) and op not in requested]
        reasons = {op: reason for op in matrix_ops if (reason := obstacle(op))}
        # On a device, an op in f32 would split the model.
        if self.precision == "int8" and device is None:
            unasked = [op for op in matrix_ops if op not in forced and op not in reasons]
            reasons |= dict.fromkeys(filter(reads_probabilities, unasked), _PROBABILITIES)
        scheme = _keeping_float(scheme, [*requested, *reasons])
        scheme, refused = within_table(device, _all_ops(graph), scheme)
        reasons |= refused

        paths = sample_files(self.calibrate)
        few = _samples_to_smooth(paths, matrix_ops)
        observe = partial(observe_samples, function, few)
        with stage("smoothing"):
            smooth(graph, scheme, observe)
            split = map_graphs(graph, lambda inner: split_channels(inner, scheme))
            smooth_again(split, scheme, observe)
        units = unit_ops(_all_ops(graph), scheme)
        layers = list(filter(None, map(Layer.of, units)))
        statistics = Statistics({value for op in units for value in measured_values(op, scheme)}, layers)
        with stage("calibrating"):
            observe_samples(function, self.calibrate, statistics)
        for layer in layers:
            found = map(statistics.obstacle, measured_values(layer.op, scheme))
            if reason := next(filter(None, found), None):
                reasons[layer.op] = reason
        self._notes[:] = _notes_on(reasons)
        scheme = _keeping_float(scheme, list(reasons))
        tuner = Tuner(graph, statistics, self.calibrate, write_units)
        if original is not None and self.min_sqnr is not None:
            widened, note = tuner.widen(scheme, self.min_sqnr, original, device)
            scheme = replace(scheme, wider={**scheme.wider, **widened})
            reasons |= dict.fromkeys(widened, "--min-sqnr needs it")
            self._notes.append(note)
        if self._account.is_wanted:
            self._account.layers = tuner.records(scheme, dict.fromkeys(requested, "requested") | reasons)
        write_units(graph, scheme, statistics)
        if device is not None:
            map_graphs(graph, drop_clamps)


def write_units(module: ModuleOp, scheme: Scheme, statistics: Statistics) -> None:
    """Quantise `module` as `scheme` says. `statistics` may be those of a scheme that quantises more."""

    def write(graph: Operation) -> None:
        if not (ops := ops_in(graph)):
            return
        units = unit_ops(ops, scheme)
        with BatchRewriter(ops[0]) as rewriter:
            writer = UnitWriter(Editor(ops[0], Inference.of(graph), rewriter), scheme, statistics)
            writer.write_units(list(filter(None, map(Layer.of, units))), Placement(units, scheme, statistics))
            for gathers in embedding_tables(ops_in(graph), set(filter(scheme.is_float, scheme.wider))):
                writer.write_table(gathers)

    map_graphs(module, write)


def _samples_to_smooth(paths: Sequence[str], ops: Sequence[Operation]) -> list[str]:
    convolutions = sum(layer.is_convolution for layer in map(Layer.of, ops) if layer)
    enough = _PICTURES_TO_SMOOTH if 2 * convolutions > len(ops) else _SAMPLES_TO_SMOOTH
    return Random(0).sample(paths, min(len(paths), enough))


def _all_ops(module: ModuleOp) -> list[Operation]:
    return [op for graph in graphs_in(module) for op in ops_in(graph)]


def _keeping_float(scheme: Scheme, ops: Sequence[Operation]) -> Scheme:
    floats: dict[Operation, DType] = dict.fromkeys(ops, F32)
    return replace(scheme, wider={**scheme.wider, **floats})


def _notes_on(reasons: Mapping[Operation, str]) -> list[str]:
    """One note for each reason why matrix ops aren't quantised."""
    names: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for op, reason in reasons.items():
        names[reason, "matrix op" if is_matrix_op(op) else "gather"].append(source_name(op))
    notes: list[str] = []
    for (reason, kind), (first, *others) in names.items():
        likewise = f"; likewise {count(len(others), f'other {kind}')}" if others else ""
        notes.append(f"'{first}' isn't quantised, as {reason}{likewise}")
    return notes
