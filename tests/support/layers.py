"""Checks one ONNX node, as imported, against onnxruntime: its kernel and its shape rule."""

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

from xdsl_npu.dialects.npu import Inference, dims
from xdsl_npu.dialects.npu.core.graphs import entry_function
from xdsl_npu.interop.onnx.importer import from_proto
from xdsl_npu.interpreter import Interpreter


def normal(random, *shape):
    return random.standard_normal(shape).astype(np.float32)


def pick(random, *choices):
    return choices[random.integers(len(choices))]


def in_onnxruntime(model, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def assert_close(outputs, expected, tolerance=2e-5, text=""):
    for got, wanted in zip(outputs, expected, strict=True):
        margin = tolerance if wanted.dtype.kind == "f" else 0
        np.testing.assert_allclose(got, wanted, margin, margin, err_msg=text, strict=True)


class Node:
    """None stands for a skipped operand. The operands at the positions in `constants` are initializers."""

    def __init__(self, op_type, *operands, results=1, constants=(), opset=23, **attributes):
        names = ["" if operand is None else f"in{i}" for i, operand in enumerate(operands)]
        arrays = {name: np.asarray(operand) for name, operand in zip(names, operands) if name}
        self.fixed = [numpy_helper.from_array(arrays.pop(names[i]), names[i]) for i in constants if names[i]]
        self.inputs, self.opset = arrays, opset
        while names and not names[-1]:
            names.pop()
        self.node = helper.make_node(op_type, names, [f"out{i}" for i in range(results)], **attributes)
        self.text = f"{op_type} {attributes} on {[np.shape(operand) for operand in operands]}"

    def model(self, declare=lambda name, array: None):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), declare(name, a))
            for name, a in self.inputs.items()
        ]
        outputs = list(map(helper.make_empty_tensor_value_info, self.node.output))
        graph = helper.make_graph([self.node], "layer", inputs, outputs, self.fixed)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)

    def run(self):
        """The inputs are unranked, so it is the kernel that must refuse bad ones."""
        return Interpreter(entry_function(from_proto(self.model()))).run_in_order(self.inputs)

    def expected(self):
        return in_onnxruntime(self.model(lambda name, array: [None] * array.ndim), self.inputs)

    def facts(self, declare):
        function = entry_function(from_proto(self.model(declare)))
        assert "npu.opaque" not in [op.name for op in function.walk()], self.text
        inference = Inference.of(function)
        return [inference[value] for value in function.body.block.last_op.operands]

    def check(self, tolerance=2e-5, exact=True, expected=None):
        """With `exact`, every size must follow from the inputs' sizes, be they numbers or names."""
        expected = self.expected() if expected is None else expected
        assert_close(self.run(), expected, tolerance, self.text)
        sizes = {f"{name}_{i}": n for name, array in self.inputs.items() for i, n in enumerate(array.shape)}
        for declare, ranked in (
            (lambda name, array: array.shape, True),
            (lambda name, array: [f"{name}_{i}" for i in range(array.ndim)], True),
            (lambda name, array: None, False),
        ):
            for fact, wanted in zip(self.facts(declare), expected):
                assert fact.dtype.numpy == wanted.dtype, self.text
                if ranked or fact.shape is not None:
                    known = [dims.evaluate(dim, sizes) for dim in fact.shape]
                    if not (exact and ranked):
                        known = [b if a is None else a for a, b in zip(known, wanted.shape, strict=True)]
                    assert tuple(known) == wanted.shape, f"{fact}: {self.text}"
