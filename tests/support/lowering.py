"""Small functions with an oracle each, which are lowered and then compiled many at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.dialects.builtin import ModuleOp, StringAttr

from xdsl_npu.dialects.npu import NPU
from xdsl_npu.dialects.npu.core.graphs import entry_function
from xdsl_npu.dialects.npu.core.verify import verify
from xdsl_npu.interop.formats import MLIR, Destination
from xdsl_npu.interop.mlir import parse_mlir, print_mlir
from xdsl_npu.interop.onnx.importer import from_proto
from xdsl_npu.interop.style import Style

# `u` and `v` are for axes that stretch at one size and not at the other.
SIZES = (
    {"a": 2, "b": 3, "c": 4, "h": 7, "w": 8, "u": 1, "v": 3, "z": 0},
    {"a": 3, "b": 5, "c": 1, "h": 10, "w": 19, "u": 5, "v": 1, "z": 2},
)
OPSET = 23


def context():
    known = Context(allow_unregistered=True)
    for name, factory in get_all_dialects().items():
        known.register_dialect(name, factory)
    known.load_dialect(NPU)
    return known


@dataclass(frozen=True)
class Arg:
    """An argument. Its elements are drawn from [low, high), or from `among`, each at least once."""

    dtype: str
    shape: tuple
    low: float = -4
    high: float = 4
    among: tuple = ()

    def within(self, low, high):
        return replace(self, low=low, high=high)

    def of(self, *among):
        return replace(self, among=among)

    def sample(self, sizes, random):
        shape = [sizes.get(dim, dim) for dim in self.shape]
        if self.among:
            items = np.resize(np.array(self.among, self.dtype), int(np.prod(shape)))
            return random.permutation(items).reshape(shape)
        if self.dtype == "bool":
            return np.asarray(random.random(shape) < 0.5)
        if self.dtype.startswith("float"):
            return random.uniform(self.low, self.high, shape).astype(self.dtype)
        return random.integers(self.low, self.high, shape).astype(self.dtype)


@dataclass(frozen=True)
class Given:
    """An argument with one value for each entry of SIZES, such as a shape."""

    first: object
    second: object
    dtype: str = "int64"

    @property
    def shape(self):
        return np.shape(self.first)

    def sample(self, sizes, random):
        return np.array(self.first if sizes is SIZES[0] else self.second, self.dtype)


def _maker(dtype):
    return lambda *shape: Arg(dtype, shape)


f16, f32, f64, i8, i32, i64, u8, u32, flags = map(
    _maker, ("float16", "float32", "float64", "int8", "int32", "int64", "uint8", "uint32", "bool")
)


def floats(values):
    return np.array(values, np.float32)


def weights(*shape):
    return np.random.default_rng(1).uniform(-1, 1, shape).astype(np.float32)


@dataclass(frozen=True)
class Case:
    name: str
    arguments: tuple
    module: Callable
    oracle: Callable
    tolerance: float | None = None
    """Relative and absolute. 0 asks for the same bits; None, for what suits the element type."""

    def exactly(self):
        return replace(self, tolerance=0)

    def by_numpy(self, oracle):
        return replace(self, oracle=oracle)


def _value_info(name, argument):
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(argument.dtype)), argument.shape
    )


def _of_graph(name, nodes, operands, outputs, opset=OPSET):
    arguments = {key: value for key, value in operands.items() if isinstance(value, Arg | Given)}
    constants = [numpy_helper.from_array(np.asarray(v), k) for k, v in operands.items() if k not in arguments]
    inputs = [_value_info(*entry) for entry in arguments.items()]
    graph = helper.make_graph(
        nodes, "g", inputs, map(helper.make_empty_tensor_value_info, outputs), constants
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=11)
    return Case(
        name,
        tuple(arguments.values()),
        lambda: from_proto(model),
        lambda *arrays: in_onnxruntime(model.SerializeToString(), dict(zip(arguments, arrays))),
    )


def in_onnxruntime(model, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options).run(None, inputs)


def node(op_type, *operands, results=1, opset=OPSET, **attributes):
    """One ONNX node. An operand is an argument, a constant, or None."""
    names = ["" if operand is None else f"x{i}" for i, operand in enumerate(operands)]
    outputs = [f"y{i}" for i in range(results)]
    given = {name: operand for name, operand in zip(names, operands) if name}
    return _of_graph(
        op_type, [helper.make_node(op_type, names, outputs, **attributes)], given, outputs, opset
    )


def graph(name, statements, **operands):
    """ONNX nodes as text. The values whose names begin with `out` are the results."""
    nodes = onnx.parser.parse_graph(f"g () => () {{ {statements} }}").node
    outputs = [value for each in nodes for value in each.output if value.startswith("out")]
    return _of_graph(name, nodes, operands, outputs)


def text(name, source, oracle, *arguments):
    """A function `main` in MLIR, for what ONNX can't say."""
    return Case(name, arguments, lambda: parse_mlir(source, context()), oracle)


def _lowered_batch(cases):
    from .iree_cpu import lowered_text

    functions = []
    for index, case in enumerate(cases):
        verify(module := case.module())
        function = entry_function(module)
        function.sym_name = StringAttr(f"case{index}")
        functions.append(module.body.block.detach_op(function))
    lowered = lowered_text(ModuleOp(functions))
    assert "npu." not in lowered
    # What is compiled has been read back once, so a constant that xDSL's text changes is caught too.
    return print_mlir(parse_mlir(lowered, context()))


def check(case, run):
    for sizes in SIZES:
        random = np.random.default_rng(0)
        arrays = [argument.sample(sizes, random) for argument in case.arguments]
        with np.errstate(all="ignore"):
            expected = case.oracle(*arrays)
        expected = expected if isinstance(expected, list | tuple) else [expected]
        for got, wanted in zip(run(arrays), map(np.asarray, expected), strict=True):
            got = got.view(wanted.dtype) if wanted.dtype.kind == "u" else got
            if wanted.dtype.kind == "f" and case.tolerance != 0:
                tolerance = case.tolerance or {2: 1e-3, 4: 1e-5, 8: 1e-12}[wanted.itemsize]
                np.testing.assert_allclose(got, wanted, tolerance, tolerance, strict=True)
            else:
                np.testing.assert_array_equal(got, wanted, strict=True)
                assert got.tobytes() == wanted.tobytes()


def compiled_together(cases):
    """A test of each case. The first one to run compiles them all."""

    @cache
    def compiled():
        from .iree_cpu import Compiled

        return Compiled(_lowered_batch(cases))

    @pytest.mark.iree
    @pytest.mark.parametrize("index", range(len(cases)), ids=[case.name for case in cases])
    def test(index):
        check(cases[index], lambda arrays: compiled().run(f"case{index}", arrays))

    test.cases = cases
    return test


def save_mlir(module, path, generic):
    MLIR.write([module], Destination(str(path), style=Style(generic)))
