"""Resizing by interpolation."""

from collections.abc import Sequence
from fractions import Fraction

from ...core import intervals
from ...core.fields import BoolProperty, FloatProperty, Input, IntsProperty, OptionalInput, StringProperty
from ...core.numerics import Numerics
from ...core.op import NpuOp
from ...dims import Dim
from ...dtypes import F32, FLOAT, I64, Array
from ...inference import UNRANKED, Fact, Inference, normalize_axes
from ...support.errors import OpError, RunError
from ...support.lazy_numpy import np
from ...support.limits import MAX_RANK, MAX_SIZE
from ..cast import convert
from ..common.checks import along, check_arrays, dtype_of_array, require_shape
from .resampling import COORDINATE_MODES, NEAREST_MODES, Filter, Stretch, nearest, source_coordinates

__all__ = ["ResizeOp"]

_LARGEST_NUMERATOR = 127
_LARGEST_DENOMINATOR = 2**16


def _scaled_length(length: int, scale: float) -> int:
    """`length * scale` rounded down. As in onnxruntime it is rounded to f32 first: 10 * 0.7 gives 7."""
    if length * scale > MAX_SIZE:
        raise OpError(f"a scale of {scale:g} makes a size of {length} too large")
    return length if scale == 1 else int(np.float32(length) * np.float32(scale))


def _scaled_size(facts: Inference, length: Dim, scale: float) -> Dim:
    """`_scaled_length` for a length that may be symbolic."""
    if isinstance(length, int):
        return _scaled_length(length, scale)
    # A scale that is p / q, or that rounded up to f32, gives floor(length * p / q) while length * p < 2**23.
    ratio = Fraction(scale).limit_denominator(_LARGEST_DENOMINATOR)
    is_simple = ratio.numerator <= _LARGEST_NUMERATOR and ratio <= scale == float(np.float32(ratio))
    if is_simple or (scale.is_integer() and scale < 2**24):
        return length * ratio.numerator // ratio.denominator
    return facts.fresh(f"it depends on how the product with the scale {scale:g} rounds")


def _is_given(fact: Fact | None) -> bool:
    """Whether an operand is present. Old opsets write an empty tensor for an absent one."""
    return fact is not None and fact.size != 0


