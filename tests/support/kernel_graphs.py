"""Seeded random functions of the ops that kernels hold, with control edges, and NumPy's results for them."""

from random import Random

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region

from xdsl_npu.dialects.npu import dtypes, ops
from xdsl_npu.dialects.npu.support.locations import Origin
from xdsl_npu.dialects.npu.tensors.types import tensor_type


class KernelGraph:
    """`module` gives `expected` for `feed`. Each op has a node name of its own."""

    def __init__(self, seed, size=30, shapes=((2, 8, 8), (2, 8, 8), (8, 8))):
        self.random, self.numbers = Random(seed), np.random.default_rng(seed)
        self.block = Block(arg_types=[tensor_type(dtypes.F32, shape) for shape in shapes])
        self.arrays = {value: self.noise(shape) for value, shape in zip(self.block.args, shapes)}
        self.feed = {f"arg{index}": array for index, array in enumerate(self.arrays.values())}
        self.tokens = []
        for _ in range(size):
            self.random.choice(self.moves())(self.pick())
        results = [value for value in self.arrays if not value.first_use or self.random.random() < 0.1]
        self.expected = [self.arrays[value] for value in results]
        self.block.add_op(ReturnOp(*results))
        types = self.block.arg_types, [value.type for value in results]
        self.module = ModuleOp([FuncOp("main", types, Region(self.block))])

    def moves(self):
        moves = [self.unary] * 2 + [self.binary] * 4 + [self.product] * 2
        moves += [self.reduce, self.softmax, self.transpose, self.reshape, self.cut, self.concat, self.edge]
        return [*moves, self.gather, self.identity]

    def noise(self, shape):
        return self.numbers.uniform(-1, 1, shape).astype(np.float32)

    def pick(self, fits=lambda shape: True):
        values = [value for value, array in self.arrays.items() if fits(array.shape)]
        return self.random.choice(values[-self.random.choice([2, 5, 99]) :]) if values else None

    def add(self, kind, operands, *arrays, **properties):
        from_constants = [self.constant(x) if isinstance(x, np.ndarray | list) else x for x in operands]
        op = kind(*from_constants, after=self.some_tokens(), **properties)
        op.location = Origin(f"n{len(self.arrays)}").location()
        self.block.add_op(op)
        self.arrays.update(zip(op.results, arrays))

    def some_tokens(self):
        return [self.random.choice(self.tokens)] if self.tokens and self.random.random() < 0.2 else []

    def constant(self, elements):
        self.block.add_op(op := ops.ConstantOp(np.asarray(elements), after=self.some_tokens()))
        return op.result

    def other(self, fits, shape):
        """An earlier value whose shape fits, or a new constant of `shape`; and its elements."""
        value = self.pick(fits) if self.random.random() < 0.7 else None
        return (value, self.arrays[value]) if value else (self.noise(shape),) * 2

    def unary(self, x):
        kind, function = self.random.choice([(ops.TanhOp, np.tanh), (ops.NegOp, np.negative)])
        self.add(kind, [x], function(self.arrays[x]))

    def binary(self, x):
        a = self.arrays[x]
        y, b = self.other(
            lambda shape: shape == a.shape[-len(shape) :], self.random.choice([(), a.shape[-1:]])
        )
        kind, function = self.random.choice([(ops.AddOp, np.add), (ops.MaxOp, np.maximum)])
        self.add(kind, [x, y], function(a, b))

    def product(self, x):
        *batch, _, inner = self.arrays[x].shape
        y, b = self.other(lambda s: s[-2] == inner and list(s[:-2]) in ([], batch), (inner, 8))
        if np.abs(result := self.arrays[x] @ b).max() < 20:
            self.add(ops.MatMulOp, [x, y], result)

    def axis(self, x):
        return self.random.choice([-1, self.random.randrange(self.arrays[x].ndim)])

    def reduce(self, x):
        axis = self.axis(x)
        self.add(ops.ReduceMeanOp, [x, [axis]], self.arrays[x].mean(axis, keepdims=True))

    def softmax(self, x):
        axis, powers = self.axis(x), np.exp(self.arrays[x].astype(float))
        self.add(ops.SoftmaxOp, [x], np.float32(powers / powers.sum(axis, keepdims=True)), axis=axis)

    def transpose(self, x):
        perm = self.random.sample(range(self.arrays[x].ndim), self.arrays[x].ndim)
        self.add(ops.TransposeOp, [x], self.arrays[x].transpose(perm), perm=perm)

    def reshape(self, x):
        a = self.arrays[x]
        shape = self.random.choice([[-1, a.shape[-1]], [1, -1, a.shape[-1]], [a.shape[0], 1, -1]])
        self.add(ops.ReshapeOp, [x, shape], a.reshape(shape))

    def cut(self, x):
        a, axis, step = self.arrays[x], self.random.choice([0, -1]), self.random.choice([1, 2])
        if a.shape[axis] % 2:
            return
        if self.random.random() < 0.5:
            self.add(ops.SplitOp, [x], *np.split(a, 2, axis), axis=axis, num_outputs=2, results=2)
        else:
            self.add(
                ops.SliceOp, [x, [1], [9999], [axis], [step]], a.take(range(1, a.shape[axis], step), axis)
            )

    def concat(self, x):
        y, axis = self.pick(lambda shape: shape == self.arrays[x].shape), self.axis(x)
        if self.arrays[x].size < 200:
            self.add(ops.ConcatOp, [x, y], np.concatenate([self.arrays[x], self.arrays[y]], axis), axis=axis)

    def gather(self, x):
        self.add(ops.GatherOp, [x, [0, -1]], self.arrays[x][[0, -1]])

    def identity(self, x):
        self.add(ops.IdentityOp, [x], self.arrays[x])

    def edge(self, x):
        self.block.add_op(op := ops.AfterAllOp(x))
        self.tokens.append(op.result)


