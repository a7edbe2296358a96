"""Pieces of a quantised graph. Each reads a float that a DQ gave, and returns the name of a float.

Scales are powers of two and weights are small, so that sums are exact and no Q sees a rounded value.
"""

import numpy as np

from .random_idioms import END

STEPS = []


def step(weight=1, ranks=range(1, 6)):
    def register(function):
        STEPS.extend([(function, ranks)] * weight)
        return function

    return register


class Quantizer:
    """Adds Q and DQ nodes to a random graph, as one of the tools that write them would."""

    def __init__(self, g, dtype):
        self.g, self.dtype = g, np.dtype(dtype)
        self.sources = {}
        """The operands and attributes of the DQ that gives each name."""

    def parameters(self):
        zero = self.g.random.choice([128, 128, 120, 0]) + np.iinfo(self.dtype).min
        return self.g.constant(self.g.random.choice([0.125, 0.25, 0.5])), self.g.constant(zero, self.dtype)

    def dequantize(self, *operands, **attributes):
        name = self.g.add("DequantizeLinear", *operands, **attributes)
        self.sources[name] = operands, attributes
        return name

    def pair(self, name, like=None):
        """A Q and a DQ after `name`, with the parameters of the DQ that gave `like` if there is one."""
        operands, attributes = self.sources.get(like, ((), {}))
        parameters = operands[1:] if operands and not attributes else self.parameters()
        return self.dequantize(self.g.add("QuantizeLinear", name, *parameters), *parameters)

    def moved(self, name, like):
        """The result of an op that only moves the elements of `like`. Some tools quantise those too."""
        return self.pair(name, like) if self.g.chance(0.75) else name

    def read(self, name):
        """`name`, or now and then a DQ of its own for one reader."""
        if name in self.sources and self.g.chance(0.3):
            operands, attributes = self.sources[name]
            return self.dequantize(*operands, **attributes)
        return name

    def constant(self, shape, axis=None, dtype=None):
        """A DQ of integers or, as training leaves it, of a Q of floats. `axis` may get a scale per index."""
        g, dtype = self.g, np.dtype(dtype or self.dtype)
        scale, attributes = np.float32(0.25), {}
        if axis is not None and g.opset >= 13 and g.chance():
            scale, attributes = g.numbers.choice(np.float32([0.125, 0.25]), shape[axis]), {"axis": axis}
        zero = np.full(scale.shape, 128 + np.iinfo(dtype).min, dtype)
        if g.chance(0.3):
            integers = g.add("QuantizeLinear", g.array(shape), scale, zero, **attributes)
        else:
            integers = np.asarray(g.numbers.integers(-4, 5, shape) + (128 + np.iinfo(dtype).min), dtype)
        return self.dequantize(integers, scale, zero, **attributes)

    def transpose(self, name, order):
        return self.moved(self.g.add("Transpose", self.read(name), perm=[int(axis) for axis in order]), name)


def quantized_step(q, name, shape):
    """The result of a random step on `name`. `shape` has a number for each fixed size."""
    function = q.g.random.choice([function for function, ranks in STEPS if len(shape) in ranks])
    return function(q, name, shape)


def _fixed(shape):
    return [size if isinstance(size, int) else 1 for size in shape]


@step(4)
def arithmetic(q, x, shape):
    g, sizes = (
        q.g,
        [size if q.g.chance() else 1 for size in _fixed(shape)][q.g.random.randint(0, len(shape)) :],
    )
    other = q.constant(sizes, g.random.randrange(len(sizes)) if sizes and g.chance(0.2) else None)
    other = q.pair(g.add("Sub", other, q.constant([]))) if g.chance(0.15) else other
    y = q.pair(g.add(g.random.choice(["Add", "Mul"]), q.read(x), other))
    return q.pair(g.add("Add", q.read(x), y)) if g.chance(0.4) else y


@step(2)
def clamp(q, x, shape):
    g = q.g
    y = g.add("Add", q.read(x), q.constant([]))
    return q.pair(g.add("Relu", y) if g.chance() else g.add("Clip", y, 0.0, g.random.choice([6.0, 200.0])))