class ResizeOp(NpuOp):
    """Resamples `axes`, by default all of them, either by `scales` or to `sizes`.

    A scaled length is the product in f32, rounded down. For a symbolic length and a scale that is a small
    fraction `p / q` it is `length * p floordiv q`, which takes `length * p` to be below 2**23.

    `roi` holds the starts and then the ends of the region that "tf_crop_and_resize" reads. As in
    onnxruntime, any other resize that changes no size is a copy, and interpolated integers are truncated
    unless `antialias` is set.
    """

    name = "npu.resize"
    x = Input()
    roi = OptionalInput(FLOAT, shared=False)
    scales = OptionalInput(frozenset({F32}), shared=False)
    sizes = OptionalInput(frozenset({I64}), shared=False)
    antialias = BoolProperty(False)
    axes = IntsProperty(())
    coordinate_transformation_mode = StringProperty("half_pixel", choices=COORDINATE_MODES)
    cubic_coeff_a = FloatProperty(-0.75)
    exclude_outside = BoolProperty(False)
    extrapolation_value = FloatProperty(0.0)
    keep_aspect_ratio_policy = StringProperty("stretch", choices=("stretch", "not_larger", "not_smaller"))
    mode = StringProperty("nearest", choices=("nearest", "linear", "cubic"))
    nearest_mode = StringProperty("round_prefer_floor", choices=NEAREST_MODES)
    numerics = Numerics(range_rule=intervals.at_most, accumulates=True, has_exact_parameters=True)

    @property
    def _crops(self) -> bool:
        return self.coordinate_transformation_mode == "tf_crop_and_resize"

    def _axes(self, rank: int) -> list[int]:
        return normalize_axes(self.axes or range(rank), rank)

    def infer(
        self, facts: Inference, x: Fact, roi: Fact | None, scales: Fact | None, target: Fact | None
    ) -> Fact:
        given = [fact for fact in (scales, target) if fact is not None and _is_given(fact)]
        if len(given) == 2:
            given = [fact for fact in given if fact.size is not None and facts.differ(fact.size, 0)]
            if not given:
                return x.reshaped(
                    x.shape and facts.unknowns(len(x.shape), "'scales' or 'sizes' may be empty")
                )
        if len(given) != 1:
            raise OpError("needs exactly one of 'scales' and 'sizes'")
        (amounts,) = given
        shape = x.shape
        if shape is None:
            if self.axes or not isinstance(rank := amounts.size, int):
                return x.reshaped(None)
            shape = facts.unknowns(min(rank, MAX_RANK + 1), UNRANKED)
        axes = self._axes(len(shape))
        require_shape(facts, amounts, (len(axes),), "'scales'" if amounts is scales else "'sizes'")
        if self._crops and roi is not None and isinstance(roi.size, int) and roi.size:
            require_shape(facts, roi, (2 * len(axes),), "'roi'")
        lengths = [shape[axis] for axis in axes]
        if amounts is scales:
            resized = self._by_scales(facts, lengths, amounts, roi)
        else:
            resized = self._to_sizes(facts, lengths, amounts)
        changed = dict(zip(axes, resized))
        return x.reshaped(changed.get(axis, length) for axis, length in enumerate(shape))

    def _by_scales(self, facts: Inference, lengths: list[Dim], scales: Fact, roi: Fact | None) -> list[Dim]:
        if scales.constant is None:
            return [facts.fresh("the scales are computed") for _ in lengths]
        factors: list[float] = scales.constant.tolist()
        if not all(0 < factor < np.inf for factor in factors):
            raise OpError(f"each scale must be positive and finite, but they are {factors}")
        is_whole = [True] * len(lengths)
        if self._crops and roi is not None and _is_given(roi):
            bounds = roi.constant
            is_whole = [
                bounds is not None and bounds[i + len(lengths)] - bounds[i] == 1 for i in range(len(lengths))
            ]
        return [
            _scaled_size(facts, length, factor)
            if whole
            else facts.unknown("runtimes disagree on whether 'roi' changes a scaled size")
            for length, factor, whole in zip(lengths, factors, is_whole)
        ]

    def _to_sizes(self, facts: Inference, lengths: list[Dim], target: Fact) -> Sequence[Dim]:
        wanted = facts.entries(target)
        if wanted is None:
            return [facts.fresh("the sizes are computed") for _ in lengths]
        if any(isinstance(size, int) and size < 0 for size in wanted):
            raise OpError(f"'sizes' can't be negative, but is {wanted}")
        if self.keep_aspect_ratio_policy == "stretch":
            return wanted
        known = [length for length in lengths if isinstance(length, int)]
        if target.ints is None or len(known) < len(lengths):
            return [facts.fresh("it depends on how the aspect ratio rounds") for _ in lengths]
        return self._fit(known, target.ints)[0]

    def _fit(self, lengths: list[int], wanted: list[int]) -> tuple[list[int], list[float]]:
        """The lengths and the scales that `sizes` asks for."""
        scales = [
            np.float32(new) / np.float32(old) if old else np.float32(1) for old, new in zip(lengths, wanted)
        ]
        if self.keep_aspect_ratio_policy == "stretch":
            return wanted, list(map(float, scales))
        scale = (min if self.keep_aspect_ratio_policy == "not_larger" else max)(scales)
        return [int(float(scale * np.float32(old)) + 0.5) for old in lengths], [float(scale)] * len(lengths)

    def stretches(
        self, shape: Sequence[int], roi: Array | None, scales: Array | None, target: Array | None
    ) -> list[Stretch]:
        """What becomes of each of `axes`, for an operand of this shape."""
        axes = self._axes(len(shape))
        lengths = [shape[axis] for axis in axes]
        if target is not None and target.size:
            resized, factors = self._fit(lengths, target.tolist())
        else:
            assert scales is not None
            factors: list[float] = scales.tolist()
            resized = list(map(_scaled_length, lengths, factors))
        region = roi.reshape(2, -1).tolist() if self._crops and roi is not None and roi.size else ()
        return list(map(Stretch, axes, lengths, resized, factors, *region))

    def compute(self, x: Array, roi: Array | None, scales: Array | None, target: Array | None) -> Array:
        check_arrays(self, x, roi, scales, target)
        stretches = [
            s
            for s in self.stretches(x.shape, roi, scales, target)
            if (s.scale, s.start, s.end) != (1, 0, 1) or s.old != s.new
        ]
        shape = list(x.shape)
        for stretch in stretches:
            shape[stretch.axis] = stretch.new
        if 0 in shape:
            return np.empty(shape, x.dtype)
        if not x.size:
            raise RunError(f"can't resize the empty shape {list(x.shape)} to {shape}")
        if tuple(shape) == x.shape and not self._crops:
            return x
        if self.mode == "nearest" or x.dtype.kind == "f":
            return self._resample(x, stretches)
        result = self._resample(x.astype(np.float64), stretches)
        return convert(result, dtype_of_array(x), "round" if self.antialias else "trunc", saturate=True)

    def _resample(self, x: Array, stretches: list[Stretch]) -> Array:
        interpolates = self.mode != "nearest"
        real = np.float64 if interpolates and x.dtype == np.float64 else np.float32
        smooth = Filter(
            self.cubic_coeff_a if self.mode == "cubic" else None, self.antialias, self.exclude_outside
        )
        outside: Array = np.zeros((), bool)
        # Shrinking first leaves less to do for the other axes.
        for stretch in sorted(stretches, key=lambda stretch: (stretch.scale, -stretch.axis)):
            places = source_coordinates(stretch, self.coordinate_transformation_mode, real)
            if interpolates:
                x = smooth.apply(x, stretch, places)
            else:
                x = nearest(x, stretch.axis, places, self.nearest_mode)
            if self._crops:
                outside = outside | along((places < 0) | (places > stretch.old - 1), stretch.axis, x.ndim)
        if not self._crops:
            return x
        return np.where(outside, np.asarray(self.extrapolation_value).astype(x.dtype), x)
