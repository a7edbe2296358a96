import numpy as np
import pytest
from support.layers import Node, normal, pick

from xdsl_npu.dialects.npu import RunError


def test_stft_agrees_with_onnxruntime():
    random = np.random.default_rng(0)
    for _ in range(30):
        frame, step, spare = random.integers(1, 9, 3)
        signal = normal(random, 2, frame + spare - 1, *pick(random, (), (1,), (1,)))
        window, length = pick(
            random, (normal(random, frame), None), (None, frame), (normal(random, frame), frame)
        )
        Node("STFT", signal, step, window, length, constants=[1, 3], onesided=pick(random, 0, 1)).check(1e-4)


def test_a_complex_signal_in_one_frame():
    signal = np.random.default_rng(0).standard_normal((1, 6, 2))
    bins = (signal @ [1, 1j]) @ np.exp(-2j * np.pi * np.outer(range(6), range(6)) / 6)
    expected = np.stack([bins.real, bins.imag], -1)[:, None]
    Node("STFT", signal, np.int64(2), constants=[1], onesided=0).check(1e-12, expected=[expected])


def test_a_computed_step_leaves_only_the_frames_unknown():
    Node("STFT", np.ones((1, 9, 1), np.float32), np.int32(2), np.ones(4, np.float32)).check(exact=False)
    with pytest.raises(RunError, match="'frame_step' must be at least 1, not -1"):
        Node("STFT", np.ones((1, 9, 1), np.float32), np.int32(-1)).run()


def test_dft_agrees_with_the_definition():
    random = np.random.default_rng(0)
    for _ in range(20):
        x, length = random.standard_normal((2, 5, 3, pick(random, 1, 2))), pick(random, None, 4, 7)
        axis, inverse = pick(random, None, 1, -3), pick(random, 0, 1)
        signal = np.moveaxis(x @ [1, 1j][: x.shape[-1]], index := 2 if axis is None else 1, -1)[..., :length]
        points = length or signal.shape[-1]
        turns = np.exp(-2j * np.pi * np.outer(range(signal.shape[-1]), range(points)) / points)
        bins = np.moveaxis(signal @ (turns.conj() / points if inverse else turns), -1, index)
        node = Node("DFT", x, length, axis, constants=[1, 2], inverse=inverse)
        node.check(1e-12, expected=[np.stack([bins.real, bins.imag], -1)])


def test_the_onesided_dft_has_a_real_inverse():
    x = normal(np.random.default_rng(0), 2, 8, 1)
    (forward := Node("DFT", x, onesided=1)).check(1e-4)
    Node("DFT", *forward.run(), onesided=1, inverse=1).check(expected=[x])
