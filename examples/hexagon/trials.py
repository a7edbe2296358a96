"""The one-op models that `probe.py` tries: for each op, its operands at a given shape."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from xdsl_npu.dialects.npu import dtypes

Shape: TypeAlias = tuple[int, ...]


class Operand(NamedTuple):
    """An operand of a trial. Without `elements` it is random, and without a `dtype` of the type on trial."""

    shape: Shape = ()
    elements: object = None
    dtype: dtypes.DType | None = None
    is_constant: bool = False
    is_positive: bool = False
    negative: Mapping[int, object] | None = None
    """Other elements for operands by position, with which this one holds a number below zero."""
    may_be_per_axis: bool = False
    addend: Shape | None = None
    """The shape of a random constant that is added to the operand first."""


class Trial(NamedTuple):
    """How to try one op."""

    operands: Callable[[Shape], Sequence[Operand | None]]
    properties: Callable[[Shape], Mapping[str, object]] = lambda shape: {}
    variants: Mapping[str, Sequence[object]] = {}
    """Other values for properties that list no choices. A list's elements all take the value."""
    joint: Sequence[str] = ()
    """Properties whose choices work only in some combinations, so that all of those are tried."""
    other_operands: Callable[[Shape], Sequence[Operand]] | None = None
    """A second set of operands, which must work too."""
    takes_large: bool = False
    """The first operand is tried in the hundreds too, where an exponential inside would overflow."""
    needs_company: bool = False
    """The op is left to the CPU if it is a whole model, so an Abs is put on its float side."""


def positive(shape: Shape) -> Operand:
    return Operand(shape, is_positive=True)


def weight(*shape: int) -> Operand:
    return Operand(shape, is_constant=True, is_positive=True)


def number(value: float) -> Operand:
    return Operand(elements=value, is_constant=True)


def setting(
    elements: object, negative: Mapping[int, object] | None = None, dtype: dtypes.DType = dtypes.I64
) -> Operand:
    return Operand(elements=elements, dtype=dtype, is_constant=True, negative=negative)


def indices(*shape: int) -> Operand:
    return Operand(elements=np.arange(np.prod(shape, dtype=int)).reshape(shape) % 2, dtype=dtypes.I64)


def last_axis_indices(shape: Shape) -> Operand:
    return Operand(elements=np.broadcast_to(np.arange(shape[-1])[::-1], shape), dtype=dtypes.I64)


def having(**properties: object) -> Callable[[Shape], Mapping[str, object]]:
    return lambda shape: properties


def window(shape: Shape) -> Mapping[str, object]:
    axes = len(shape) - 2
    return {"kernel_shape": (2,) * axes, "strides": (1,) * axes, "dilations": (1,) * axes}


def each(names: str, trial: Trial) -> dict[str, Trial]:
    return dict.fromkeys(names.split(), trial)


def alone(shape: Shape) -> list[Operand]:
    return [Operand(shape)]


def convolved(shape: Shape) -> list[Operand]:
    return [Operand(shape), weight(shape[1], shape[1], *(2 for _ in shape[2:])), weight(shape[1])]


def quantiser(shape: Shape, source: dtypes.DType | None) -> list[Operand]:
    scale = setting(1 / 16, dtype=dtypes.F32)._replace(may_be_per_axis=True)
    return [Operand(shape, dtype=source), scale, number(0)]


