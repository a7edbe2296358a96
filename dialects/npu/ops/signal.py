"""Signal processing."""

import numpy as np

from ..dims import Dim
from ..dtypes import FLOAT, INDEX, Array
from ..errors import OpError
from ..facts import Fact
from ..fields import BoolProperty, Input, OptionalInput
from ..inference import Inference
from ..op import NpuOp
from .layers import UNRANKED, check_arrays, require_one_element, require_positive, shape_of_rank

__all__ = ["STFTOp"]


def _positive_scalar(sizes: Inference, fact: Fact, what: str) -> Dim:
    require_one_element(sizes, fact, what)
    (value,) = fact.items or (sizes.unknown_value(),)
    if isinstance(value, int):
        require_positive(value, what)
    return value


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
        self, sizes: Inference, signal: Fact, frame_step: Fact, window: Fact | None, frame_length: Fact | None
    ) -> Fact:
        signal.require_rank("'signal'", 2, 3)
        batch, length, *parts = signal.shape or sizes.unknowns(2, UNRANKED)
        if parts and sizes.differ(parts[0], 1) and sizes.differ(parts[0], 2):
            raise OpError(f"the last axis of 'signal' must have size 1 (real) or 2 (complex), not {parts[0]}")
        step = _positive_scalar(sizes, frame_step, "'frame_step'")
        frame = length if window is None else shape_of_rank(sizes, window, 1, "'window'")[0]
        if frame_length is not None:
            asked = _positive_scalar(sizes, frame_length, "'frame_length'")
            frame = (
                asked
                if window is None
                else sizes.equal(frame, asked, "the window's length and 'frame_length'")
            )
        if sizes.at_least(frame, length + 1):
            raise OpError(f"a frame of {frame} is longer than the signal, of {length}")
        return signal.reshaped(
            (batch, (length - frame) // step + 1, frame // 2 + 1 if self.onesided else frame, 2)
        )

    def compute(
        self, signal: Array, frame_step: Array, window: Array | None, frame_length: Array | None
    ) -> Array:
        check_arrays(self, signal, frame_step, window, frame_length)
        if signal.ndim == 3:
            signal = signal[..., 0] + 1j * signal[..., 1] if signal.shape[2] == 2 else signal[..., 0]
        frame: int = signal.shape[1] if frame_length is None else frame_length.item()
        frame = frame if window is None else len(window)
        frames = np.lib.stride_tricks.sliding_window_view(signal, frame, 1)[:, :: frame_step.item()]
        if window is not None:
            frames = frames * window
        transform = np.fft.rfft if self.onesided and not np.iscomplexobj(frames) else np.fft.fft
        bins = transform(frames)[..., : frame // 2 + 1 if self.onesided else frame]
        return np.stack([bins.real, bins.imag], -1)
