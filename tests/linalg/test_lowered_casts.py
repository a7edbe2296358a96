from math import inf, nan

import ml_dtypes
import numpy as np
from onnx import TensorProto
from support.lowering import (
    Arg,
    compiled_together,
    f16,
    f32,
    f64,
    flags,
    graph,
    i8,
    i32,
    i64,
    node,
    text,
    u8,
    u32,
)

HALVES = f32("h", "w").of(-2.5, -1.5, -0.5, -0.2, 0.5, 0.7, 1.5, 2.5, 0.49999997, 8388609)
BETWEEN_F16 = f32("h", "w").of(2049, -2049, 2051, 2050.5, 0.1, -0.1, 1e-9, -1e-9, 3, 7e4, -7e4, inf, -inf)


def cast(source, steps, oracle, argument):
    """`steps` are the properties and the element type of each cast of a chain."""
    lines = [f"%v{i + 1} = npu.cast %v{i} {how} : tensor<?x?x{to}>" for i, (how, to) in enumerate(steps)]
    result = f"tensor<?x?x{steps[-1][1]}>"
    body = "\n".join([*lines, f"func.return %v{len(steps)} : {result}"])
    name = "-".join([source, *(f"{to}{how}" for how, to in steps)])
    function = f"func.func @main(%v0: tensor<?x?x{source}>) -> {result} {{ {body} }}"
    return text(name, function, oracle, argument).exactly()


def mode(name):
    return f'{{mode = "{name}"}}'


def half_away(x):
    return np.trunc(x + np.copysign(0.5, x.astype(np.float64)))


def f16_around(x):
    """The f16 values just below and just above; both are `x` where it is one."""
    near = x.astype(np.float16)
    below = np.where(near > x, np.nextafter(near, np.float16(-inf)), near)
    return below, np.where(near < x, np.nextafter(near, np.float16(inf)), near)


def f16_toward_zero(x):
    return np.where(x < 0, *f16_around(x)[::-1])


def f16_odd(x):
    below, above = f16_around(x)
    return np.where(below.view(np.uint16) & 1, below, above)


def f16_half_away(x):
    below, above = f16_around(x)
    is_tie = (x - below == above - x) & np.isfinite(x)
    return np.where(is_tie, np.where(x < 0, below, above), x.astype(np.float16))


def through(dtype):
    return lambda x: x.astype(dtype).astype(np.float32)


SATURATE = "{saturate = true}"
TO_WHOLE = {"rint": np.rint, "round": half_away, "floor": np.floor, "ceil": np.ceil, "trunc": np.trunc}
TO_F16 = {
    "floor": lambda x: f16_around(x)[0],
    "ceil": lambda x: f16_around(x)[1],
    "trunc": f16_toward_zero,
    "odd": f16_odd,
    "round": f16_half_away,
}

test_casts = compiled_together(
    [
        node("Cast", HALVES, to=TensorProto.INT32),
        node("Cast", f32("h", "w").of(0, -0.0, 0.1, nan, inf), to=TensorProto.BOOL),
        node("Cast", BETWEEN_F16, to=TensorProto.FLOAT16).exactly(),
        node("Cast", f16("a", "b"), to=TensorProto.DOUBLE).exactly(),
        node("Cast", f64("a", "b"), to=TensorProto.FLOAT).exactly(),
        node("Cast", flags("h", "w"), to=TensorProto.FLOAT),
        node("Cast", flags("h", "w"), to=TensorProto.INT8),
        node("Cast", i64("h", "w").of(0, 256, 2**40 + 3, -129), to=TensorProto.INT8),
        node("Cast", i64("h", "w").of(0, 256, 2**40), to=TensorProto.BOOL),
        node("Cast", i64("h", "w").of(2**24 + 1, -(2**62), 7), to=TensorProto.FLOAT).exactly(),
        node("Cast", i8("h", "w"), to=TensorProto.UINT32),
        node("Cast", u8("h", "w").within(0, 256), to=TensorProto.INT32),
        node("Cast", u8("h", "w").within(0, 256), to=TensorProto.INT8),
        node("Cast", u32("h").of(1, 2**32 - 1), to=TensorProto.FLOAT).exactly(),
        graph("short vector", "n = Cast<to = 6>(x) out = Cast<to = 7>(n)", x=i64(2).of(2**40 + 3, -1)),
        node("CastLike", i32("a", "b"), f16("c")),
        *(
            cast("f32", [(mode(name), "i32")], lambda x, f=f: f(x).astype(np.int32), HALVES)
            for name, f in TO_WHOLE.items()
        ),
        *(cast("f32", [(mode(name), "f16")], f, BETWEEN_F16) for name, f in TO_F16.items()),
        cast("f16", [("", "i8")], lambda x: x.astype(int).astype(np.int8), f16("a", "b").of(300, -300, 50)),
        cast(
            "f32",
            [("", "i64")],
            lambda x: np.where(abs(x) < 2.0**63, x, -(2.0**63)).astype(np.int64),
            f32("a", "b").of(nan, inf, -inf, 1e30, -7.5),
        ),
        cast(
            "f32",
            [("", "ui64")],
            lambda x: np.array([int(item) % 2**64 for item in x.flat], np.uint64).reshape(x.shape),
            f32("a", "b").of(-3, 1e19, 5.5),
        ),
        *(
            cast(
                "f32",
                [(SATURATE, name)],
                lambda x, to=to: (
                    np.nan_to_num(x.astype(float)).clip(np.iinfo(to).min, np.iinfo(to).max).astype(to)
                ),
                f32("h", "w").of(300, -300, 50.9, nan, inf, -inf, 3e9, 2**31),
            )
            for name, to in (("i8", np.int8), ("ui8", np.uint8), ("i32", np.int32))
        ),
        cast(
            "i32",
            [(SATURATE, "ui8")],
            lambda x: x.clip(0, 255).astype(np.uint8),
            i32("h", "w").within(-400, 400),
        ),
        cast("f32", [(SATURATE, "f16")], lambda x: x.clip(-65504, 65504).astype(np.float16), BETWEEN_F16),
        cast(
            "i32",
            [(SATURATE, "f16")],
            lambda x: x.clip(-65504, 65504).astype(np.float16),
            Arg("int32", ("a", "b")).of(70000, -70000, 2049),
        ),
        cast("f32", [("", "bf16"), ("", "f32")], through(ml_dtypes.bfloat16), BETWEEN_F16),
        cast("f16", [("", "bf16")], lambda x: x.astype(ml_dtypes.bfloat16), f16("h", "w")),
        cast("f32", [("", "f16"), ("", "f32")], through(np.float16), BETWEEN_F16),
        cast("f32", [("", "f8E4M3FN"), ("", "f32")], through(ml_dtypes.float8_e4m3fn), f32("h", "w")),
        cast("f32", [("", "f8E5M2"), ("", "f32")], through(ml_dtypes.float8_e5m2), f32("h", "w")),
    ]
)