WINDOWS = {"strides": [2], "dilations": [2]}
TRIALS: Mapping[str, Trial] = {
    **each(
        "abs neg ceil floor round sign sin cos tan atan sinh cosh asinh erf exp expm1 not bitwise_not "
        "is_nan is_inf relu identity transpose flatten hardmax "
        "trilu global_average_pool global_max_pool global_lp_pool non_zero",
        Trial(alone),
    ),
    **each("tanh gelu sigmoid softplus hard_swish selu", Trial(alone, takes_large=True)),
    **each("softmax log_softmax", Trial(alone, variants={"axis": [0, 1]}, takes_large=True)),
    **each("arg_max arg_min", Trial(alone, having(axis=-1))),
    **each("elu leaky_relu", Trial(alone, variants={"alpha": [0.25]}, takes_large=True)),
    **each("log log1p sqrt reciprocal", Trial(lambda s: [positive(s)])),
    **each("asin acos atanh", Trial(lambda s: [Operand(elements=np.resize([-0.75, 0.125, 0.5], s))])),
    **each(
        "add sub mul max min sum mean and or xor bitwise_and bitwise_or bitwise_xor "
        "equal greater greater_or_equal less less_or_equal",
        Trial(lambda s: [Operand(s), Operand(s[-1:])]),
    ),
    **each("div mod", Trial(lambda s: [Operand(s), positive(s)])),
    **each(
        "reduce_sum reduce_mean reduce_max reduce_min reduce_prod reduce_l1 reduce_l2 reduce_sum_square",
        Trial(lambda s: [Operand(s), setting([0])]),
    ),
    **each("cum_sum cum_prod", Trial(lambda s: [Operand(s), setting(0)])),
    **each("conv conv_transpose", Trial(convolved, window, WINDOWS)),
    **each("max_pool average_pool", Trial(alone, window, WINDOWS)),
    "lp_pool": Trial(alone, window, WINDOWS | {"p": [1, 3]}),
    **each("depth_to_space space_to_depth", Trial(alone, having(blocksize=2))),
    "reduce_log_sum_exp": Trial(lambda s: [Operand(s), setting([0])], takes_large=True),
    "reduce_log_sum": Trial(lambda s: [positive(s), setting([0])]),
    "hard_sigmoid": Trial(alone, variants={"alpha": [0.25], "beta": [0.25]}),
    "cast": Trial(alone, having(to=dtypes.I32)),
    "pow": Trial(lambda s: [Operand(s), number(2)]),
    "prelu": Trial(lambda s: [Operand(s), weight(*s[-1:])]),
    "clip": Trial(lambda s: [Operand(s), number(1), number(3)]),
    "where": Trial(lambda s: [Operand(s, dtype=dtypes.BOOL), Operand(s), Operand(s)]),
    "mat_mul": Trial(
        lambda s: [Operand(s), weight(*s[:-2], s[-1], 3)],
        other_operands=lambda s: [Operand(s), weight(s[-1], 3)],
    ),
    "gemm": Trial(
        lambda s: [Operand((*s[:-2], 4, 4)), weight(4, 4), weight(4)],
        variants={"alpha": [0.5], "beta": [0.5]},
    ),
    "layer_normalization": Trial(
        lambda s: [Operand(s), weight(*s[-1:]), weight(*s[-1:])], variants={"axis": [-2]}
    ),
    "rms_normalization": Trial(lambda s: [Operand(s), weight(*s[-1:])], variants={"axis": [-2]}),
    "lp_normalization": Trial(alone, variants={"axis": [1]}),
    "instance_normalization": Trial(lambda s: [Operand(s), weight(s[1]), weight(s[1])]),
    "group_normalization": Trial(lambda s: [Operand(s), weight(s[1]), weight(s[1])], having(num_groups=2)),
    "batch_normalization": Trial(lambda s: [Operand(s), *[weight(s[1])] * 4]),
    "lrn": Trial(alone, having(size=3, alpha=0.5)),
    "resize": Trial(
        lambda s: [Operand(s), None, setting([1, 1, *(2 for _ in s[3:]), 1.5], dtype=dtypes.F32)],
        having(mode="linear"),
        {"cubic_coeff_a": [-0.5]},
        joint=("mode", "coordinate_transformation_mode", "nearest_mode"),
    ),
    "grid_sample": Trial(
        lambda s: [
            Operand(s),
            Operand(elements=np.resize([-1.125, -0.375, 0.125, 0.625, 0.875], (s[0], *s[2:], len(s) - 2))),
        ]
    ),
    "reshape": Trial(lambda s: [Operand(s), setting(s[::-1])]),
    "squeeze": Trial(lambda s: [Operand((1, *s[1:])), setting([0])]),
    "unsqueeze": Trial(lambda s: [Operand(s[1:]), setting([0])]),
    "expand": Trial(lambda s: [Operand((*s[:-1], 1)), setting(s)]),
    "tile": Trial(lambda s: [Operand(s), setting([2] * len(s))]),
    "slice": Trial(
        lambda s: [Operand(s), setting([3]), setting([6]), setting([-1]), setting([2], {2: [0], 4: [-1]})]
    ),
    "split": Trial(lambda s: [Operand(s), setting([2, 4])], having(axis=-1, results=2)),
    "concat": Trial(lambda s: [Operand(s), Operand(s)], having(axis=-1)),
    "pack": Trial(lambda s: [Operand(s[1:]), Operand(s[1:])]),
    "unpack": Trial(lambda s: [Operand((2, *s[1:]))], having(results=2)),
    "pad": Trial(
        lambda s: [
            Operand(s),
            setting([*(0 for _ in s[1:]), 1] * 2, {1: [*(0 for _ in s[1:]), -1] * 2}),
            number(1),
        ]
    ),
    "gather": Trial(lambda s: [Operand(s), indices(3)._replace(negative={1: [-1, 0, -2]})]),
    "gather_elements": Trial(lambda s: [Operand(s), last_axis_indices(s)], having(axis=-1)),
    "gather_nd": Trial(lambda s: [Operand(s), indices(*s[:-1], len(s))], variants={"batch_dims": [1]}),
    "scatter_elements": Trial(lambda s: [Operand(s), last_axis_indices(s), Operand(s)], having(axis=-1)),
    "scatter_nd": Trial(lambda s: [Operand(s), indices(2, 1), Operand((2, *s[1:]))]),
    "one_hot": Trial(lambda s: [indices(*s[1:]), setting(3), Operand(elements=[0, 1], is_constant=True)]),
    "top_k": Trial(
        lambda s: [Operand(elements=last_axis_indices(s).elements), setting([2])], having(results=2)
    ),
    "quantize_linear": Trial(lambda s: quantiser(s, dtypes.F32), needs_company=True),
    "dequantize_linear": Trial(lambda s: quantiser(s, None), needs_company=True),
}


