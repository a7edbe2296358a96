"""npu-auto-cast: puts in the casts that a device needs."""

from collections.abc import Iterable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from ...devices import Device, load_device
from ...dialects.npu.core.fields import int_attr
from ...dialects.npu.core.graphs import graphs_in, ops_in, producer
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import F32, DType
from ...dialects.npu.inference import Inference
from ...dialects.npu.ops.cast import CastOp
from ...dialects.npu.rewrite.demotion import demote_declared_shapes
from ...dialects.npu.rewrite.kernels import open_kernels
from ...dialects.npu.support.errors import NpuError
from ...dialects.npu.tensors.types import dtype_of
from ..base import NpuPass
from .casts.chains import shorten_casts
from .casts.placement import Choice, Placement
from .casts.routes import RouteCast, is_native
from .casts.type_rules import TypeRules
from .casts.values import reachable, sweep_every_branch
from .check_device import PROMOTABLE, check_device, needs_promotion

_TYPE_PROPERTIES = ("dtype", "output_dtype", "output_datatype")


@dataclass(frozen=True)
class AutoCastPass(NpuPass):
    """Makes each function run on a device, and keeps its signature.

    Ops that the device lists for bf16 or f16 compute in f32, with their casts moved across data movement
    where that converts fewer bytes. A cast that the device lacks becomes a chain that gives the same
    values, and chains are shortened. A rounding that the author wrote always stays.

    `device` is the name of a device, or the path of its TOML file. With `excess-precision` a promoted op
    reads the unrounded result of a promoted producer; without it, results are exactly as before. With
    `strict`, a cast that would be left to the host is an error.
    """

    name = "npu-auto-cast"

    device: str
    excess_precision: bool = True
    strict: bool = False

    @property
    def is_exact(self) -> bool:
        return not self.excess_precision

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        device = load_device(self.device)
        demote_declared_shapes(op)
        for graph in graphs_in(op):
            self._legalise(graph, device)

    def apply_to_graph(self, graph: Operation) -> None:
        self._legalise(graph, load_device(self.device))

    def _legalise(self, graph: Operation, device: Device) -> None:
        """Promote the ops that `device` lists, then turn the casts into ones that it has."""
        open_kernels(graph, lambda op: _needs_casts(op, device))
        facts = Inference(evaluates=False)
        for op in _casts_in(graph):
            op.verify_with(facts)
        roundings: set[Operation] = set()
        for narrow in PROMOTABLE:
            if choices := self._choices(graph, narrow, device):
                placement = Placement(graph, narrow, choices)
                roundings |= placement.apply(placement.solve())
        sweep_every_branch(graph, RouteCast(device))
        shorten_casts(graph, device.shortening_casts, roundings if self.excess_precision else frozenset())
        check_device(graph, device)
        for op in _casts_in(graph) if self.strict else ():
            if not is_native(op, device):
                raise NpuError(
                    f"{device.name} has no cast from {op.source} to {op.target}, nor a chain that gives the "
                    "same values; without strict=true it is left to the host",
                    op,
                )

    def _choices(self, graph: Operation, narrow: DType, device: Device) -> dict[Operation, Choice]:
        """The choices to place: the listed ops go to f32, and data movement near them may follow."""
        ops, rules = [op for op in ops_in(graph) if isinstance(op, NpuOp)], TypeRules()
        promoted: dict[Operation, Choice] = {
            op: _promotion(op, narrow, device, rules) for op in ops if needs_promotion(op, narrow, device)
        }
        moves: dict[Operation, Choice] = {}
        for op in ops if promoted else ():
            is_move = op.moves_data and op.is_pure and op not in promoted
            if is_move and (choice := rules.choice(op, _operands_of_type(op, narrow), F32)):
                moves[op] = choice

        seen: set[SSAValue] = set()

        def moves_around(op: Operation) -> Iterable[Operation | None]:
            """The data movement that writes or reads a narrow value of `op` which isn't `seen` yet."""
            values = [value for value in (*op.operands, *op.results) if dtype_of(value) is narrow]
            unseen = [value for value in dict.fromkeys(values) if value not in seen]
            seen.update(unseen)
            near = (*map(producer, unseen), *(use.operation for value in unseen for use in value.uses))
            return filter(moves.__contains__, near)

        near = reachable(promoted, moves_around)
        choices = promoted | {op: choice for op, choice in moves.items() if op in near}
        if self.excess_precision:
            return choices
        # A rounding may be put off until after a slice, but not if anything reads the result in f32.
        wide_readers = [op for op in ops if op in promoted or (type(op) is CastOp and op.target is F32)]
        sources = (producer(value) for op in wide_readers for value in op.operands)
        read_wide = reachable(sources, lambda op: map(producer, op.operands) if op in moves else ())
        return choices | {op: promoted[op]._replace(rounds=True) for op in promoted if op in read_wide}


def _needs_casts(op: Operation, device: Device) -> bool:
    """Whether `op` is promoted on `device`, or is a cast that it lacks."""
    if isinstance(op, CastOp) and op.source is not op.target and not is_native(op, device):
        return True
    return any(needs_promotion(op, narrow, device) for narrow in PROMOTABLE)


def _casts_in(graph: Operation) -> list[CastOp]:
    return [op for op in ops_in(graph) if isinstance(op, CastOp)]


def _operands_of_type(op: Operation, dtype: DType) -> list[int]:
    return [index for index, value in enumerate(op.operands) if dtype_of(value) is dtype]


def _promotion(op: NpuOp, narrow: DType, device: Device, rules: TypeRules) -> Choice:
    """The choice that makes `op` compute in f32. A property of `op` that names `narrow` is changed too."""
    operands = _operands_of_type(op, narrow)
    results = tuple(result.index for result in op.results if dtype_of(result) is narrow)
    for name in _TYPE_PROPERTIES:
        if name in op.properties and getattr(op, name) == narrow.code:
            op.properties[name] = int_attr(F32.code)
    choice = rules.choice(op, operands, F32)
    if choice is None or choice.results != results:
        raise NpuError(
            f"{device.name} lists it for {narrow}, but it can't be made to compute in f32; "
            "take it off the device's list",
            op,
        )
    return choice._replace(dtype=F32)
