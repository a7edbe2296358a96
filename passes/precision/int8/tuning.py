"""Tries schemes on copies of a model: to report each layer's error, and to reach a given SQNR."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ....analysis.calibration import observe_samples, sample_files
from ....analysis.noise import decibels_text
from ....devices import Device
from ....dialects.npu.core.graphs import entry_function, graphs_in, ops_in
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dtypes import F32, DType
from ....dialects.npu.ops import GatherOp
from ....dialects.npu.support.errors import NpuError
from ....dialects.npu.support.locations import source_name
from ....dialects.npu.support.progress import stage
from ....dialects.npu.support.text import count
from .errors import Copy, LayerErrors, output_noise
from .layers import Layer
from .observing import Statistics
from .scheme import Scheme
from .selection import embedding_tables, is_matrix_op
from .targeting import wider_type
from .widening import fewest_to_widen

_SAMPLES_TO_RANK = 2


class LayerRecord(NamedTuple):
    """What became of one matrix op, or of one gather from an embedding table."""

    node: str
    op: str
    dtype: str
    """The type of its activations, or of a table."""
    sqnr: float | None
    """The layer's own, with exact operands. None if it isn't quantised."""
    why_wider: str | None


@dataclass
class Account:
    """Where the pass leaves its records for a report. Measuring them costs a run of the samples."""

    is_wanted: bool = False
    layers: list[LayerRecord] = field(default_factory=list[LayerRecord])


@dataclass(frozen=True)
class Tuner:
    """Holds an f32 `module` and its `statistics`. `write` quantises a module in place."""

    module: ModuleOp
    statistics: Statistics
    samples: Sequence[str]
    write: Callable[[ModuleOp, Scheme, Statistics], None]

    def _quantised(self, scheme: Scheme, copy: Copy) -> ModuleOp:
        # Smoothing may have erased an op that the scheme names.
        wider = {copy.twins[op]: dtype for op, dtype in scheme.wider.items() if op in copy.twins}
        self.write(copy.module, replace(scheme, wider=wider), self.statistics.for_copy(copy.twins))
        return copy.module

    def _candidates(self) -> list[NpuOp]:
        """The matrix ops and the gathers from embedding tables, in order."""
        found: list[NpuOp] = []
        for ops in map(ops_in, graphs_in(self.module)):
            gathers = {gather for table in embedding_tables(ops, ()) for gather in table}
            found += (op for op in ops if isinstance(op, NpuOp) and (op in gathers or is_matrix_op(op)))
        return found

    def _narrow_layers(self, scheme: Scheme) -> list[list[NpuOp]]:
        """What `scheme` quantises: the gathers of each table together, and each layer by itself."""
        floats = set(filter(scheme.is_float, scheme.wider))
        graphs = map(ops_in, graphs_in(self.module))
        tables = [list[NpuOp](table) for ops in graphs for table in embedding_tables(ops, floats)]
        return tables + [[op] for op in self._candidates() if Layer.of(op) and op not in floats]

    def own_errors(self, scheme: Scheme) -> dict[NpuOp, float]:
        """The SQNR of each layer and each table's gather that `scheme` quantises, with exact operands."""
        ops, copy = [op for layer in self._narrow_layers(scheme) for op in layer], Copy.of(self.module)
        self._quantised(scheme, copy)
        errors = LayerErrors(ops, copy)
        with stage("measuring layers"):
            observe_samples(entry_function(self.module), self.samples, errors)
        return {op: errors.noise[op].decibels for op in ops}

    def _output_sqnr(self, scheme: Scheme, original: ModuleOp, samples: Sequence[str]) -> float:
        """The SQNR of the worst output, once a copy is quantised as `scheme` says."""
        noise = output_noise(original, self._quantised(scheme, Copy.of(self.module)), samples)
        if not noise:
            raise NpuError("--min-sqnr needs an output of floats to measure; --cut-to can name one")
        return min(part.decibels for part in noise.values())

    def _costs(self, scheme: Scheme, original: ModuleOp) -> dict[NpuOp, float]:
        """For each layer, the outputs' SQNR on a few samples when only that layer is quantised.

        A layer's own SQNR would rank poorly: a few loud rows can hide its error in all the others.
        """
        paths, layers = sample_files(self.samples), self._narrow_layers(scheme)
        few = Random(0).sample(paths, min(len(paths), _SAMPLES_TO_RANK))
        costs: dict[NpuOp, float] = {}
        for index, layer in enumerate(layers):
            others = {op: F32 for other in layers if other is not layer for op in other}
            with stage(f"ranking layer {index + 1} of {len(layers)}"):
                alone = replace(scheme, wider={**scheme.wider, **others})
                costs |= dict.fromkeys(layer, self._output_sqnr(alone, original, few))
        return costs

    def records(self, scheme: Scheme, reasons: Mapping[Operation, str]) -> list[LayerRecord]:
        """A record of each layer under `scheme`. `reasons` says why some are wider than the others."""
        errors, records = self.own_errors(scheme), list[LayerRecord]()
        for op in self._candidates():
            is_table = isinstance(op, GatherOp)
            dtype = "f32" if op not in errors else "ui8" if is_table else scheme.type_of(op).name
            records.append(LayerRecord(source_name(op), op.name, dtype, errors.get(op), reasons.get(op)))
        return records

    def widen(
        self, scheme: Scheme, goal: float, original: ModuleOp, device: Device | None
    ) -> tuple[dict[Operation, DType], str]:
        """The layers to keep wider for each output to reach `goal` dB against `original`, and a note."""
        types: dict[Operation, DType] = {}

        def reached(ops: Sequence[Operation]) -> float:
            wider = {**scheme.wider, **{op: types[op] for op in ops}}
            with stage(f"trying {len(ops)} wider"):
                return self._output_sqnr(replace(scheme, wider=wider), original, self.samples)

        if (plain := reached([])) >= goal:
            return {}, f"--min-sqnr changed nothing: {_outputs_text(plain)} with no layer kept wider"
        costs = self._costs(scheme, original)
        for op in sorted(costs, key=costs.__getitem__):
            if dtype := wider_type(device, op, scheme.activations):
                types[op] = dtype
        chosen, figure = fewest_to_widen(list(types), lambda ops: reached(ops) if ops else plain, goal)
        names = ", ".join(f"'{source_name(op)}'" for op in chosen[:3]) + (", ..." if chosen[3:] else "")
        kept = f"{len(chosen)} of {count(len(costs), 'layer')} kept wider" + (f": {names}" if names else "")
        verdict = "is met" if figure >= goal else "is NOT met"
        note = f"--min-sqnr {goal:g} {verdict}: {_outputs_text(figure)} with {kept}"
        return {op: types[op] for op in chosen}, note


def _outputs_text(decibels: float) -> str:
    verb = "reach" if math.isfinite(decibels) else "are" if decibels > 0 else "have errors that are"
    return f"on the samples the outputs {verb} {decibels_text(decibels)}"