def from_end(operands: Sequence[Operand | None]) -> list[Operand | None]:
    """`operands` with -1 and -2 for 0 and 1 among the indices that only a run gives."""
    return [
        x._replace(elements=-1 - x.elements) if x and x.dtype is dtypes.I64 and not x.is_constant else x
        for x in operands
    ]


IMAGE, VOLUME = Operand((1, 4, 7, 9)), Operand((1, 4, 5, 5, 6))


def pooled(taps: int, stride: int, pad: int) -> tuple[list[Operand], dict[str, object]]:
    return [IMAGE], {
        "kernel_shape": (taps,) * 2,
        "strides": (stride,) * 2,
        "pads": (pad,) * 4,
        "ceil_mode": True,
    }


def filtered(x: Operand, groups: Sequence[int], **properties: object) -> list[tuple[list[Operand], dict]]:
    kernel = (3 if x is IMAGE else 2,) * (len(x.shape) - 2)
    return [([x, weight(4, 4 // group, *kernel)], {"group": group, **properties}) for group in groups]


def scaled(*scales: float) -> tuple[list[Operand | None], dict]:
    return [IMAGE, None, setting(scales, dtype=dtypes.F32)], {}


def resized(x: Operand, *lengths: int) -> tuple[list[Operand | None], dict]:
    return [x, None, None, setting([*x.shape[:2], *lengths])], {}


TRAIT_TRIALS: Mapping[str, Sequence[tuple[Sequence[Operand | None], Mapping[str, object]]]] = {
    "overhang": [pooled(2, 2, 0), pooled(3, 3, 1)],
    "dropped_window": [pooled(2, 2, 1)],
    "shifted_tiles": [([IMAGE], {"kernel_shape": (2, 2), "strides": (2, 2), "pads": (1, 1, 0, 0)})],
    "wide_pads": filtered(IMAGE, [1, 4], pads=(4, 0, 0, 3)),
    "strided_dilation": filtered(IMAGE, [1, 2, 4], strides=(2, 2), dilations=(2, 2)),
    "dilated_volume": filtered(VOLUME, [1], dilations=(2, 2, 2)),
    "groups": [
        *filtered(IMAGE, [2, 4], strides=(2, 2), pads=(1,) * 4, output_padding=(1, 1)),
        *filtered(VOLUME, [4]),
    ],
    "resized_channels": [scaled(1, 2, 2, 1)],
    "rounded_length": [scaled(1, 1, 1.5, 1.5), scaled(1, 1, 0.5, 0.5)],
    "resized_to_one": [resized(IMAGE, 1, 9)],
    "fractional_scale": [
        resized(IMAGE, 20, 13),
        resized(IMAGE, 3, 5),
        resized(Operand((1, 4, 8, 12)), 4, 3),
        resized(Operand((1, 2, 14, 26)), 46, 22),
    ],
    "mirrored_crop": [([IMAGE, setting([0, 0, -1, 2, 0, 0, 1, -2])], {"mode": "reflect"})],
    "mirrored_volume": [([VOLUME, setting([0, 0, 1, 1, 1] * 2)], {"mode": "reflect"})],
    "listed_axes": [([IMAGE, setting([1, 2]), None, setting([2])], {})],
    "two_types": [([IMAGE, setting(3)], {})],
    "no_axes": [([IMAGE], {"noop_with_empty_axes": True})],
    "far_below_zero": [([Operand(elements=[1, -100, -300, -1000, -30000])], {})],
    "crossed_limits": [([IMAGE, number(3), number(1)], {})],
    "batch_broadcast": [
        ([Operand((2, 16, 384), addend=(1, 16, 384)), weight(384), weight(384)], {}),
    ],
    "statistics": [([IMAGE, weight(9)], {"results": 3})],
    "unit_axis": [([IMAGE], {"axis": 0}), ([Operand((4, 1))], {"axis": -1})],
}
"""For each trait, operands and properties that have it. A form rules out a trait unless all of them work."""