class OddGraph(KernelGraph):
    """Axes of size 1, of odd sizes and of equal sizes, broadcast against each other in every way."""

    def __init__(self, seed, size=12):
        random = Random(seed)
        self.sizes = random.choice([(1, 2, 3, 5), (1, 4), (3,), (1, 2, 8, 16)])
        shape = random.choices(self.sizes, k=random.randint(2, 4))
        super().__init__(seed, size, [shape, shape])

    def moves(self):
        return [*super().moves(), self.norm, self.mask, self.expand, self.regroup, self.pack, self.gemm]

    def add(self, kind, operands, *arrays, **properties):
        if all(1 < array.ndim < 6 and 0 < array.size < 10_000 for array in arrays):
            super().add(kind, operands, *arrays, **properties)

    def some_ones(self, shape):
        return tuple(self.random.choice([1, size, size]) for size in shape)

    def partner(self, x):
        """A value or a constant that broadcasts with `x`, and its elements."""
        own = self.arrays[x].shape
        return self.other(lambda shape: _broadcasts(shape, own), self.some_ones(own)[self.axis(x) :])

    def binary(self, x):
        y, b = self.partner(x)
        kind, function = self.random.choice([(ops.SubOp, np.subtract), (ops.MaxOp, np.maximum)])
        self.add(kind, [y, x], function(b, self.arrays[x]))

    def mask(self, x):
        y, b = self.partner(x)
        keep = self.noise(self.some_ones(self.arrays[x].shape)) > 0
        self.add(ops.WhereOp, [keep, x, y], np.where(keep, self.arrays[x], b))

    def product(self, x):
        *batch, _, inner = self.arrays[x].shape
        new = (*self.some_ones(batch), inner, self.random.choice(self.sizes))[-self.random.randint(2, 5) :]
        y, b = self.other(lambda shape: shape[-2] == inner and _broadcasts(shape[:-2], batch), new)
        if np.abs(result := self.arrays[x] @ b).max() < 20:
            self.add(ops.MatMulOp, [x, y], result)

    def gemm(self, x):
        if (a := self.arrays[x]).ndim == 2:
            b = self.noise((self.random.choice(self.sizes), a.shape[1]))
            c = self.noise(self.some_ones((len(a), len(b))))
            self.add(ops.GemmOp, [x, b, c], a @ b.T / 2 + c, transB=True, alpha=0.5)

    def reduce(self, x):
        a, keeps = self.arrays[x], self.random.random() < 0.5
        axes = sorted({self.axis(x) % a.ndim for _ in range(2)})
        kind, function = self.random.choice([(ops.ReduceMeanOp, np.mean), (ops.ReduceMaxOp, np.max)])
        self.add(kind, [x, axes], function(a, tuple(axes), keepdims=keeps), keepdims=keeps)

    def norm(self, x):
        a, axis = self.arrays[x], self.axis(x)
        axes, scale = tuple(range(axis % a.ndim, a.ndim)), self.noise(a.shape[axis:])
        unit = (a - a.mean(axes, keepdims=True)) / np.sqrt(a.var(axes, keepdims=True) + 0.5)
        self.add(ops.LayerNormalizationOp, [x, scale], unit * scale, axis=axis, epsilon=0.5)

    def expand(self, x):
        shape = [self.random.choice(self.sizes) if size == 1 else size for size in (1, *self.arrays[x].shape)]
        self.add(ops.ExpandOp, [x, shape], np.broadcast_to(self.arrays[x], shape))

    def regroup(self, x):
        shape = [*self.arrays[x].shape, *[1] * self.random.randrange(2)]
        self.random.shuffle(shape)
        self.add(ops.ReshapeOp, [x, shape], self.arrays[x].reshape(shape))

    def pack(self, x):
        shape, axis = self.arrays[x].shape, self.axis(x)
        parts = [self.pick(lambda other: other == shape) for _ in range(self.random.randint(1, 3))]
        self.add(ops.PackOp, parts, np.stack([self.arrays[part] for part in parts], axis), axis=axis)


def _broadcasts(one, other):
    return all(a == b or 1 in (a, b) for a, b in zip(one[::-1], other[::-1]))
