"""Does an op in an element type that the device has it in, between casts."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from xdsl.ir import Operation, SSAValue

from ...analysis.integer_ranges import Bounds, IntegerRanges, bounds_of_type, shared_operands
from ...devices import Device
from ...devices.abilities import data_type, highest_rank
from ...dialects.npu import ops
from ...dialects.npu.core.graphs import producer
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import BOOL, F16, F32, F64, I16, I32, I64, UI8, UI32, DType
from ...dialects.npu.ops.common.container_op import ContainerOp
from ...dialects.npu.ops.common.shape_reader import ShapeReaderOp
from ...dialects.npu.ops.constant import constant_data
from ...dialects.npu.ops.expansion import ExpandingOp
from ...dialects.npu.ops.math.reductions import ArgExtremeOp
from ...dialects.npu.ops.opaque import CarriedOp
from ...dialects.npu.ops.tensor.views import ReshapingOp
from ...dialects.npu.ops.terms import Term
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.tensors.types import dtype_of
from .axis_groups import behind_reshapes, term_beside, viewed
from .placement import is_node, refusal
from .premises import Prover, Question, about, beyond
from .spellings.base import Declined, Spelled, Spelling, term
from .spellings.shaping import along, count_to

_STAND_INS = (I32, I64, I16, UI32, UI8, F32, F16)
"""The types in which an op on booleans or integers may be done, the best first."""
_COMPARING = (ops.EqualOp, ops.LessOp, ops.LessOrEqualOp, ops.GreaterOp, ops.GreaterOrEqualOp, ArgExtremeOp)
_SELECTING = (ops.WhereOp, ops.MaxOp, ops.MinOp, ops.ClipOp, ops.TopKOp, ops.TriluOp)
_INDEXED = (ops.GatherOp, ops.GatherElementsOp, ops.ScatterElementsOp)
"""The ops whose indices ONNX lets be i32."""
_BOUND_TO_TYPES = (
    *(ops.CastOp, ops.CastLikeOp, ops.BitCastOp, ops.EyeLikeOp, ops.IdentityOp, ops.LoadOp, ops.ConstantOp),
    *(ShapeReaderOp, ContainerOp, CarriedOp, ExpandingOp),
)
"""The ops that mean something else in another type, or are better replaced by their definitions."""


def lacks(device: Device, dtype: DType) -> bool:
    """Whether `device` holds no tensor of `dtype` at all."""
    return device.abilities.types is not None and dtype not in device.abilities.types


class Converter:
    """Casts values to the types that stand in for theirs, and back. Casts that meet cancel at once."""

    def __init__(self, device: Device, prover: Prover) -> None:
        self.device = device
        self.prover = prover
        self._harmless: set[Operation | None] = set()
        """The casts back to a narrower integer type that are known to change no value."""

    def to(self, dtype: DType, x: Term) -> Term:
        """`x` in `dtype`, which must hold its values or be a float."""
        if x.dtype is dtype:
            return x
        return self.without_cast(dtype, x) or x.cast(dtype)

    def back(self, dtype: DType, x: Term) -> Term:
        """`x` in its first type `dtype`, which must hold its values or be a float."""
        result = x.cast(dtype)
        if result is not x and not dtype.is_float:
            self._harmless.add(producer(result.held))
        return result

    def without_cast(self, dtype: DType, x: Term) -> Term | None:
        """`x` in `dtype`, from the operand of the cast that gives `x`. None if that cast has to stay."""
        source = behind_reshapes(x) if x.fact.shape is not None else x
        cast = producer(source.held)
        if not isinstance(cast, ops.CastOp) or not cast.is_plain:
            return None
        earlier = self._redone(cast, dtype, term_beside(x, cast.input))
        return earlier if earlier is None or source.held is x.held else viewed(earlier, x.shape)

    def _redone(self, cast: ops.CastOp, dtype: DType, x: Term) -> Term | None:
        """What `cast` makes of `x`, in `dtype` and without the cast's own type."""
        middle, is_lacking = cast.target, lacks(self.device, cast.target)
        if x.dtype is not dtype and not is_lacking:
            return None
        if middle.holds(x.dtype) or cast in self._harmless:
            return self.to(dtype, x)
        if not is_lacking or middle is BOOL:
            return None
        if middle.is_float and dtype.is_float and middle.bits > 8:
            self.prover.caveats.floats.add(middle)
            return self.to(dtype, x)
        if not (middle.is_integer and dtype.is_integer):
            return None
        if x.dtype.is_float:
            return (self.without_cast(F32, x) or x).cast(dtype)
        if x.dtype.is_integer and dtype.holds(middle):
            return wrapped(self.without_cast(dtype, x) or x.cast(dtype), middle)
        return None


