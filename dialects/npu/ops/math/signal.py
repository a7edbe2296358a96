"""Signal processing."""

import math

from ...core import intervals
from ...core.fields import BoolProperty, Input, IntProperty, OptionalInput
from ...core.numerics import Numerics
from ...core.op import NpuOp
from ...dims import Dim
from ...dtypes import F32, FLOAT, I64, INDEX, NUMERIC, Array
from ...inference import UNRANKED, Fact, Inference, normalize_axis
from ...support.errors import OpError, RunError
from ...support.lazy_numpy import np
from ...support.limits import MAX_RANK
from ..common.checks import check_arrays, dtype_of_code, require_one_element, require_positive, shape_of_rank

__all__ = ["DFTOp", "MelWeightMatrixOp", "STFTOp"]

_MEL_KNEE = 700
"""The frequency in hertz around which the mel scale turns from linear to logarithmic."""


def _positive_scalar(facts: Inference, fact: Fact, what: str) -> Dim:
    require_one_element(facts, fact, what)
    (value,) = fact.items or (facts.unknown_value(),)
    if isinstance(value, int):
        require_positive(value, what)
    return value


def _require_parts(facts: Inference, parts: Dim, what: str) -> None:
    """Require that the last axis, of size `parts`, holds a real or a complex number."""
    if facts.differ(parts, 1) and facts.differ(parts, 2):
        raise OpError(f"the last axis of {what} must have size 1 (real) or 2 (complex), not {parts}")


def _numbers(parts: Array) -> Array:
    """The real or complex numbers whose parts lie along the last axis."""
    return parts[..., 0] + 1j * parts[..., 1] if parts.shape[-1] == 2 else parts[..., 0]


