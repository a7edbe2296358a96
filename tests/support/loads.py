"""Random layouts and chains of view ops, each with what NumPy makes of it."""

import numpy as np
import onnx
from xdsl.context import Context
from xdsl.dialects.builtin import Builtin
from xdsl.dialects.func import Func
from xdsl.parser import Parser

from xdsl_npu.dialects.npu import NPU
from xdsl_npu.dialects.npu.core.graphs import entry_function
from xdsl_npu.dialects.npu.core.verify import verify
from xdsl_npu.dialects.npu.loads import Layout
from xdsl_npu.interpreter import Interpreter
from xdsl_npu.passes.loads.form import FormLoadsPass

END = 2**63 - 1


def parse(text, path="<text>"):
    context = Context()
    for dialect in (Builtin, Func, NPU):
        context.load_dialect(dialect)
    module = Parser(context, text, str(path)).parse_module()
    verify(module)
    return module


def run(module, **inputs):
    return Interpreter(entry_function(module)).run_in_order(inputs)


def form_loads(module):
    FormLoadsPass().apply(Context(), module)
    verify(module)
    return module


def load_module(source, layout, opset=18):
    """A function of `source` that returns one load of it."""
    return parse(
        f"""module attributes {{npu.opset = {opset}}} {{ func.func @main(%x: {source}) -> tensor<*xf32> {{
          %y = npu.load %x {{layout = #npu.layout<axes = {list(layout.axes)},
            repeats = {list(layout.repeats)}, strides = {list(layout.strides)},
            vectorized = [], offset = {layout.offset}>}} : tensor<*xf32>
          func.return %y : tensor<*xf32>
        }} }}"""
    )


def numbered(*shape):
    return np.arange(np.prod(shape, dtype=int), dtype=np.float32).reshape(shape)


def numpy_view(memory, layout):
    strides = [stride * memory.itemsize for stride in layout.strides]
    return np.lib.stride_tricks.as_strided(memory.ravel()[layout.offset :], layout.repeats, strides)