@step(5, [3, 4])
def convolution(q, x, shape):
    g, spatial = q.g, [1] * (len(shape) - 2)
    if not isinstance(channels := shape[1], int):
        return x
    weights = q.constant([channels, channels, *spatial], 0, g.random.choice([np.int8, q.dtype]))
    bias = [q.dequantize(g.numbers.integers(-9, 9, channels).astype(np.int32), 0.0625)] * g.chance()
    y = g.add("Conv", q.read(x), weights, *bias)
    if g.chance(0.3):
        gain, variance = (
            g.numbers.choice(np.float32([-2, -1, 0, 0.5, 1]), channels),
            np.float32([3.75] * channels),
        )
        y = g.add(
            "BatchNormalization", y, gain, g.array([channels]), g.array([channels]), variance, epsilon=0.25
        )
    return q.pair(g.add("Relu", y) if g.chance(0.3) else y)


@step(3, [2, 3])
def product(q, x, shape):
    g = q.g
    if not isinstance(size := shape[-1], int):
        return x
    weights = q.constant([size, size], g.random.choice([0, 1, 1]), np.int8)
    weights = q.transpose(weights, [1, 0]) if g.chance(0.3) else weights
    y = g.add("Gemm" if len(shape) == 2 and g.chance(0.3) else "MatMul", q.read(x), weights)
    y = q.pair(y) if g.chance(0.6) else y
    return q.pair(g.add("Add", y, g.array([size]) if g.chance() else q.constant([size])))


@step(7, [2, 3, 4])
def other_layout(q, x, shape):
    g, order = q.g, q.g.random.sample(range(len(shape)), len(shape))
    y, inner = q.transpose(x, order), [shape[axis] for axis in order]
    for _ in range(g.random.randint(0, 2)):
        y = g.random.choice([arithmetic, clamp, convolution if len(shape) > 2 else product, per_axis])(
            q, y, inner
        )
    if g.chance(0.2):
        y = q.pair(g.add("Add", y, q.transpose(x, order) if g.chance() else q.constant([])))
    return q.transpose(y, np.argsort(order) if g.chance(0.8) else order)


@step(1)
def per_axis(q, x, shape):
    g, axis = q.g, q.g.random.randrange(-len(shape), len(shape))
    if g.opset < 13 or not isinstance(size := shape[axis], int):
        return x
    attributes, sizes = {"axis": axis}, [size]
    if g.opset >= 21 and _fixed(shape) == list(shape) and g.chance():
        attributes["block_size"], sizes = 2, list(shape)
        sizes[axis] = (size + 1) // 2
    scale = g.numbers.choice(np.float32([0.25, 0.5]), sizes)
    zero = np.full(sizes, 128 + np.iinfo(q.dtype).min, q.dtype)
    # Neg and Sub stand around the pair, since onnxruntime fuses some ops with scales that they can't take.
    integers = g.add("QuantizeLinear", g.add("Neg", x), scale, zero, **attributes)
    y = g.add("DequantizeLinear", integers, scale, zero, **attributes)
    return q.pair(g.add("Sub", y, 0.25))


@step(3)
def reshapes(q, x, shape):
    g, axis = q.g, q.g.random.randint(0, len(shape))
    y = q.moved(g.with_axes("Unsqueeze", q.read(x), [axis]), x)
    if g.chance():
        return q.moved(g.with_axes("Squeeze", y, [axis]), y)
    return q.moved(g.add("Flatten", y, axis=g.random.randint(0, len(shape))), y)


@step(2)
def slices(q, x, shape):
    g, axis = q.g, q.g.random.randrange(len(shape))
    parts = [q.moved(g.add("Slice", x, [start], [end], [axis]), x) for start, end in ((1, END), (0, 1))]
    return q.pair(g.add("Concat", *parts, axis=axis))


@step(1)
def nothing(q, x, shape):
    kind, *operands = q.g.random.choice([("Identity",), ("Mul", 1.0), ("Slice", [0], [END]), ("Max", x)])
    return q.moved(q.g.add(kind, x, *operands), x)


@step(2)
def sizes(q, x, shape):
    """Reads the shape of `x`, as a detector does to lay out its grid."""
    g, whole = q.g, q.g.add("Shape", x)
    picked = [g.add("Gather", whole, [axis]) for axis in range(len(shape))]
    return q.pair(
        g.add("Sub", q.read(x), g.add("Expand", g.array([1]), g.add("Concat", *picked[-2:], axis=0)))
    )
