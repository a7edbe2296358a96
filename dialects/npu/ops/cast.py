"""Changing the element type."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

from xdsl.ir import Attribute, Operation, SSAValue

from ..core.fields import BoolProperty, Input, StringProperty
from ..core.numerics import Numerics
from ..dims import Dim
from ..dtypes import (
    BOOL,
    COMPACT,
    F8E8M0FNU,
    F16,
    F32,
    FLOAT8,
    RUNNABLE,
    UI64,
    Array,
    DType,
    dtype_of_element,
    round_to,
    widen,
)
from ..inference import Fact, Inference, Ratio
from ..support.errors import OpError
from ..support.lazy_numpy import np
from ..support.xdsl_private import set_type_in_place
from ..tensors.types import spec_of, tensor_type
from .common.elementwise import ElementwiseOp, is_nonzero, truncated_quotient

__all__ = ["CastOp"]

SATURABLE = FLOAT8 | {F8E8M0FNU}
"""The types to which ONNX's Cast can saturate."""
POWER_MODES = {"up": "ceil", "down": "floor", "nearest": "round"}
"""Our mode for each `round_mode` of ONNX's Cast to f8E8M0FNU."""


class CastOp(ElementwiseOp):
    """Converts to the element type of its result.

    With `mode = "none"` a float is truncated to an integer and all else rounds to nearest even. The other
    modes are "rint" (nearest even), "round" (ties away from zero), "floor", "ceil", "trunc" and, from f32
    to f16 only, "odd".

    What doesn't fit an integer wraps around; NaN, and a float past 64 bits, count as -2**63. What doesn't
    fit a float becomes infinity, or NaN where the type has none. `saturate` clamps to the new type's finite
    range instead, and makes NaN the integer 0.

    Three kinds of result differ. To an integer of 4 or 2 bits "none" is "round", as in onnxruntime. To
    f8E8M0FNU "none" is "ceil", "rint" is refused, the sign is dropped, and what is too small counts as not
    fitting. f4E2M1FN always saturates.
    """

    name = "npu.cast"
    input = Input(RUNNABLE)
    mode = StringProperty("none", choices=("none", "rint", "round", "floor", "ceil", "trunc", "odd"))
    saturate = BoolProperty(False)
    numerics = Numerics(guards_zero=True, keeps_whole_numbers=True)

    def __init__(self, input: SSAValue | Operation, to: DType | Attribute, **options: Any) -> None:
        """`to` is an element type, ours or xDSL's, or else the whole result type."""
        if isinstance(to, Attribute):
            to = dtype_of_element(to) or to
        super().__init__(input, results=[tensor_type(to, None) if isinstance(to, DType) else to], **options)
        if isinstance(to, DType):
            set_type_in_place(self.result, tensor_type(to, spec_of(self.input.type).shape))

    @classmethod
    def of(cls, input: SSAValue, to: DType, properties: dict[str, Attribute] | None = None) -> Self:
        """A cast that is still unchecked and unranked, for `Editor.insert` to infer."""
        return cls.assemble((input,), properties or {}, (tensor_type(to, None),))

    @property
    def source(self) -> DType:
        """The element type of the operand."""
        return spec_of(self.input.type).dtype

    @property
    def target(self) -> DType:
        """The element type of the result."""
        return spec_of(self.result.type).dtype

    @property
    def is_plain(self) -> bool:
        """Whether the cast has the default rounding and doesn't saturate."""
        return self.mode == "none" and not self.saturate

    @staticmethod
    def onnx_properties(to: DType, saturate: bool, round_mode: str) -> dict[str, Any]:
        """The properties that mean what these attributes do on ONNX's Cast, where few types heed them."""
        properties: dict[str, Any] = {"saturate": True} if saturate and to in SATURABLE else {}
        if to is F8E8M0FNU and round_mode != "up":
            if round_mode not in POWER_MODES:
                raise OpError(f'\'round_mode\' must be "up", "down" or "nearest", not {round_mode!r}')
            properties["mode"] = POWER_MODES[round_mode]
        return properties

    def rule_key(self) -> Hashable:
        return super().rule_key(), self.target

    def result_dtype(self, operands: Sequence[Fact]) -> DType:
        source, target = operands[0].dtype, self.target
        if target not in RUNNABLE:
            raise OpError(
                f"can't cast to {self.result.type}; the result must be a tensor of numbers or booleans"
            )
        if self.mode == "odd" and (source, target) != (F32, F16):
            raise OpError(f'mode "odd" is only for f32 to f16, not {source} to {target}')
        if self.mode == "rint" and target is F8E8M0FNU:
            raise OpError(f'{target} has no even values to round to; use mode "round"')
        return target

    def on_sizes(self, facts: Inference, dtype: DType, item: Dim) -> Dim | None:
        return is_nonzero(facts, item) if self.target is BOOL else item

    def on_ratios(self, item: Ratio) -> Dim | None:
        if not (self.target.is_integer and self.is_plain):
            return None
        return truncated_quotient(Inference(), item.numerator, item.denominator)

    def runtimes_agree(self, input: Array) -> bool:
        is_spelled_out = not self.is_plain and self.target.carrier.is_integer
        return is_spelled_out or is_defined(input, self.target)

    def compute(self, input: Array) -> Array:
        return convert(input, self.target, self.mode, self.saturate)


