from math import inf, nan

import numpy as np
from support.lowering import (
    compiled_together,
    f16,
    f32,
    f64,
    flags,
    floats,
    i8,
    i32,
    i64,
    node,
    text,
    u8,
    u32,
)

X = f32("a", "b")
EDGES = (nan, inf, -inf, 0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 1.5, -2.5, 30.0, -30.0, 200.0, -200.0)
SPECIAL = f32("h", "w").of(*EDGES)
WIDE = u8("h", "w").within(0, 256)
DIVISORS = i32("w").of(-3, -1, 2, 5)

OF_ONE = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish
    IsInf IsNaN LeakyRelu Log Neg Reciprocal Relu Round Selu Sigmoid Sign Sin Sinh Softplus Sqrt Tan Tanh"""
OF_TWO = "Add Div Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mul Pow Sub Sum"


def of_one(name, oracle):
    source = f"""func.func @main(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {{
      %y = npu.{name} %x : tensor<?x?xf32>
      func.return %y : tensor<?x?xf32>
    }}"""
    return text(name, source, oracle, f32("h", "w").of(*EDGES, 1e-6))


test_functions = compiled_together(
    [
        *(node(name, SPECIAL) for name in OF_ONE.split()),
        of_one("expm1", np.expm1),
        of_one("log1p", np.log1p),
        *(node(composite, X) for composite in ("Celu", "Mish", "Softsign", "ThresholdedRelu")),
        node("Elu", X, alpha=0.3),
        node("Gelu", X, approximate="tanh"),
        node("HardSigmoid", X, alpha=0.4, beta=0.1),
        node("LeakyRelu", X, alpha=1.5),
        node("Selu", X, alpha=2.0, gamma=3.0),
        node("IsInf", SPECIAL, detect_negative=0),
        node("IsInf", SPECIAL, detect_positive=0),
        node("Sigmoid", f16("a", "b")),
        node("Sqrt", f64("a", "b").within(0, 9)),
        *(node(name, i32("h", "w")) for name in ("Abs", "Neg", "Relu", "Sign")),
        *(node(name, WIDE) for name in ("Abs", "Sign")),
        node("Not", flags("h", "w")),
    ]
)

test_operators = compiled_together(
    [
        *(node(name, f32("h", "w", 15).of(*EDGES), floats(EDGES)) for name in OF_TWO.split()),
        *(node(name, i32("h", "w"), DIVISORS) for name in ("Add", "Div", "Less", "Max", "Mod", "Mul", "Sub")),
        *(node(name, WIDE, u8("w").within(1, 256)) for name in ("Add", "Div", "Greater", "Min", "Mod")),
        *(node(name, flags("h", "w"), flags("w")) for name in ("And", "Equal", "Or", "Xor")),
        node("Less", u32("h").of(1, 2**31 + 5, 2**32 - 1), np.uint32(2**31)),
        *(node(f"Bitwise{name}", i32("h", "w"), DIVISORS) for name in ("And", "Or", "Xor")),
        *(node("BitwiseNot", argument) for argument in (WIDE, DIVISORS)),
        node("BitShift", WIDE, u8("w").within(0, 12), direction="LEFT").by_numpy(np.left_shift),
        node("BitShift", WIDE, u8("w").within(0, 12), direction="RIGHT").by_numpy(np.right_shift),
        node("BitShift", i8("h", "w"), i8("w").of(-1, 1, 7, 8), direction="RIGHT", opset=28).by_numpy(
            np.right_shift
        ),
        node("Mod", i32("h", "w"), DIVISORS, fmod=1),
        node(
            "Mod", f32("h", "w").of(5.5, -7.25, 1e30, 3e-9, 0), f32("w").of(2, -0.3, 1e-20), fmod=1
        ).exactly(),
        node("Mod", f32("h", "w", 15).of(*EDGES), floats(EDGES), fmod=1),
        node("Mul", f16("a", "b"), f16("b")),
        node("Div", f64("a", "b"), f64("b")),
        node("Sub", i8("h", "w").within(-128, 128), i8("w").within(-128, 128)),
        *(node("Pow", SPECIAL, floats(exponent)) for exponent in (2, 3, 0.5, -1, 4)),
        node("Pow", X, i64("b")),
        node("Pow", i64("h", "w"), i64("w").within(0, 9)),
        node("Pow", i32("h", "w"), floats(2)),
        node("PRelu", f32("a", "b", "c"), f32("b", 1)),
        node("Clip", SPECIAL, floats(-1), floats(2)),
        node("Clip", X, None, f32()),
        node("Clip", X, floats(2), floats(1)),
        node("Clip", i8("a", "b"), np.int8(-1)),
        node("Clip", X),
    ]
)

test_broadcasting = compiled_together(
    [
        node("Add", f32(), f32()),
        node("Add", f32("a", 1, "c"), f32("b", 1)),
        node("Sub", f32("a", "u"), f32("a", "b")),
        node("Sub", f32("u", "v"), f32("v", "u")),
        node("Mul", f32("c", 4), f32(5, "c", 1)),
        node("Add", f32("v"), floats([1, 2, 3])),
        node("Sum", f32("u"), f32("v"), f32("a", "b")),
        node("Where", flags("a", "v"), f32("u"), floats(-inf)),
        node("Where", flags("b"), i64("a", 1), i64("a", "b")),
    ]
)
