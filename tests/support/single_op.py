"""Runs one op in our interpreter and in onnxruntime, and checks its shape rule against the results."""

import numpy as np
import onnxruntime
from onnx import helper
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region

from xdsl_npu.dialects.npu import ConstantOp, dims, tensor_type
from xdsl_npu.dialects.npu.dtypes import dtype_of_numpy
from xdsl_npu.dialects.npu.tensors.types import spec_of
from xdsl_npu.interpreter.machine import Interpreter


def in_onnxruntime(op_class, arrays, **properties):
    inputs = [
        helper.make_tensor_value_info(f"arg{i}", helper.np_dtype_to_tensor_dtype(array.dtype), None)
        for i, array in enumerate(arrays)
    ]
    outputs = [f"result{i}" for i in range(op_class.result_range[0])]
    op_type = op_class.__name__.removesuffix("Op")
    node = helper.make_node(op_type, [value.name for value in inputs], outputs, **properties)
    graph = helper.make_graph([node], "g", inputs, list(map(helper.make_empty_tensor_value_info, outputs)))
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {value.name: array for value, array in zip(inputs, arrays)})


def function_of(op_class, arrays, declare, constants=(), **properties):
    """`declare(operand, axis, size)` gives a declared size; None makes every argument unranked."""

    def declared(i, array):
        shape = declare and [declare(i, axis, size) for axis, size in enumerate(array.shape)]
        return tensor_type(dtype_of_numpy(array.dtype), shape)

    block = Block(arg_types=[declared(i, array) for i, array in enumerate(arrays)])
    operands = list(block.args)
    for i in constants:
        block.add_op(constant := ConstantOp(arrays[i]))
        operands[i] = constant.result
    op = op_class(*operands, **properties)
    block.add_ops([op, ReturnOp(*op.results)])
    return FuncOp("main", (block.arg_types, op.result_types), Region(block))


def run(op_class, *arrays, **properties):
    """Unranked, so that it is the kernel that must refuse bad operands."""
    arrays = list(map(np.asarray, arrays))
    function = function_of(op_class, arrays, None, **properties)
    results = Interpreter(function).run_in_order({f"arg{i}": array for i, array in enumerate(arrays)})
    return results[0] if len(results) == 1 else results


def check_against_onnxruntime(op_class, arrays, constants=(), **properties):
    """The kernel agrees, and so does the shape rule, whether sizes are numbers, names or unknown."""
    arrays = list(map(np.asarray, arrays))
    case = f"{op_class.name} {properties} on {arrays}"
    expected = in_onnxruntime(op_class, arrays, **properties)
    actual = run(op_class, *arrays, **properties)
    for got, wanted in zip(actual if isinstance(actual, list) else [actual], expected, strict=True):
        tolerance = 1e-5 if wanted.dtype.kind == "f" else 0
        np.testing.assert_allclose(got, wanted, tolerance, tolerance, err_msg=case, strict=True)

    sizes = {}

    def named(i, axis, size):
        sizes[f"d{i}_{axis}"] = size
        return dims.symbol(f"d{i}_{axis}")

    for declare in (None, named, lambda i, axis, size: size):
        for fixed in ((), constants) if constants else ((),):
            function = function_of(op_class, arrays, declare, fixed, **properties)
            for result, wanted in zip(function.function_type.outputs, expected):
                dtype, shape = spec_of(result)
                assert dtype.numpy == wanted.dtype, case
                if shape is not None:
                    known = [None if dim is None else dims.evaluate(dim, sizes) for dim in shape]
                    assert len(known) == wanted.ndim, f"{result}: {case}"
                    assert all(a in (None, b) for a, b in zip(known, wanted.shape)), f"{result}: {case}"