def is_defined(array: Array, to: DType) -> bool:
    """Whether runtimes agree on the cast of `array`. They don't on a float that an integer can't hold."""
    array = widen(array)
    if to is F8E8M0FNU:
        return bool(((array >= np.float64(to.info.min)) & (array <= np.float64(to.info.max))).all())
    if to in COMPACT and to.carrier.is_float:
        return not np.isnan(array).any()
    if not to.carrier.is_integer or array.dtype.kind in "biu":
        return True
    whole = np.trunc(array)
    if to in COMPACT and (whole != array).any():
        # One runtime truncates a fraction, and another rounds.
        return False
    return bool(((whole >= float(to.info.min)) & (whole < float(to.info.max + 1))).all())


def convert(array: Array, to: DType, mode: str = "none", saturate: bool = False) -> Array:
    """`array` in the element type `to`, as `npu.cast` computes it."""
    array = widen(array)
    with np.errstate(all="ignore"):
        if to is BOOL:
            return array != 0
        if to is F8E8M0FNU:
            return _to_power_of_two(array, mode, saturate)
        if to.carrier.is_float:
            return _to_float(array, to, mode, saturate)
        return _to_integer(array, to, whole_mode(mode, to), saturate)


def whole_mode(mode: str, to: DType) -> str:
    """How a cast in `mode` rounds a float to the integer type `to`: any mode but "none"."""
    if mode != "none":
        return mode
    return "round" if to in COMPACT else "trunc"


def _to_power_of_two(array: Array, mode: str, saturate: bool) -> Array:
    """`array` as f8E8M0FNU, whose byte is an exponent plus 127, or 255 for NaN."""
    size = np.abs(array.astype(np.longdouble))
    clamped = np.clip(size, 2.0**-127, 2.0**127)
    fraction, exponent = np.frexp(clamped)
    goes_up = fraction >= 0.75 if mode == "round" else (fraction > 0.5) & (mode in ("none", "ceil"))
    is_nan = np.isnan(size) if saturate else clamped != size
    return np.where(is_nan, 255, exponent + goes_up + 126).astype(np.uint8).view(F8E8M0FNU.numpy)


def _to_integer(array: Array, to: DType, mode: str, saturate: bool) -> Array:
    least, most = to.info.min, to.info.max
    if array.dtype.kind != "f":
        if saturate and array.dtype.kind != "b":
            own = np.iinfo(array.dtype)
            array = np.clip(array, max(least, own.min), min(most, own.max))
        return array.astype(to.numpy)
    array = _to_whole(array, mode)
    # NumPy leaves a float that doesn't fit to the processor, so it is only given ones that do.
    fitting = array
    if to is UI64:
        fitting = np.where((array >= 2.0**63) & (array < 2.0**64), array - 2.0**64, array)
    whole = np.where(np.abs(fitting) < 2.0**63, fitting, -(2.0**63)).astype(np.int64).astype(to.numpy)
    if not saturate:
        return whole
    bounds = np.array([least, most, 0], to.numpy)
    return np.select([array <= float(least), array >= float(most), np.isnan(array)], list(bounds), whole)


def _to_whole(array: Array, mode: str) -> Array:
    if mode != "round":
        return {"rint": np.rint, "floor": np.floor, "ceil": np.ceil}.get(mode, np.trunc)(array)
    whole = np.trunc(array)
    return np.where(np.abs(array - whole) >= 0.5, whole + np.sign(array), whole)


def _to_float(array: Array, to: DType, mode: str, saturate: bool) -> Array:
    if saturate:
        most = np.float64(to.info.max)
        array = np.clip(array.astype(np.float64 if array.dtype.kind == "f" else np.longdouble), -most, most)
    return round_to(array if mode in ("none", "rint") else _round_directed(array, to, mode), to)


def _round_directed(array: Array, to: DType, mode: str) -> Array:
    """Rounds to a whole number of the steps that `to` has at each element's size."""
    exact = array.astype(np.longdouble)
    _, exponent = np.frexp(np.maximum(np.abs(exact), float(to.info.smallest_normal)))
    step = np.ldexp(np.longdouble(1), exponent - 1 - to.info.nmant)
    whole = _to_whole(steps := exact / step, mode)
    if mode == "odd":
        whole = np.where((whole != steps) & (whole % 2 == 0), whole + np.sign(steps), whole)
    # Rounding towards zero never overflows.
    most = float(to.info.max)
    low = -np.inf if mode in ("round", "floor") else -most
    high = np.inf if mode in ("round", "ceil") else most
    return np.where(np.isfinite(exact), np.clip(whole * step, low, high), exact)
