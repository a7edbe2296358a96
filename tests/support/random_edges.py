"""Random graphs whose results can be compared strictly, and a second family at the edges of ONNX."""

from collections import defaultdict
from enum import Flag, auto

import numpy as np
from onnx import helper, numpy_helper

from . import random_shipped_idioms  # noqa: F401, as importing it registers the idioms
from .random_edge_idioms import EDGE_IDIOMS, extremes
from .random_graphs import RandomGraph, all_nodes, described, is_tame, names_read
from .random_idioms import IDIOMS
from .random_quantized import Quantizer, quantized_step


class Doubt(Flag):
    """What may differ in a value between two correct runs, or makes the value unsafe to round."""

    ROUNDED = auto()
    """The last bits: a sum has no fixed order, and a function such as Erf no fixed error."""
    ZERO_SIGN = auto()
    """The sign of a zero, as in Max(0.0, -0.0)."""
    INVERSE = auto()
    """Nothing yet, but -O3 may turn a product with the value into a division."""
    EXTREME = auto()
    """Nothing, but the value may be huge or not finite, so the order of a sum could change everything."""


_ROUNDING = {
    *("AveragePool", "BatchNormalization", "CDist", "Conv", "ConvTranspose", "Erf", "Gelu", "Gemm"),
    *("GlobalAveragePool", "HardSigmoid", "LogSoftmax", "LpPool", "MatMul", "Pow", "ReduceL2"),
    *("ReduceMean", "ReduceProd", "ReduceSum", "Softmax"),
}
_JUMPING = {
    *("ArgMax", "ArgMin", "Cast", "Ceil", "Equal", "Floor", "Greater", "Hardmax", "Less", "Mod"),
    *("NonMaxSuppression", "NonZero", "QuantizeLinear", "Round", "Sign", "TopK", "Unique"),
}
_CHOOSING = {"Clip", "Max", "MaxPool", "Min", "ReduceMax", "ReduceMin", "Relu", "Sign", "Unique", "Where"}
_NO_DOUBT = Doubt(0)


class SteadyGraph(RandomGraph):
    """A random graph in which no op that jumps, such as Less or Floor, reads a rounded value."""

    def __init__(self, seed):
        self.doubts = defaultdict(lambda: _NO_DOUBT)
        super().__init__(seed)

    def _admits(self, nodes):
        """Notes the doubts about each new value. An idiom answers for those that it causes itself."""
        earlier = {value.name: self.doubts[value.name] for value in self.values}
        for node in all_nodes(nodes):
            if node.op_type in ("Shape", "Size"):
                continue
            kind, inherited, doubts = node.op_type, _NO_DOUBT, _NO_DOUBT
            inner = [name for inside in all_nodes([node]) if inside is not node for name in inside.output]
            for name in (*node.input, *inner):
                inherited |= earlier.get(name, _NO_DOUBT)
                doubts |= self.doubts[name]
            is_rounding = kind in _ROUNDING or (kind == "Mul" and Doubt.INVERSE in doubts)
            is_marked = any(Doubt.ROUNDED in self.doubts[name] for name in node.output)
            is_extreme = Doubt.EXTREME in inherited
            if Doubt.ROUNDED in inherited and (kind in _JUMPING or is_extreme):
                return False
            if (is_rounding or is_marked) and is_extreme:
                return False
            doubts |= Doubt.ROUNDED if is_rounding else _NO_DOUBT
            doubts |= Doubt.ZERO_SIGN if kind in _CHOOSING else _NO_DOUBT
            doubts |= Doubt.INVERSE if kind in ("Div", "Reciprocal") else _NO_DOUBT
            for name in node.output:
                earlier[name] = inherited
                self.doubts[name] |= doubts
        return True

    def is_rounded(self, name):
        return Doubt.ROUNDED in self.doubts[name]


class QuantizedGraph(RandomGraph):
    """A random graph in which nearly every op stands between a DQ and a Q."""

    opsets = (11, 13, 17, 19, 21)
    input_shapes = (
        ("n", 4),
        (4, 4),
        ("n", 2, 4),
        (2, 4, "m"),
        (1, 2, 4, 4),
        ("n", 2, "m", 3),
        (1, 3, "n", "m"),
    )

    def _grow(self):
        self.quantizer = q = Quantizer(self, self.random.choice(["u1", "u1", "i1"]))
        inputs = {value.name for value in self.values}

        def idiom(g, x):
            name = quantized_step(q, q.pair(x.name) if x.name in inputs else x.name, x.shape)
            return None if name == x.name else name

        for _ in range(self.random.randint(2, 6)):
            self._try(idiom)

    def is_rounded(self, name):
        """No value is: the steps keep their arithmetic exact."""
        return False


# The operands that were attributes, from the second on, and the opset at which that ended.
_ATTRIBUTES = {
    "Clip": (11, "min", "max"),
    "Pad": (11, "pads", "value"),
    "Slice": (10, "starts", "ends", "axes"),
    "Split": (13, "split"),
    "TopK": (10, "k"),
    "Upsample": (9, "scales"),
}
_INPUT_TYPES = [*["f4"] * 9, "f8", "f8", "i8", "i8", "i4", "i4", "u1", "i1"]


