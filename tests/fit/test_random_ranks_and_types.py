"""Random graphs of high ranks and mixed types, on devices with few of either."""

import numpy as np
import onnx
import pytest
from support.oracle import run
from support.small_devices import device_file, feed_for, fit, model_of

from xdsl_npu import api
from xdsl_npu.analysis.integer_ranges import IntegerRanges
from xdsl_npu.interop.onnx.importer import from_proto

KINDS = {"float32": "float", "float64": "double", "int32": "int32", "int64": "int64"}


class Chain:
    """A chain of random ops. Values are small whole numbers, so each type gives the same results."""

    def __init__(self, seed, length=7):
        self.random = np.random.default_rng(seed)
        self.lines, self.constants, self.inputs = [], {}, []
        self.shape = self.random.integers(1, 4, self.random.integers(3, 8)).tolist()
        self.dtype = self.pick(list(KINDS))
        self.name = self.input(self.shape)
        steps = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        for _ in range(length):
            self.pick(steps)()
        self.add("Neg")

    def model(self):
        output = f"{KINDS[self.dtype]} {self.name}"
        return model_of(", ".join(self.inputs), " ".join(self.lines), output, **self.constants)

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def axis(self):
        return int(self.random.integers(len(self.shape)))

    def input(self, shape):
        self.inputs.append(f"{KINDS[self.dtype]}{shape} x{len(self.inputs)}")
        return f"x{len(self.inputs) - 1}"

    def constant(self, value, dtype="int64"):
        self.constants[name := f"c{len(self.constants)}"] = np.asarray(value, dtype)
        return name

    def other(self):
        shape = [self.pick([1, size]) for size in self.shape][self.pick([0, self.axis()]) :]
        is_input = self.pick([True, False])
        return (
            self.input(shape) if is_input else self.constant(self.random.integers(-3, 4, shape), self.dtype)
        )

    def node(self, op, *operands):
        self.lines.append(f"v{len(self.lines)} = {op}({', '.join(operands)})")
        return f"v{len(self.lines) - 1}"

    def add(self, op, *others):
        self.name = self.node(op, self.name, *others)

    def step_unary(self):
        self.add(self.pick(["Neg", "Abs", "Sign"]))

    def step_binary(self):
        self.add(self.pick(["Add", "Sub", "Max", "Min"]), self.other())

    def step_where(self):
        self.name = self.node("Where", self.node("Less", self.name, self.other()), self.other(), self.name)

    def step_arithmetic(self):
        op = self.pick(["Mul", "Div", "Mod", "Mod<fmod=1>"]) if "int" in self.dtype else "Mul"
        self.add(op, self.constant(self.pick([-3, 2, 5]), self.dtype))

    def step_cast(self):
        dtype = self.pick(list(KINDS))
        if "float" in self.dtype and "int" in dtype:
            self.add("Min", self.constant(50, self.dtype))
            self.add("Max", self.constant(-50, self.dtype))
        self.dtype = dtype
        self.add(f"Cast<to={onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))}>")

    def step_transpose(self):
        order = self.random.permutation(len(self.shape)).tolist()
        self.shape = [self.shape[axis] for axis in order]
        self.add(f"Transpose<perm={order}>")

    def step_reshape(self):
        sizes = [*self.random.permutation(self.shape).tolist(), 1]
        self.shape = self.pick(
            [sizes[-7:] if len(sizes) < 8 else sizes[:7], [sizes[0] * sizes[1], *sizes[2:]]]
        )
        self.add("Reshape", self.constant(self.shape))

    def step_reduce(self):
        axes = sorted({self.axis(), self.axis()})
        self.shape = [1 if axis in axes else size for axis, size in enumerate(self.shape)]
        self.add(self.pick(["ReduceSum", "ReduceMax", "ReduceMin"]), self.constant(axes))

    def step_expand(self):
        self.shape = [self.pick([1, 2]) if size == 1 else size for size in self.shape]
        self.add("Expand", self.constant(self.shape))

    def step_slice(self):
        axes = sorted({self.axis(), self.axis()})
        self.shape = [(size + 1) // 2 if axis in axes else size for axis, size in enumerate(self.shape)]
        starts, ends, steps = ([n] * len(axes) for n in (-1, -(2**62), -2))
        self.add("Slice", *map(self.constant, (starts, ends, axes, steps)))

    def step_concat(self):
        axis, other = self.axis(), self.input(self.shape)
        self.shape[axis] *= 2
        self.add(f"Concat<axis={axis}>", other)

    def step_gather(self):
        axis = self.axis()
        indices = self.random.integers(0, self.shape[axis], 2)
        self.shape[axis] = 2
        self.add(f"Gather<axis={axis}>", self.constant(indices))

    def step_cum_sum(self):
        self.add("CumSum", self.constant(self.axis()))


@pytest.mark.parametrize("seed", range(40))
def test_only_the_interface_is_left_on_the_host(seed, tmp_path):
    assert fit(Chain(seed).model(), device_file(tmp_path, 4 + seed % 2)).inner_host_ops == []


@pytest.mark.parametrize("seed", range(100, 110))
def test_hexagon_too_leaves_only_the_interface(seed):
    assert fit(Chain(seed).model(), "hexagon-v75").inner_host_ops == []


@pytest.mark.parametrize("seed", range(30))
def test_results_are_within_their_bounds(seed):
    model = Chain(seed).model()
    end = api.entry_function(from_proto(model)).body.block.last_op
    bounds, random = IntegerRanges(16)[end.operands[0]], np.random.default_rng(seed)
    for ends in ([-65535], [65535], [-65535, 0, 65535]):
        feed = {name: random.choice(ends, x.shape).astype(x.dtype) for name, x in feed_for(model).items()}
        (result,) = run(model, feed)
        assert bounds.low <= result.min() and result.max() <= bounds.high
