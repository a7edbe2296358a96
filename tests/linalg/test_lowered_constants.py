from math import inf, nan

import numpy as np
from onnx import numpy_helper
from support.lowering import Given, compiled_together, f32, flags, floats, graph, node, text, weights

# xDSL prints the whole numbers here in hex, as it does NaN and the infinities.
HARD = [nan, inf, -inf, -0.0, 0.0, 1234567.0, 1e-45, 3.4028235e38, 0.1, 123456792.0]
PAYLOAD = np.array([0x7FC01234, 0xFFC00001], np.uint32).view(np.float32)


def constant(name, value):
    """It is gathered by an argument, so that IREE can't fold it away."""
    value = np.asarray(value)
    if not value.ndim:
        return graph(name, "out = Expand(value, shape)", value=value, shape=Given([2], [3])).exactly()
    order = np.arange(len(value))
    return graph(name, "out = Gather(value, at)", value=value, at=Given(order, order[::-1])).exactly()


def fill(value):
    return node("ConstantOfShape", Given([2, 3], [4, 1]), value=numpy_helper.from_array(value)).exactly()


with np.errstate(over="ignore"):
    CONSTANTS = [
        *(constant(f"scalar {number}", floats(number)) for number in HARD),
        *(constant(f"listed {to}", np.array(HARD, to)) for to in ("float16", "float32", "float64")),
        *(constant(f"long {to}", np.array(HARD * 20, to)) for to in ("float16", "float32", "float64")),
        *(constant(f"splat {number}", np.full(300, number, np.float32)) for number in (nan, -inf, 1234567)),
        constant("payloads", PAYLOAD),
        constant("zeros", floats([0.0, -0.0])),
        constant("many zeros", floats([0.0, -0.0] * 100)),
        constant("plain", floats([0.1, -0.0, 999999.0, 1e-45, 1 / 3])),
        constant("plain f64", np.array([0.1, 1e-300, 1 / 3, 5e-324])),
        constant("plain f16", np.array([0.1, 6e-8, 65504], np.float16)),
        constant("matrix", weights(40, 50)),
        constant("booleans", [True, False, False]),
        constant("many booleans", np.arange(200) % 3 == 0),
        constant("i64", [-(2**63), 2**63 - 1, 0]),
        constant("u8", np.array([0, 128, 255], np.uint8)),
        constant("u64 scalar", np.uint64(2**64 - 1)),
    ]

BF16 = """func.func @main(%keep: tensor<?x1xi1>) -> tensor<?x4xf32> {
  %c = npu.constant dense<[0x7FC0, 0xFF80, 1.5, 0x4B19]> : tensor<4xbf16>
  %inf = npu.constant dense<0x7F80> : tensor<bf16>
  %picked = npu.where %keep, %c, %inf : tensor<?x4xbf16>
  %y = npu.cast %picked : tensor<?x4xf32>
  func.return %y : tensor<?x4xf32>
}"""

test_constants = compiled_together(
    [
        *CONSTANTS,
        text(
            "bf16",
            BF16,
            lambda keep: np.where(keep, floats([nan, -inf, 1.5, 153 * 2**16]), inf),
            flags("h", 1),
        ),
        *map(fill, (floats([nan]), floats([-inf]), np.array([7]), np.array([True]))),
        node("ConstantOfShape", Given([3], [5])),
        node("Range", Given(1, 9), Given(7, -2), Given(2, -3)),
        node("Range", floats(0.5), Given(3, 4.1, "float32"), floats(0.25)),
        node("Shape", f32("a", 3, "b")),
        node("Shape", f32("a", 3, "b"), start=-2),
        node("Size", f32("a", 3, "b")),
        graph("positions", "n = Size(x) out = Range(zero, n, one)", x=f32("a", "b"), zero=0, one=1),
        graph(
            "size as a float",
            "s = Shape(x) f = Cast<to = 1>(s) r = Sqrt(f) out = Div(x, r)",
            x=f32("b"),
        ),
        graph(
            "size arithmetic",
            "s = Shape(x) d = Sub(s, four) out1 = Div(d, two) out2 = Mod(d, two) out3 = Less(s, four)",
            x=f32("a", "b", "c"),
            two=2,
            four=4,
        ),
    ]
)