def random_layout(random, largest):
    """A layout and the number of elements it needs. It may broadcast, overlap or run backwards."""
    repeats = [random.choice([1, 2, 3, random.randint(1, largest)]) for _ in range(random.randint(0, 6))]
    while np.prod(repeats) > 30 * largest:
        repeats.remove(max(repeats))
    if repeats and random.random() < 0.03:
        repeats[random.randrange(len(repeats))] = 0
    order = list(range(len(repeats)))
    if random.random() < 0.6:
        random.shuffle(order)
    strides, dense = [0] * len(repeats), 1
    for axis in reversed(order):
        stride = random.choice([dense] * 6 + [2 * dense, dense + random.randint(1, 9), dense // 2, 0])
        strides[axis] = -stride if random.random() < 0.1 else stride
        dense = max(dense, stride * repeats[axis])
    spans = [max(size - 1, 0) * stride for size, stride in zip(repeats, strides)]
    offset = random.randint(0, 5) - sum(span for span in spans if span < 0)
    elements = offset + sum(span for span in spans if span > 0) + random.randint(1, 4)
    return Layout.strided(repeats, strides, offset), elements


class Chain:
    """An ONNX model of random view ops on `x`, built by running them on arrays of several sizes."""

    def __init__(self, random, opset, symbolic):
        self.random, self.opset, self.nodes, self.constants = random, opset, [], []
        shape = [random.choice([1, 2, 4, 6, 12]) for _ in range(random.randint(1, 4))]
        for name in "nm" if symbolic else "":
            shape[random.randrange(len(shape))] = name
        sizes = [(5, 7), (1, 2), (4, 1), (0, 3), (2, 0)] if symbolic else [(0, 0)]
        self.inputs = [numbered(*({"n": n, "m": m}.get(dim, dim) for dim in shape)) for n, m in sizes]
        self.outputs, self.value = list(self.inputs), "x"
        steps = [self.transpose, self.slice, self.reshape] * 2 + [self.split, self.expand, self.unsqueeze]
        for step in [self.transpose, *random.choices(steps, k=random.randint(0, 4))][::-1]:
            step()
        x, y = (
            onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, dims)
            for name, dims in (("x", shape), (self.value, [None] * self.rank))
        )
        graph = onnx.helper.make_graph(self.nodes, "chain", [x], [y], self.constants)
        self.model = onnx.helper.make_model(
            graph, opset_imports=[onnx.helper.make_opsetid("", opset)], ir_version=8
        )

    @property
    def rank(self):
        return self.outputs[0].ndim

    def fixed(self, axis):
        sizes = {array.shape[axis] for array in self.outputs}
        return sizes.pop() if len(sizes) == 1 else None

    def node(self, kind, *inputs, results=1, **attributes):
        names = [name if isinstance(name, str) else self.constant(name) for name in inputs]
        outputs = [f"v{len(self.nodes)}_{index}" for index in range(results)]
        self.nodes.append(onnx.helper.make_node(kind, names, outputs, **attributes))
        return outputs[0] if results == 1 else outputs

    def constant(self, items):
        self.constants.append(onnx.numpy_helper.from_array(np.array(items, int), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def apply(self, value, function):
        self.value, self.outputs = value, [function(array) for array in self.outputs]

    def size(self, axis):
        return self.node("Gather", self.node("Shape", self.value), [axis])

    def transpose(self):
        order = self.random.sample(range(self.rank), self.rank)
        self.apply(self.node("Transpose", self.value, perm=order), lambda array: array.transpose(order))

    def slice(self):
        axis, step = self.random.randrange(self.rank), self.random.choice([1, 1, 1, 2, 3, -1, -2])
        if step > 0:
            start, end = self.random.choice([0, 0, 1, -2]), self.random.choice([END, END, 3, -1])
        else:
            start, end = self.random.choice([-1, 3]), self.random.choice([-END, 0])
        index = (*[slice(None)] * axis, slice(start, end, step))
        self.apply(self.node("Slice", self.value, [start], [end], [axis], [step]), lambda array: array[index])

    def split(self):
        axis, part = self.random.randrange(self.rank), self.random.randrange(2)
        if (self.fixed(axis) or 1) % 2 == 0:
            option = {"num_outputs": 2} if self.opset >= 18 else {}
            parts = self.node("Split", self.value, results=2, axis=axis, **option)
            self.apply(parts[part], lambda array: np.split(array, 2, axis)[part])

    def unsqueeze(self):
        axis = self.random.randrange(self.rank + 1)
        inputs, attributes = ([[axis]], {}) if self.opset >= 13 else ([], {"axes": [axis]})
        value = self.node("Unsqueeze", self.value, *inputs, **attributes)
        self.apply(value, lambda array: np.expand_dims(array, axis))

    def expand(self):
        target = [2] + [3 if self.fixed(axis) == 1 else 1 for axis in range(self.rank)]
        self.apply(
            self.node("Expand", self.value, target), lambda array: array + np.zeros(target, array.dtype)
        )

    def reshape(self):
        """Merges two axes or halves one. Before opset 14, that can't be said of an empty tensor."""
        axis = self.random.randrange(self.rank)
        if self.opset < 14:
            kept = [index for index, array in enumerate(self.outputs) if array.size]
            if len(kept) < min(3, len(self.outputs)):
                return
            self.inputs, self.outputs = ([arrays[i] for i in kept] for arrays in (self.inputs, self.outputs))
        halves = (size := self.fixed(axis) or 1) % 2 == 0 and self.random.random() < 0.6
        if not halves and axis + 1 == self.rank:
            return
        sizes = [self.size(index) for index in range(self.rank)]
        if halves:
            sizes[axis : axis + 1], taken, middle = [[2], [size // 2]], 1, lambda _: (2, size // 2)
        else:
            sizes[axis : axis + 2] = [self.node("Mul", *sizes[axis : axis + 2])]
            taken, middle = 2, lambda shape: (shape[axis] * shape[axis + 1],)
        option = {"allowzero": 1} if self.opset >= 14 else {}
        value = self.node("Reshape", self.value, self.node("Concat", *sizes, axis=0), **option)
        self.apply(value, lambda a: a.reshape(*a.shape[:axis], *middle(a.shape), *a.shape[axis + taken :]))
