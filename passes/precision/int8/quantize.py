"""npu-quantize."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ....analysis.calibration import Progress, observe_samples
from ....dialects.npu.core.graphs import entry_function, graphs_in, ops_in
from ....dialects.npu.dtypes import F32, UI8, UI16, DType
from ....dialects.npu.inference import Inference
from ....dialects.npu.rewrite.editor import Editor
from ....dialects.npu.rewrite.kernels import open_kernels
from ....dialects.npu.support.errors import NpuError
from ....dialects.npu.support.locations import source_name
from ....dialects.npu.support.text import count
from ...base import CalibratingPass, map_graphs
from .layers import Layer
from .observing import Statistics
from .placement import Placement, measured_values, unit_ops
from .requests import requested_ops, samples_needed
from .scheme import Scheme
from .selection import embedding_tables, is_matrix_op, obstacle
from .writing import UnitWriter

_ACTIVATIONS = {"int8": UI8, "int16x8": UI16}
_TOLERANCES = {"int8": 0.25, "int16x8": 0.1}


@dataclass(frozen=True)
class QuantizePass(CalibratingPass):
    """Converts an f32 model to static Q/DQ units, with ranges from the samples in `calibrate`.

    Weights get 8 bits, and activations 8 with `precision=int8` or 16 with `int16x8`. The ops of the types in
    `wide-ops` and the nodes in `wide-nodes` stay in f32. See [int8](int8.md).
    """

    name = "npu-quantize"

    precision: Literal["int8", "int16x8"] = "int8"
    calibrate: tuple[str, ...] = ()
    wide_ops: tuple[str, ...] = ()
    wide_nodes: tuple[str, ...] = ()
    _notes: list[str] = field(default_factory=list[str], init=False, compare=False, repr=False)

    @property
    def is_exact(self) -> bool:
        return False

    @property
    def least_tolerance(self) -> float:
        return _TOLERANCES[self.precision]

    def notes(self, module: ModuleOp) -> Sequence[str]:
        return self._notes

    def apply_to_graph(self, graph: Operation, progress: Progress | None = None) -> None:
        assert isinstance(graph, ModuleOp)
        function = entry_function(graph)
        if not self.calibrate:
            raise NpuError(samples_needed(self.precision, function))
        map_graphs(graph, lambda inner: open_kernels(inner, is_matrix_op))
        requested = requested_ops(_all_ops(graph), self.wide_ops, self.wide_nodes)
        matrix_ops = [op for op in _all_ops(graph) if is_matrix_op(op) and op not in requested]
        reasons = {op: reason for op in matrix_ops if (reason := obstacle(op))}
        scheme = _keeping_float(Scheme(_ACTIVATIONS[self.precision]), [*requested, *reasons])

        units = unit_ops(_all_ops(graph), scheme)
        layers = list(filter(None, map(Layer.of, units)))
        statistics = Statistics({value for op in units for value in measured_values(op, scheme)}, layers)
        observe_samples(function, self.calibrate, statistics, progress)
        for layer in layers:
            found = map(statistics.obstacle, measured_values(layer.op, scheme))
            if reason := next(filter(None, found), None):
                reasons[layer.op] = reason
        self._notes[:] = _notes_on(reasons)
        write_units(graph, _keeping_float(scheme, list(reasons)), statistics)


def write_units(module: ModuleOp, scheme: Scheme, statistics: Statistics) -> None:
    """Quantise `module` as `scheme` says. `statistics` may be those of a scheme that quantises more."""

    def write(graph: Operation) -> None:
        if not (ops := ops_in(graph)):
            return
        units = unit_ops(ops, scheme)
        writer = UnitWriter(Editor(ops[0], Inference.of(graph)), scheme, statistics)
        writer.write_units(list(filter(None, map(Layer.of, units))), Placement(units, scheme, statistics))
        for gathers in embedding_tables(ops_in(graph), set(filter(scheme.is_float, scheme.wider))):
            writer.write_table(gathers)

    map_graphs(module, write)


def _all_ops(module: ModuleOp) -> list[Operation]:
    return [op for graph in graphs_in(module) for op in ops_in(graph)]


def _keeping_float(scheme: Scheme, ops: Sequence[Operation]) -> Scheme:
    floats: dict[Operation, DType] = dict.fromkeys(ops, F32)
    return replace(scheme, wider={**scheme.wider, **floats})


def _notes_on(reasons: Mapping[Operation, str]) -> list[str]:
    """One note for each reason why matrix ops aren't quantised."""
    names: defaultdict[str, list[str]] = defaultdict(list)
    for op, reason in reasons.items():
        names[reason].append(source_name(op))
    notes: list[str] = []
    for reason, (first, *others) in names.items():
        likewise = f"; likewise {count(len(others), 'other matrix op')}" if others else ""
        notes.append(f"'{first}' isn't quantised, as {reason}{likewise}")
    return notes