def wrapped(x: Term, dtype: DType) -> Term:
    """`x` as a cast to the narrower integer `dtype` would wrap it, still in its own type."""
    rest = x.apply(ops.ModOp, 2**dtype.bits)
    return rest if dtype.kind == "unsigned" else (rest - 2**dtype.bits).where(rest > dtype.info.max, rest)


class _Retyping(Spelling):
    def __init__(self, converter: Converter) -> None:
        self._convert = converter
        self._device = converter.device
        self._prover = converter.prover

    def _is_plain_op(self, op: NpuOp) -> bool:
        return op.is_pure and not (op.regions or op.quantized or isinstance(op, _BOUND_TO_TYPES))

    def _ranks(self, op: NpuOp, dtype: DType) -> set[int]:
        """The ranks at which the device has ops like `op` in `dtype`."""
        forms = () if lacks(self._device, dtype) else self._device.abilities.forms_of(op)
        return {rank for form in forms if form.types is None or dtype in form.types for rank in form.ranks}

    def _copy(self, op: NpuOp, edit: Editor, old: DType, new: DType) -> list[Term]:
        """The results of a copy of `op` whose operands of the type `old` have the type `new`."""
        operands: list[SSAValue | None] = []
        for index, value in enumerate(op.inputs):
            is_data = value is not None and (old.is_float or op.input_field(index).shared)
            is_converted = value is not None and is_data and dtype_of(value) is old
            operands.append(
                self._convert.to(new, term(value, edit)).held if value and is_converted else value
            )
        return [term(result, edit) for result in edit.add_like(op, *operands).results]

    def _cast_back(self, op: NpuOp, results: Sequence[Term], edit: Editor) -> Spelled:
        """`results` in the types of those of `op`, or None if that only moves a reshape's refusal."""
        values = [self._convert.back(dtype_of(old), new) for old, new in zip(op.results, results)]
        new_nodes = (new for new in edit.added if is_node(new))
        if isinstance(op, ReshapingOp) and any(refusal(new, self._device) for new in new_nodes):
            return None
        return values


class FloatsInF32(_Retyping):
    """f(x) -> cast(f(cast(x, f32)), type of x)

    The type of `x` is f64, bf16 or f16, and a note says so. An f64 op stays if a constant or a bound on its
    results is beyond f32. Between two such ops nothing is rounded to a type that the device lacks.
    """

    roots = (NpuOp,)

    def spell(self, op: NpuOp, edit: Editor) -> Spelled:
        dtypes = [dtype_of(value) for value in op.inputs if value is not None]
        refused = (d for d in dtypes if d.is_float and d is not F32 and d.bits > 8 and self._refuses(op, d))
        if (dtype := next(refused, None)) is None or not self._is_plain_op(op) or lacks(self._device, F32):
            return None
        if dtype is F64:
            self._require_range(op)
        spelled = self._cast_back(op, self._copy(op, edit, dtype, F32), edit)
        if spelled is not None and (dtype is F64 or not op.moves_data):
            self._prover.caveats.floats.add(dtype)
        return spelled

    def _refuses(self, op: NpuOp, dtype: DType) -> bool:
        is_only_in_f32 = dtype is data_type(op) and self._ranks(op, F32) and not self._ranks(op, dtype)
        return lacks(self._device, dtype) or bool(is_only_in_f32)

    def _require_range(self, op: NpuOp) -> None:
        """Raise Declined if a constant of `op`, or a bound on an operand or a result, is beyond f32."""
        largest, least = float(F32.info.max), float(F32.info.smallest_subnormal)
        for value in (*filter(None, op.inputs), *op.results):
            if dtype_of(value) is not F64:
                continue
            if (data := constant_data(value)) is None:
                bounds = self._prover.ranges()[value]
                if any(largest < abs(end) < math.inf for end in (bounds.low, bounds.high)):
                    raise Declined("its values may be beyond f32")
                continue
            for chunk in data.stored_chunks():
                sizes = np.abs(chunk[np.isfinite(chunk) & (chunk != 0)])
                # A tiny weight among others adds nothing, but a tiny constant alone is a scale or a guard.
                if sizes.size and not least <= sizes.max() <= largest:
                    raise Declined(f"f32 can't hold its constant {sizes.max():.3g}")


