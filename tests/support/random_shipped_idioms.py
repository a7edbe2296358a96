"""More pieces of an `EdgeGraph`: what quantisers and converters between layouts write."""

import numpy as np
from onnx import TensorProto, helper

from .random_edge_idioms import F32, idiom
from .random_idioms import END, any_axis
from .random_quantized import Quantizer, quantized_step


@idiom(4, range(1, 5), F32, plain=True, since=10)
def quantized(g, x):
    q = Quantizer(g, g.random.choice(["u1", "i1"]))
    return quantized_step(q, q.pair(x.name), x.shape)


@idiom(1, range(1, 5), F32)
def mask_of_ones(g, x):
    ones = g.add(
        "ConstantOfShape", g.add("Shape", x), value=helper.make_tensor("", TensorProto.FLOAT, [1], [1])
    )
    axis = any_axis(g, x, 1)
    mask = g.add(
        "Mul", g.add("Sub", g.random.choice([1.0, 2.0]), g.with_axes("Unsqueeze", ones, [axis])), -8.0
    )
    return g.add("Add", g.with_axes("Unsqueeze", x, [axis]) if g.chance(0.7) else 1.0, mask)


@idiom(1, range(3, 5))
def reshape_between_transposes(g, x):
    order = g.random.choice([[0, x.rank - 1, *range(1, x.rank - 1)], g.random.sample(range(x.rank), x.rank)])
    merged = g.add("Reshape", g.add("Transpose", x, perm=order), [0, 0, -1] if x.rank == 4 else [0, -1])
    return g.add("Transpose", merged, perm=g.random.sample(range(x.rank - 1), x.rank - 1))


@idiom(1, range(2, 5))
def slice_between_transposes(g, x):
    order = g.random.sample(range(x.rank), x.rank)
    axes = [[any_axis(g, x)], [g.random.choice([1, 2, -1])]][: g.random.randint(0, 2)]
    part = g.add("Slice", g.add("Transpose", x, perm=order), [1], [g.random.choice([END, -1, 0])], *axes)
    return g.add("Transpose", part, perm=np.argsort(order).tolist())