class EdgeGraph(SteadyGraph):
    """Old opsets, empty tensors, extreme numbers, integers, and carried ops with wrong declared shapes."""

    opsets = (7, 8, 9, 9, 10, 11, 11, 12, 12, 13, 13, 14, 16, 17, 18, 18, 19, 20, 21, 22, 23)
    input_shapes = (
        *RandomGraph.input_shapes,
        *[(), (1, 1), (0,), (2, 0), (0, "n"), (2, 3, 0), ("n", "m", "m")],
        *[(1, 2, "n"), (1, 1, 5), ("n", 2, 4), (1, 2, "n", "m"), (1, 1, 3, 7)],
    )
    reads_empty = True

    def __init__(self, seed):
        self._input_types = {}
        super().__init__(seed)
        graph = self.model.graph
        outputs, made = {value.name for value in graph.output}, {v.name for v in self.values}
        graph.value_info.extend(v for name, v in self.declared.items() if name in made - outputs)
        if self.opset <= 12:
            self.model.ir_version = self.random.choice([3, 4, 4, 7])
        if self.model.ir_version == 3:
            self._spell_constants_for_ir_3()

    def _spell_constants_for_ir_3(self):
        """An initializer had to be an input too, and before opset 9 a Constant node had to hold floats."""
        graph, as_nodes = self.model.graph, self.chance(0.7)
        del graph.initializer[:]
        for tensor in self.constants:
            array = numpy_helper.to_array(tensor)
            if as_nodes and (self.opset >= 9 or array.dtype.kind == "f"):
                graph.node.insert(0, helper.make_node("Constant", [], [tensor.name], value=tensor))
            else:
                graph.initializer.append(tensor)
                graph.input.append(described(tensor.name, array, array.shape))

    def _input(self, name, shape):
        if name not in self._input_types:
            self._input_types[name] = np.dtype(self.random.choice(_INPUT_TYPES))
            self.doubts[name] = Doubt.EXTREME if self.chance(0.12) else _NO_DOUBT
        return self.filled(shape, self._input_types[name], is_extreme=bool(self.doubts[name]))

    def _grow(self):
        wanted = self.random.randint(2, 6)
        for _ in range(4 * wanted):
            wanted -= self._try(self.random.choice(EDGE_IDIOMS if self.chance(0.7) else IDIOMS))
            if not wanted:
                break

    def _model(self, nodes, inputs, outputs, constants):
        model = super()._model(nodes, inputs, outputs, constants)
        if any(node.domain for node in all_nodes(nodes)):
            model.opset_import.add(domain="com.microsoft", version=1)
        return model

    def _admits(self, nodes):
        read = [self.doubts[name] for name in names_read(nodes) & {value.name for value in self.values}]
        # Such a value is compared, and nothing more can safely be computed from it.
        is_spent = any(Doubt.ROUNDED | Doubt.EXTREME in doubts for doubts in read)
        return not is_spent and super()._admits(nodes)

    def _is_fit(self, value):
        if not all(map(is_tame, value.arrays)):
            if self.is_rounded(value.name) and Doubt.EXTREME not in self.doubts[value.name]:
                return False
            self.doubts[value.name] |= Doubt.EXTREME
        return True

    # For the idioms

    def add(self, op_type, *inputs, **attributes):
        """Takes an op as the newest opset spells it. What the graph's opset can't spell fails to run."""
        since, *names = _ATTRIBUTES.get(op_type, (0,))
        if op_type == "Slice" and self.opset < since and inputs[4:] == ([1],):
            inputs = inputs[:4]
        given = {name: v for name, v in zip(names, inputs[1:]) if not (isinstance(v, str) and not v)}
        if self.opset < since and not any(isinstance(v, str) for v in given.values()):
            attributes |= {name: np.asarray(v).tolist() for name, v in given.items()}
            inputs = (inputs[0], *inputs[1 + len(names) :])
        return super().add(op_type, *inputs, **attributes)

    def filled(self, shape, dtype, is_extreme=False):
        """Small numbers of any type. If `is_extreme`, about half are at the edges of the type instead."""
        array = self.array(shape)
        array = (array if dtype.kind == "f" else (array * 4).astype(np.int64) // 2).astype(dtype)
        if is_extreme:
            edges = self.numbers.choice(extremes(dtype), shape)
            array = np.where(self.numbers.random(shape) < 0.5, edges, array)
        return np.asarray(array)

    def is_plain(self, value):
        """Whether every bit of `value` is certain, so that any op may read it."""
        return not self.doubts[value.name] & (Doubt.ROUNDED | Doubt.ZERO_SIGN)

    def extreme(self, name):
        self.doubts[name] |= Doubt.EXTREME
        return name

    def rounded(self, name):
        self.doubts[name] |= Doubt.ROUNDED
        return name

    def cast(self, value, dtype):
        return self.add("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def declare(self, name, dtype, shape):
        """Declares a stale form of `shape`: as seen at export, or with a wrong name, number or rank."""
        seen = [size if isinstance(size, int) else size[0] for size in shape]
        stale = [self.random.choice([size, size, size, 1, 0, "n", "m", "k", None]) for size in seen]
        stale = self.random.choice([seen, seen, stale, stale, stale[1:], [1, *stale]])
        self.declared[name] = described(name, np.zeros((), dtype), stale)
        return name
