"""The block formats of GGUF files. A decoder takes a row of bytes for each block, and gives rows of f32."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ...dtypes import Array
from ...support.lazy_numpy import np
from ...tensors.packing import unpack_bits

_NONLINEAR_LEVELS = (-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)
_TWICE_FLOAT4 = (0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12)


@dataclass(frozen=True)
class BlockFormat:
    """How many elements and bytes a block has. A format that needs a large codebook has no `decode`."""

    elements: int
    size: int
    decode: Callable[[Array], Array] | None = None


def _number(blocks: Array, offset: int, layout: str = "<f2") -> Array:
    """The float that each block holds at `offset`, as a column of f32."""
    field = blocks[:, offset : offset + np.dtype(layout).itemsize]
    return np.ascontiguousarray(field).view(layout).astype(np.float32)


def _planes(field: Array, bits: int, run: int) -> Array:
    """The small integers in `field`: for each `run` bytes, the lowest bits of all, then the next."""
    by_byte = unpack_bits(field, bits).reshape(len(field), -1, run, 8 // bits)
    return by_byte.swapaxes(2, 3).reshape(len(field), -1).astype(np.int16)


def _scaled(levels: Array, scales: Array, offsets: Array | None = None) -> Array:
    """`levels * scales - offsets`, where each column of `scales` serves an equal run of levels."""
    runs = levels.reshape(*scales.shape, -1).astype(np.float32) * scales[..., None]
    return (runs if offsets is None else runs - offsets[..., None]).reshape(levels.shape)


def _looked_up(table: tuple[int, ...], codes: Array) -> Array:
    return np.array(table, np.int8)[codes]


def _five_bits(field: Array) -> Array:
    """32 levels, from four bytes of top bits and sixteen of low ones."""
    return _planes(field[:, :4], 1, 1) * 16 + _planes(field[:, 4:], 4, 16)


def _q2_k(blocks: Array) -> Array:
    steps, lows = blocks[:, :16] & 15, blocks[:, :16] >> 4
    return _scaled(_planes(blocks[:, 16:80], 2, 32), _number(blocks, 80) * steps, _number(blocks, 82) * lows)


def _q3_k(blocks: Array) -> Array:
    levels = _planes(blocks[:, :32], 1, 32) * 4 + _planes(blocks[:, 32:96], 2, 32) - 4
    steps = _planes(blocks[:, 104:108], 2, 4) * 16 + _planes(blocks[:, 96:104], 4, 8) - 32
    return _scaled(levels, _number(blocks, 108) * steps)


def _with_six_bit_scales(blocks: Array, levels: Array) -> Array:
    """Q4_K and Q5_K. The last four steps and lows have their top bits in the bytes of the first four."""
    first_steps, first_lows, rest = blocks[:, 4:8], blocks[:, 8:12], blocks[:, 12:16]
    steps = np.hstack([first_steps & 63, (first_steps >> 6) * 16 + (rest & 15)])
    lows = np.hstack([first_lows & 63, (first_lows >> 6) * 16 + (rest >> 4)])
    return _scaled(levels, _number(blocks, 0) * steps, _number(blocks, 2) * lows)


def _q5_k(blocks: Array) -> Array:
    return _with_six_bit_scales(
        blocks, _planes(blocks[:, 16:48], 1, 32) * 16 + _planes(blocks[:, 48:], 4, 32)
    )


def _q6_k(blocks: Array) -> Array:
    levels = _planes(blocks[:, 128:192], 2, 32) * 16 + _planes(blocks[:, :128], 4, 64) - 32
    return _scaled(levels, _number(blocks, 208) * blocks[:, 192:208].view(np.int8))


def _iq4_xs(blocks: Array) -> Array:
    steps = _planes(blocks[:, 2:4], 2, 1) * 16 + _planes(blocks[:, 4:8], 4, 1) - 32
    return _scaled(_looked_up(_NONLINEAR_LEVELS, _planes(blocks[:, 8:], 4, 16)), _number(blocks, 0) * steps)


def _tq1_0(blocks: Array) -> Array:
    """A byte is a fraction of 256, whose first four or five digits in base 3 are levels."""
    fields = (blocks[:, :32], 5), (blocks[:, 32:48], 5), (blocks[:, 48:52], 4)
    shifted = np.hstack([field * np.uint8(3**digit) for field, digits in fields for digit in range(digits)])
    return _scaled((shifted.astype(np.int16) * 3 >> 8) - 1, _number(blocks, 52))


def _mxfp4(blocks: Array) -> Array:
    half_scale = np.ldexp(np.float32(1), blocks[:, :1].astype(np.int32) - 128)
    return _scaled(_looked_up(_TWICE_FLOAT4, _planes(blocks[:, 1:], 4, 16)), half_scale)


def _nvfp4(blocks: Array) -> Array:
    """Each 16 elements have a scale of four exponent bits and three of fraction. Its NaN counts as 0."""
    codes = blocks[:, :4].astype(np.int32)
    exponents, significands = codes >> 3 & 15, (codes & 7) + 8 * (codes & 120 != 0)
    half_scales = np.ldexp((significands * (codes != 127)).astype(np.float32), np.maximum(exponents, 1) - 11)
    return _scaled(_looked_up(_TWICE_FLOAT4, _planes(blocks[:, 4:], 4, 8)), half_scales)


FORMATS: Mapping[str, BlockFormat] = {
    "q4_0": BlockFormat(32, 18, lambda b: (_planes(b[:, 2:], 4, 16) - 8) * _number(b, 0)),
    "q4_1": BlockFormat(32, 20, lambda b: _planes(b[:, 4:], 4, 16) * _number(b, 0) + _number(b, 2)),
    "q5_0": BlockFormat(32, 22, lambda b: (_five_bits(b[:, 2:]) - 16) * _number(b, 0)),
    "q5_1": BlockFormat(32, 24, lambda b: _five_bits(b[:, 4:]) * _number(b, 0) + _number(b, 2)),
    "q8_0": BlockFormat(32, 34, lambda b: b[:, 2:].view(np.int8) * _number(b, 0)),
    "q8_1": BlockFormat(32, 36, lambda b: b[:, 4:].view(np.int8) * _number(b, 0)),
    "q2_k": BlockFormat(256, 84, _q2_k),
    "q3_k": BlockFormat(256, 110, _q3_k),
    "q4_k": BlockFormat(256, 144, lambda b: _with_six_bit_scales(b, _planes(b[:, 16:], 4, 32))),
    "q5_k": BlockFormat(256, 176, _q5_k),
    "q6_k": BlockFormat(256, 210, _q6_k),
    "q8_k": BlockFormat(256, 292, lambda b: b[:, 4:260].view(np.int8) * _number(b, 0, "<f4")),
    "iq1_m": BlockFormat(256, 56),
    "iq1_s": BlockFormat(256, 50),
    "iq2_s": BlockFormat(256, 82),
    "iq2_xs": BlockFormat(256, 74),
    "iq2_xxs": BlockFormat(256, 66),
    "iq3_s": BlockFormat(256, 110),
    "iq3_xxs": BlockFormat(256, 98),
    "iq4_nl": BlockFormat(
        32, 18, lambda b: _looked_up(_NONLINEAR_LEVELS, _planes(b[:, 2:], 4, 16)) * _number(b, 0)
    ),
    "iq4_xs": BlockFormat(256, 136, _iq4_xs),
    "tq1_0": BlockFormat(256, 54, _tq1_0),
    "tq2_0": BlockFormat(256, 66, lambda b: (_planes(b[:, :64], 2, 32) - 1) * _number(b, 64)),
    "mxfp4": BlockFormat(32, 17, _mxfp4),
    "nvfp4": BlockFormat(64, 36, _nvfp4),
    "q1_0": BlockFormat(128, 18, lambda b: (_planes(b[:, 2:], 1, 1) * 2 - 1) * _number(b, 0)),
    "q2_0": BlockFormat(64, 18, lambda b: (_planes(b[:, 2:], 2, 1) - 1) * _number(b, 0)),
}