class IntegersInAnotherType(_Retyping):
    """f(x) -> cast(f(cast(x, i32)), type of x)
    f(x) -> cast(mod(f(cast(x, i32)), 2^bits), type of x)

    This is for booleans and integers. The new type is one that the device has the op in, and that provably
    holds its operands and results; a note says what that assumes of the inputs. The second form is for a
    narrow type that may wrap around. A float stands in only where elements are moved, chosen or compared.
    """

    roots = (NpuOp,)
    is_exact = True

    def spell(self, op: NpuOp, edit: Editor) -> Spelled:
        dtype = data_type(op)
        if dtype is None or not (dtype is BOOL or dtype.is_integer) or not self._is_plain_op(op):
            return None
        if not shared_operands(op) or (highest_rank(op) in self._ranks(op, dtype)):
            return None
        if not isinstance(op, _COMPARING) and self._prover.ranges().unwrapped(op) is None:
            return None
        if dtype.kind == "unsigned" and isinstance(op, ops.BitwiseNotOp | ops.SignOp):
            return None
        question, obstacle = self._question(op), None
        for stand_in in self._stand_ins(op, dtype):
            if (excess := self._prover.excess(question, stand_in)) is not None:
                obstacle = obstacle or beyond(excess, stand_in)
            elif not stand_in.is_float or self._is_whole_in(question, stand_in):
                self._prover.prove(question, stand_in)
                return self._cast_back(op, self._results(op, edit, dtype, stand_in), edit)
        if obstacle is not None:
            raise Declined(obstacle)
        return None

    @staticmethod
    def _question(op: NpuOp) -> Question:
        def question(ranges: IntegerRanges) -> Iterator[Bounds]:
            yield from (ranges[value] for value in shared_operands(op))
            if not isinstance(op, _COMPARING) and (result := ranges.unwrapped(op)) is not None:
                yield result

        return question

    def _stand_ins(self, op: NpuOp, dtype: DType) -> list[DType]:
        """The types that the device has `op` in, with those first that it casts to and from."""
        only_picks = op.moves_data or isinstance(op, (*_COMPARING, *_SELECTING))
        listed = [
            other
            for other in _STAND_INS
            if other is not dtype and self._ranks(op, other) and (only_picks or not other.is_float)
        ]
        if not listed and lacks(self._device, dtype) and not lacks(self._device, I32):
            # The op may have a spelling in i32.
            return [I32]
        casts = self._device.native_casts
        return sorted(listed, key=lambda other: (dtype, other) not in casts or (other, dtype) not in casts)

    def _is_whole_in(self, question: Question, dtype: DType) -> bool:
        """Whether the device's arithmetic in the float `dtype` has each integer, whatever the inputs."""
        most = 2 ** (self._device.abilities.arithmetic.get(dtype, dtype).info.nmant + 1)
        return all(found.peak <= most and not found.premises for found in question(self._prover.ranges()))

    def _results(self, op: NpuOp, edit: Editor, dtype: DType, stand_in: DType) -> list[Term]:
        first, *others = self._copy(op, edit, dtype, stand_in)
        if first.dtype is stand_in and not isinstance(op, _COMPARING) and not dtype.holds(stand_in):
            result = self._prover.ranges().unwrapped(op) or bounds_of_type(dtype)
            if not result.fits(dtype) or (result.premises and dtype.bits < 32):
                if not stand_in.holds(dtype) or stand_in.is_float:
                    raise Declined(f"it may wrap around in {dtype}")
                first = wrapped(first, dtype)
            else:
                self._prover.prove(self._question(op), dtype)
        return [first, *others]


class IndicesInI32(_Retyping):
    """gather(x, indices) -> gather(x, cast(indices, i32))

    The same goes for `gather_elements` and `scatter_elements`. An index that is in range fits.
    """

    roots = _INDEXED
    is_exact = True

    def spell(self, op: ops.GatherOp, edit: Editor) -> Spelled:
        x, indices = term(op.data, edit), term(op.indices, edit)
        rules = (form.operands.get("indices") for form in self._device.abilities.forms_of(op))
        is_barred = any(rule and rule.types is not None and I64 not in rule.types for rule in rules)
        is_lacking = lacks(self._device, I64) and constant_data(op.indices) is None
        if indices.dtype is not I64 or not (is_barred or is_lacking):
            return None
        reasons: list[Question] = [about(op.indices), lambda ranges: [ranges.size(op.data, [op.axis])]]
        if not any(self._prover.prove(reason, I32) for reason in reasons):
            raise Declined("its axis is too long for i32 indices")
        return edit.add_like(op, x.held, self._convert.to(I32, indices).held, *op.inputs[2:]).results


