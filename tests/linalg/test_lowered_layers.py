from math import inf

import numpy as np
from support.lowering import compiled_together, f16, f32, floats, graph, i8, i32, node, u8, weights

X = f32("a", "b", "h")
IMAGE = f32("a", 4, "h", "w")
PER_CHANNEL = f32(4)
VARIANCE = PER_CHANNEL.within(0.1, 2)
MASKED = f32("h", "w").of(-inf, 1000, 999, -3.4e38, 998)

test_normalizations = compiled_together(
    [
        node("Softmax", X),
        node("Softmax", X, axis=0),
        node("Softmax", MASKED),
        node("Softmax", f16("a", "w")),
        node("LogSoftmax", X, axis=1),
        node("LogSoftmax", MASKED),
        graph(
            "small log-probability",
            "y = LogSoftmax(x) most = ReduceMax(y) out = Mul(most, scale)",
            x=f32(2).of(0, -20),
            scale=floats(1e9),
        ).by_numpy(lambda x: floats([-1e9 * np.log1p(np.exp(-20))])),
        node("LayerNormalization", X, f32("h"), f32("h")),
        node("LayerNormalization", X, f32("b", "h"), axis=1, epsilon=0.1, results=3),
        node("LayerNormalization", f16("a", "w").within(-900, 900), f16("w")),
        node("RMSNormalization", X, f32("h")),
        node("BatchNormalization", IMAGE, *[PER_CHANNEL] * 3, VARIANCE, epsilon=0.01),
        node("BatchNormalization", IMAGE, *[PER_CHANNEL] * 3, VARIANCE, training_mode=1, results=3),
        node("InstanceNormalization", IMAGE, PER_CHANNEL, PER_CHANNEL),
        node("GroupNormalization", IMAGE, PER_CHANNEL, PER_CHANNEL, num_groups=2),
        node("MeanVarianceNormalization", IMAGE),
        node("LpNormalization", f32("h", "a").of(0, 0, 0, 3, -4), p=1),
        node("LpNormalization", X.within(1e25, 1e30), axis=1).by_numpy(
            lambda x: (x / np.linalg.norm(x.astype(float), axis=1, keepdims=True)).astype(x.dtype)
        ),
        node("LRN", IMAGE, size=3, alpha=0.1),
    ]
)

test_convolutions = compiled_together(
    [
        node("Conv", IMAGE, weights(5, 4, 3, 3), weights(5), pads=[1, 1, 1, 1]),
        node("Conv", IMAGE, weights(5, 4, 1, 1), strides=[2, 2]),
        node(
            "Conv", IMAGE, weights(6, 2, 3, 2), group=2, strides=[2, 3], dilations=[2, 1], pads=[0, 2, 1, 0]
        ),
        node("Conv", IMAGE, weights(4, 1, 3, 3), weights(4), group=4),
        node("Conv", IMAGE, weights(2, 4, 2, 3), auto_pad="SAME_UPPER", strides=[2, 2]),
        node("Conv", IMAGE, weights(2, 4, 2, 4), auto_pad="SAME_LOWER"),
        node("Conv", f32("a", "b", "w"), f32("c", "b", "a").within(-1, 1)),
        node("Conv", f32(1, 2, "b", "h", "w"), weights(3, 2, 2, 2, 2), auto_pad="VALID"),
        node("ConvTranspose", IMAGE, weights(4, 3, 3, 3), weights(3)),
        node(
            "ConvTranspose",
            IMAGE,
            weights(4, 3, 3, 2),
            group=2,
            strides=[2, 3],
            dilations=[1, 2],
            pads=[1, 0, 2, 1],
            output_padding=[1, 2],
        ),
        node("ConvTranspose", f32("a", 2, "w"), weights(2, 3, 3), strides=[2], auto_pad="SAME_UPPER"),
        node("ConvTranspose", f32("a", 2, "w"), weights(2, 3, 2), strides=[2], pads=[3, 3]),
        node("ConvTranspose", f32("a", 2, 5), weights(2, 3, 4), strides=[2], output_shape=[11]),
    ]
)

WINDOWS = [
    {"kernel_shape": [2, 3]},
    {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]},
    {"kernel_shape": [3, 2], "strides": [3, 2], "pads": [1, 0, 2, 1], "ceil_mode": 1},
    {"kernel_shape": [2, 2], "dilations": [2, 3], "pads": [1, 0, 0, 1]},
    {"kernel_shape": [2, 3], "strides": [2, 2], "auto_pad": "SAME_LOWER"},
]

test_pooling = compiled_together(
    [
        *(node(name, IMAGE, **window) for name in ("MaxPool", "AveragePool") for window in WINDOWS),
        *(node("AveragePool", IMAGE, count_include_pad=1, **window) for window in WINDOWS[1:3]),
        node("MaxPool", i8("a", 2, "w").within(-128, 0), kernel_shape=[3], pads=[1, 1]),
        node("GlobalAveragePool", IMAGE),
        node("GlobalMaxPool", IMAGE),
        node("GlobalLpPool", IMAGE, opset=21),
        node("LpPool", IMAGE, p=3, **WINDOWS[1]),
    ]
)

BYTES = u8("a", 4, "h").within(0, 256)
SCALES, ZEROS = f32(4).within(0.01, 0.1), u8(4).within(0, 256)

test_quantization = compiled_together(
    [
        node("QuantizeLinear", f32("h", "w").of(0.25, 0.75, -0.25, 900, -inf, inf), floats(0.5), np.int8(-3)),
        node("QuantizeLinear", f32("a", 4, "h"), SCALES, ZEROS),
        node("QuantizeLinear", f32("a", 7), f32("a", 3).within(0.1, 1), i8("a", 3), block_size=3),
        node("DequantizeLinear", BYTES, SCALES, ZEROS),
        node("DequantizeLinear", i32("a", "b"), floats(0.3)),
        node("DequantizeLinear", i8(7, "a"), f32(2, "a"), axis=0, block_size=4),
        node("DynamicQuantizeLinear", X, results=3),
        node("DynamicQuantizeLinear", X.of(0), results=3),
        node("MatMulInteger", BYTES, u8("h", 4).within(0, 256), np.uint8(130), ZEROS),
        node("MatMulInteger", BYTES, i8("h", "w")),
        node("ConvInteger", BYTES, u8(3, 4, 2).within(0, 256), np.uint8(130), np.uint8(7), pads=[1, 2]),
    ]
)