class DFTOp(NpuOp):
    """The Fourier transform, or its `inverse`, along `axis`, by default the last but one.

    The last axis holds a real part and any imaginary one. `dft_length` cuts the signal or pads it with
    zeros. With `onesided` the spectrum stops at half the sampling rate, and the inverse is real.
    """

    name = "npu.dft"
    input = Input(FLOAT)
    dft_length = OptionalInput(INDEX, shared=False)
    axis = OptionalInput(frozenset({I64}), shared=False)
    inverse = BoolProperty(False)
    onesided = BoolProperty(False)
    precision = "sensitive"

    def infer(self, facts: Inference, input: Fact, length: Fact | None, axis: Fact | None) -> Fact:
        input.require_rank("'input'", 2, MAX_RANK)
        require_one_element(facts, axis, "'axis'")
        asked = None if length is None else _positive_scalar(facts, length, "'dft_length'")
        if input.shape is None:
            return input.reshaped(None)
        *shape, parts = input.shape
        _require_parts(facts, parts, "'input'")
        gives_real = self.onesided and self.inverse
        if (written := -2 if axis is None else axis.scalar) is None:
            shape = facts.unknowns(len(shape), "the axis is computed")
        elif (index := normalize_axis(written, len(shape) + 1)) == len(shape):
            raise OpError(f"axis {written} holds the real and imaginary parts, so it can't be transformed")
        else:
            if asked is None:
                asked = 2 * (shape[index] - 1) if gives_real else shape[index]
            shape[index] = asked // 2 + 1 if self.onesided and not self.inverse else asked
        return input.reshaped((*shape, 1 if gives_real else 2))

    def compute(self, input: Array, length: Array | None, axis: Array | None) -> Array:
        check_arrays(self, input, length, axis)
        index = (-2 if axis is None else axis.item()) % input.ndim
        signal, points = _numbers(input), None if length is None else length.item()
        if self.onesided and self.inverse:
            return np.fft.irfft(signal, points, index)[..., None]
        bins = (np.fft.ifft if self.inverse else np.fft.fft)(signal, points, index)
        if self.onesided:
            bins = bins.take(range(bins.shape[index] // 2 + 1), index)
        return np.stack([bins.real, bins.imag], -1)


class STFTOp(NpuOp):
    """The Fourier transform of each frame of `signal` [batch, length, 1 if real or 2 if complex].

    Frames start `frame_step` apart and are multiplied by `window`. Their length is `frame_length`, or the
    window's, or the signal's. The result is [batch, frames, bins, 2]; `onesided` keeps the bins up to half
    the sampling rate.
    """

    name = "npu.stft"
    signal = Input(FLOAT)
    frame_step = Input(INDEX, shared=False)
    window = OptionalInput(FLOAT)
    frame_length = OptionalInput(INDEX, shared=False)
    onesided = BoolProperty(True)
    precision = "sensitive"

    def infer(
        self, facts: Inference, signal: Fact, frame_step: Fact, window: Fact | None, frame_length: Fact | None
    ) -> Fact:
        signal.require_rank("'signal'", 2, 3)
        batch, length, *parts = signal.shape or facts.unknowns(2, UNRANKED)
        if parts:
            _require_parts(facts, parts[0], "'signal'")
        step = _positive_scalar(facts, frame_step, "'frame_step'")
        frame = length if window is None else shape_of_rank(facts, window, 1, "'window'")[0]
        if frame_length is not None:
            asked = _positive_scalar(facts, frame_length, "'frame_length'")
            what = "the window's length and 'frame_length'"
            frame = asked if window is None else facts.equal(frame, asked, what)
        if facts.at_least(frame, length + 1):
            raise OpError(f"a frame of {frame} is longer than the signal, of {length}")
        return signal.reshaped(
            (batch, (length - frame) // step + 1, frame // 2 + 1 if self.onesided else frame, 2)
        )

    def compute(
        self, signal: Array, frame_step: Array, window: Array | None, frame_length: Array | None
    ) -> Array:
        check_arrays(self, signal, frame_step, window, frame_length)
        if signal.ndim == 3:
            signal = _numbers(signal)
        frame: int = signal.shape[1] if frame_length is None else frame_length.item()
        frame = frame if window is None else len(window)
        frames = np.lib.stride_tricks.sliding_window_view(signal, frame, 1)[:, :: frame_step.item()]
        if window is not None:
            frames = frames * window
        transform = np.fft.rfft if self.onesided and not np.iscomplexobj(frames) else np.fft.fft
        bins = transform(frames)[..., : frame // 2 + 1 if self.onesided else frame]
        return np.stack([bins.real, bins.imag], -1)


class MelWeightMatrixOp(NpuOp):
    """A triangular filter for each mel band, as a matrix [`dft_length` // 2 + 1, `num_mel_bins`].

    Each filter peaks at 1. `output_datatype` is ONNX's number for the element type.
    """

    name = "npu.mel_weight_matrix"
    num_mel_bins = Input(INDEX, shared=False)
    dft_length = Input(INDEX, shared=False)
    sample_rate = Input(INDEX, shared=False)
    lower_edge_hertz = Input(FLOAT, shared=False)
    upper_edge_hertz = Input(FLOAT, shared=False)
    output_datatype = IntProperty(F32.code)
    precision = "sensitive"
    numerics = Numerics(range_rule=intervals.ZERO_TO_ONE, has_exact_parameters=True)

    def infer(self, facts: Inference, bands: Fact, length: Fact, rate: Fact, low: Fact, high: Fact) -> Fact:
        _positive_scalar(facts, rate, "'sample_rate'")
        require_one_element(facts, low, "'lower_edge_hertz'")
        require_one_element(facts, high, "'upper_edge_hertz'")
        rows = _positive_scalar(facts, length, "'dft_length'") // 2 + 1
        dtype = dtype_of_code(self.output_datatype, NUMERIC, "output_datatype")
        return Fact(dtype, (rows, _positive_scalar(facts, bands, "'num_mel_bins'")))

    @staticmethod
    def _corners(bands: Array, length: Array, rate: Array, low: Array, high: Array) -> Array:
        """Where the filters start, peak and end, in bins of the spectrum, before rounding down."""
        first, last = (math.log1p(float(edge.item()) / _MEL_KNEE) for edge in (low, high))
        mels: Array = np.linspace(first, last, int(bands.item()) + 2, endpoint=False)
        hertz = _MEL_KNEE * np.expm1(mels)
        return (length.item() + 1) * hertz / rate.item()

    def runtimes_agree(self, bands: Array, length: Array, rate: Array, low: Array, high: Array) -> bool:
        """A corner that lies on a bin may be rounded to either side."""
        corners = self._corners(bands, length, rate, low, high)
        return not np.isclose(corners, np.rint(corners), 1e-5, 0)[corners != 0].any()

    def compute(self, bands: Array, length: Array, rate: Array, low: Array, high: Array) -> Array:
        check_arrays(self, bands, length, rate, low, high)
        bins: Array = np.arange(int(length.item()) // 2 + 1)[:, None]
        if not all(0 <= (length.item() + 1) * edge.item() / rate.item() < len(bins) for edge in (low, high)):
            raise RunError(f"the edges {low.item():g} and {high.item():g} Hz must lie within the spectrum")
        corners = np.floor(self._corners(bands, length, rate, low, high))
        start, peak, end = corners[:-2], corners[1:-1], corners[2:]
        rising, falling = (
            (bins - start) / np.maximum(peak - start, 1),
            (end - bins) / np.maximum(end - peak, 1),
        )
        return np.where(bins == peak, 1, np.where(bins < peak, rising, falling).clip(0))