class CastFromEarlier(_Retyping):
    """cast(cast(x, a), b) -> cast(x, b)

    The first cast changes no value, or else the device lacks the type `a`, which f32 or i32 then stands for.
    """

    roots = (ops.CastOp,)

    def spell(self, op: ops.CastOp, edit: Editor) -> Spelled:
        x = term(op.input, edit)
        if not lacks(self._device, op.source) or not (op.source.is_float or op.source.is_integer):
            return None
        stand_in = F32 if op.source.is_float else I32
        if op.source.is_float:
            bounds = self._prover.ranges()[op.input]
            if any(float(F32.info.max) < abs(end) < math.inf for end in (bounds.low, bounds.high)):
                return None
        elif self._prover.excess(about(op.input), I32) is not None:
            return None
        if (earlier := self._convert.without_cast(stand_in, x)) is None:
            return None
        if op.source.is_integer:
            self._prover.prove(about(op.input), I32)
        return earlier if op.target is stand_in and op.is_plain else edit.add_like(op, earlier.held).result


class CastThroughI32(_Retyping):
    """cast(x, i64) -> cast(cast(x, i32), i64)

    The float `x` provably fits i32, as it does on a chip that computes in fp16.
    """

    roots = (ops.CastOp,)
    is_exact = True

    def spell(self, op: ops.CastOp, edit: Editor) -> Spelled:
        if not (op.source.is_float and op.target is I64 and (I32, I64) in self._device.native_casts):
            return None
        if (excess := self._prover.excess(about(op.result), I32)) is not None:
            raise Declined(beyond(excess, I32))
        self._prover.prove(about(op.result), I32)
        return term(edit.insert(ops.CastOp.of(op.input, I32, dict(op.properties))).result, edit).cast(I64)


class CastByComparing(_Retyping):
    """cast(x, i1) -> not(x == 0)
    cast(b, t) -> where(b, 1, 0)
    """

    roots = (ops.CastOp,)
    is_exact = True

    def spell(self, op: ops.CastOp, edit: Editor) -> Spelled:
        x, pair = term(op.input, edit), (op.source, op.target)
        is_castable = pair in self._device.native_casts or op.source is op.target
        if is_castable or BOOL not in pair or any(lacks(self._device, dtype) for dtype in pair):
            return None
        return x.build.constant(1, op.target).where(x, 0) if op.source is BOOL else ~x.equals(0)


class ArgExtremeByComparing(_Retyping):
    """arg_max(x) -> cast(reduce_min(where(x == reduce_max(x), [0, … n - 1], n - 1)), i64)

    This is for a device without i64, the only type that ONNX gives the result. The same goes for `arg_min`.
    """

    roots = (ArgExtremeOp,)
    is_exact = True

    def spell(self, op: ArgExtremeOp, edit: Editor) -> Spelled:
        x = term(op.data, edit)
        if not lacks(self._device, I64) or lacks(self._device, x.dtype):
            return None
        size, axis = x.static_size(op.axis), op.axis % x.rank
        extreme = x.apply(ops.ReduceMaxOp if isinstance(op, ops.ArgMaxOp) else ops.ReduceMinOp, [axis])
        pick, elsewhere = (ops.ReduceMaxOp, 0) if op.select_last_index else (ops.ReduceMinOp, size - 1)
        positions = along(count_to(size, x, I32), axis, x.rank).where(x.equals(extreme), elsewhere)
        return positions.apply(pick, [axis], keepdims=op.keepdims).cast(I64)


def retyping_spellings(device: Device, prover: Prover) -> tuple[Spelling, ...]:
    """The spellings that change the element type of an op. They tell `prover` of their caveats."""
    converter = Converter(device, prover)
    kinds = (
        *(CastFromEarlier, CastThroughI32, CastByComparing),
        *(IndicesInI32, FloatsInF32, IntegersInAnotherType, ArgExtremeByComparing),
    )
    return tuple(kind(converter) for kind in kinds)
