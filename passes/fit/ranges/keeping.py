"""The pass: it measures, replaces masks, scales, mends guards, and reports what is left."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from ....analysis.ranges import FORMATS, Format, Range
from ....devices import load_device
from ....dialects.npu.core.graphs import graphs_in, ops_in
from ....dialects.npu.dtypes import F16, F32, I32, I64, DType
from ....dialects.npu.rewrite.demotion import demote_declared_shapes
from ....dialects.npu.rewrite.kernels import inline_kernels
from ....dialects.npu.support.errors import NpuError
from ...base import CalibratingPass
from .edits import Edits
from .findings import Findings
from .guards import keep_guards, report_crushed, steep_operands
from .integers import wide_integers
from .laws import exponent_of, law_of
from .magnitudes import Magnitudes, is_narrowed, measure
from .masks import Masks
from .obstacles import Obstacles
from .planning import Planner
from .scaling import Scaler

MARGIN = 2.0
_DOUBT = 8
"""Real data may well be this many times larger than its estimate."""


def keep_in_range(
    root: Operation,
    arithmetic: Mapping[DType, DType],
    samples: Sequence[str] = (),
    margin: float = MARGIN,
) -> Findings:
    """Rewrite `root`, a module or a function, for a device that computes in the types of `arithmetic`.

    Returns what is still unsafe. `samples` are `.npz` files for the function, or for the module's entry
    function. Facts that were inferred before don't cover the new ops.
    """
    findings = Findings()
    narrow = next((found for found in FORMATS.values() if found.dtype is arithmetic.get(F32)), None)
    if narrow is None and I64 not in arithmetic:
        return findings
    for graph in graphs_in(root):
        inline_kernels(graph)
    graphs = {graph: ops_in(graph) for graph in graphs_in(root)}
    watched = {value for graph_ops in graphs.values() for value in steep_operands(graph_ops).values()}
    observed = measure(root, samples, watched) if samples else {}
    for graph, graph_ops in graphs.items():
        if I64 in arithmetic:
            findings.unsafe += wide_integers(graph_ops, arithmetic, observed)
        # bf16 has the exponents of f32.
        if narrow is not None and narrow.dtype is F16 and graph_ops:
            _keep_floats_in_range(graph, narrow, margin, observed, findings)
    return findings


def _keep_floats_in_range(
    graph: Operation, narrow: Format, margin: float, observed: Mapping[SSAValue, Range], findings: Findings
) -> None:
    magnitudes, edits = Magnitudes(graph, narrow, margin, observed), Edits(ops_in(graph)[0])
    Masks(ops_in(graph), magnitudes).replace(edits, findings)
    keep_guards(ops_in(graph), (), magnitudes, edits, findings)
    graph_ops = ops_in(graph)
    laws = {op: law for op in graph_ops if (law := law_of(op)) is not None}
    obstacles = Obstacles(graph_ops, laws, magnitudes)
    obstacles.report(findings)
    obstacles.report_inside(graph_ops, findings)
    findings.guessed += (op for op in graph_ops if _is_in_doubt(op, magnitudes, obstacles))
    plan = Planner(laws, magnitudes, obstacles).plan()
    Scaler(plan, magnitudes, edits).apply(graph_ops)
    report_crushed(steep_operands(graph_ops), plan.results, magnitudes, findings)
    # A guard shrinks with the value that it guards.
    keep_guards(graph_ops, plan.results, magnitudes, edits, findings)


def _is_in_doubt(op: Operation, magnitudes: Magnitudes, obstacles: Obstacles) -> bool:
    """Whether a result of `op` is only estimated, and would overflow if the estimate were somewhat low."""
    doubt = _DOUBT ** max(exponent_of(op) or 1, 1)
    results = (v for v in op.results if is_narrowed(v) and not (v in obstacles or obstacles.is_harmless(v)))
    return any(magnitudes.is_guessed(v) and magnitudes[v].peak * doubt > magnitudes.limit for v in results)


@dataclass(frozen=True)
class KeepInRangePass(CalibratingPass):
    """Keeps values in range on a chip that computes every f32 op in fp16, and names what it can't.

    A value that would overflow is divided by a power of two, which is undone later. A mask's huge constant
    becomes one that fp16 holds, and a guard against zero is kept from being flushed. No type changes.

    - `device`: its `arithmetic` says which types are narrowed. By default f32 is fp16, and i64 is i32.
    - `calibrate`: `.npz` files of sample inputs, on which ranges are measured.
    - `margin`: a value must stay this many times below the narrow type's largest.
    """

    name = "npu-keep-in-range"

    device: str | None = None
    calibrate: tuple[str, ...] = ()
    margin: float | int = MARGIN
    _notes: list[str] = field(default_factory=list[str], init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        if not 1 <= self.margin < math.sqrt(FORMATS["fp16"].largest):
            raise NpuError(f"the margin must be from 1 to 255, not {self.margin}")

    @property
    def is_exact(self) -> bool:
        return False

    def apply_to_graph(self, graph: Operation) -> None:
        """Rewrites `graph`, and the functions in it."""
        demote_declared_shapes(graph)
        arithmetic = load_device(self.device).abilities.arithmetic if self.device else {F32: F16, I64: I32}
        findings = keep_in_range(graph, arithmetic, self.calibrate, self.margin)
        idle = f"{self.name} had no effect, as {self.device} computes each type as it is"
        self._notes[:] = findings.notes() if arithmetic else [idle]

    def notes(self, module: ModuleOp) -> Sequence[str]:
        return self._notes
