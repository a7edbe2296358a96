"""Random ONNX graphs with dynamic sizes, made of the idioms that exporters write."""

import random
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .random_idioms import IDIOMS
from .sessions import session

# A graph is grown so that it runs at the first two. It may fail at the others.
SIZES = [(3, 5), (7, 2), (1, 1), (0, 2), (2, 0), (1, 4), (4, 1), (0, 0), (2, 2)]
_INPUT_SHAPES = [
    ("n",),
    ("m",),
    ("n", "m"),
    ("n", 4),
    ("m", "n"),
    ("n", "m", 4),
    ("n", 1, "m"),
    (2, 4),
    (4, 4),
    ("n", 2, "m", 3),
    (1, 2, 4, 4),
]


@dataclass
class Value:
    name: str
    arrays: list

    @property
    def shape(self):
        """A number for a fixed size; for a dynamic one, the pair of sizes that it was seen to have."""
        return tuple(a if a == b else (a, b) for a, b in zip(*(array.shape for array in self.arrays)))

    @property
    def rank(self):
        return self.arrays[0].ndim

    @property
    def dtype(self):
        return self.arrays[0].dtype


def described(name, array, shape=None):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


def all_nodes(nodes):
    """The nodes in order, each after those of its subgraphs."""
    for node in nodes:
        for attribute in node.attribute:
            if attribute.type == attribute.GRAPH:
                yield from all_nodes(attribute.g.node)
        yield node


def names_read(nodes):
    return {name for node in all_nodes(nodes) for name in node.input}


def is_tame(array):
    return (np.abs(array.astype(float)) < 1e3).all()


class RandomGraph:
    opsets = (11, 13, 14, 17, 18, 20, 23)
    input_shapes = _INPUT_SHAPES
    reads_empty = False
    """Whether an idiom may start from a value that is empty at the first two sizes."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.opset = self.random.choice(self.opsets)
        self.nodes, self.constants, self.count = [], [], 0
        self.written_zeros = {}
        """For each Reshape with a computed target, the index of the entry that is a literal 0, or None."""
        self.declared = {}
        """The shapes, most of them wrong, that the model declares for the results of carried ops."""
        shapes = {f"x{i}": self.random.choice(self.input_shapes) for i in range(self.random.randint(1, 3))}
        self.feeds = [
            {
                name: self._input(name, [{"n": n, "m": m}.get(d, d) for d in shape])
                for name, shape in shapes.items()
            }
            for n, m in SIZES
        ]
        inputs = [described(name, self.feeds[0][name], shape) for name, shape in shapes.items()]
        self.values = [Value(name, [feed[name] for feed in self.feeds[:2]]) for name in shapes]
        self._grow()
        read = {name for node in self.nodes for name in node.input}
        outputs = [
            v for v in self.values[len(inputs) :] if v.name not in read or self.chance(0.1)
        ] or self.values
        self.model = self._model(
            self.nodes,
            inputs,
            [self.declared.get(v.name) or described(v.name, v.arrays[0], [None] * v.rank) for v in outputs],
            self.constants,
        )

    def _input(self, name, shape):
        return self.array(shape)

    def _grow(self):
        for _ in range(self.random.randint(3, 14)):
            self._try(self.random.choice(IDIOMS))

    def _model(self, nodes, inputs, outputs, constants):
        graph = helper.make_graph(nodes, "random", inputs, outputs, constants)
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", self.opset)])

    def _try(self, idiom):
        """Returns whether the idiom's nodes stay: onnxruntime must run them, and the results be fit."""
        nodes, constants = len(self.nodes), len(self.constants)
        names = idiom(self, self.pick())
        names = [names] if isinstance(names, str) else names or []
        runs = self._run(self.nodes[nodes:], names) if names and self._admits(self.nodes[nodes:]) else []
        results = [Value(name, list(pair)) for name, pair in zip(names, zip(*runs))]
        is_small = all(a.size <= 2000 and a.ndim == v.rank <= 6 for v in results for a in v.arrays)
        if results and is_small and all(map(self._is_fit, results)):
            self.values += results
            return True
        del self.nodes[nodes:], self.constants[constants:]
        return False

    def _admits(self, nodes):
        return True

    def _is_fit(self, value):
        return all(map(is_tame, value.arrays))

    def _run(self, nodes, names):
        """The values of `names` at the first two sizes, or nothing if onnxruntime refuses."""
        read = names_read(nodes) | set(names)
        given = [value for value in self.values if value.name in read]
        trial = self._model(
            nodes,
            [described(value.name, value.arrays[0]) for value in given],
            [onnx.ValueInfoProto(name=name) for name in names],
            [constant for constant in self.constants if constant.name in read],
        )
        try:
            runner = session(trial)
            return [runner.run(None, {v.name: v.arrays[i] for v in given}) for i in range(2)]
        except Exception:  # onnxruntime has no common base class for its refusals
            return []

    # For the idioms

    def chance(self, share=0.5):
        return self.random.random() < share

    def array(self, shape):
        """Quarters, so that most arithmetic is exact."""
        return (np.asarray(self.numbers.integers(-8, 9, shape)) / 4).astype(np.float32)

    def pick(self, wanted=lambda value: True):
        found = [value for value in self.values if wanted(value)]
        return found and (found[-1] if self.chance(0.6) else self.random.choice(found))

    def name(self):
        self.count += 1
        return f"v{self.count}"

    def constant(self, value, dtype=None):
        name = self.name()
        dtype = (
            dtype or getattr(value, "dtype", None) or (np.float32 if isinstance(value, float) else np.int64)
        )
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def add(self, op_type, *inputs, outputs=None, **attributes):
        """Anything but a value or a name becomes a constant."""
        names = [
            v.name if isinstance(v, Value) else v if isinstance(v, str) else self.constant(v) for v in inputs
        ]
        results = [self.name() for _ in range(outputs or 1)]
        self.nodes.append(helper.make_node(op_type, names, results, **attributes))
        return results if outputs else results[0]

    def with_axes(self, op_type, value, axes, **attributes):
        since = 13 if op_type in ("Squeeze", "Unsqueeze", "ReduceSum") else 18
        if self.opset >= since:
            return self.add(op_type, value, list(axes), **attributes)
        return self.add(op_type, value, axes=list(axes), **attributes)

    def size(self, size):
        """A scalar that holds `size`, read from any tensor that has it."""
        owner = self.pick(lambda value: size in value.shape)
        if not owner or (isinstance(size, int) and self.chance(0.7)):
            return self.constant(size if isinstance(size, int) else size[0])
        axis = owner.shape.index(size)
        return self.add("Gather", self.add("Shape", owner), axis - owner.rank * self.chance())

    def vector(self, scalars):
        parts = [self.with_axes("Unsqueeze", scalar, [0]) for scalar in scalars]
        return self.add("Concat", *parts, axis=0) if parts else self.constant([])

    def region(self, fill, inputs=()):
        """A subgraph of the nodes that `fill` adds. It returns their outputs, each with its element type."""
        start = len(self.nodes)
        outputs = [described(self.add("Identity", name), np.zeros((), dtype)) for name, dtype in fill()]
        nodes = self.nodes[start:]
        del self.nodes[start:]
        given = [described(name, np.zeros((), dtype), shape) for name, dtype, shape in inputs]
        return helper.make_graph(nodes, "region", given, outputs)
