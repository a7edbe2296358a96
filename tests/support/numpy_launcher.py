"""Runs what --emit-ascend writes in the example's launcher, with NumPy in place of IREE, which is slow."""

import runpy
from pathlib import Path
from unittest import mock

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.linalg import ops as linalg

from xdsl_npu import api
from xdsl_npu.dialects.npu.dtypes import dtype_of_element
from xdsl_npu.interpreter.foreign import runner_of
from xdsl_npu.passes.kernels.ascend import program
from xdsl_npu.passes.kernels.ascend.subset import MatmulTransposeB, Product, element_of, sizes_of

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples/ascend/launch.py"))
_COMBINE = {arith.AddfOp: np.add, arith.MaximumfOp: np.maximum, arith.MinimumfOp: np.minimum}


def launcher(module, folder, device="ascend910b"):
    """Writes `module` to `folder`. xDSL can't read the kernels back, so their ops are kept from writing."""
    with mock.patch.object(program, "function_text", wraps=program.function_text) as spy:
        api.save_ascend(module, api.load_device(device), folder)
    blocks = dict(call.args for call in spy.call_args_list)
    return EXAMPLE["Launcher"](folder, lambda path, name: lambda operands: _run(blocks[name], operands))


def _numpy_type(value):
    return dtype_of_element(element_of(value)).numpy


def _run(block, operands):
    known = {value: x.view(_numpy_type(value)).copy() for value, x in zip(block.args, operands, strict=True)}
    *body, end = block.ops
    for op in body:
        with np.errstate(all="ignore"):
            known[op.results[0]] = np.asarray(_compute(op, *map(known.get, op.operands)))
    for value, array in known.items():
        assert (array.shape, array.dtype) == (sizes_of(value) or (), _numpy_type(value)), value
    return [known[value] for value in end.operands]


def _compute(op, *arrays):
    match op, *arrays:
        case linalg.FillOp(), item, like:
            return np.full_like(like, item)
        case linalg.BroadcastOp(), source, like:
            return np.broadcast_to(np.expand_dims(source, op.dimensions.get_values()), like.shape)
        case linalg.TransposeOp(), source, _:
            return source.transpose(op.permutation.get_values())
        case linalg.ReduceOp(), terms, start:
            combine = _COMBINE[type(op.regions[0].block.first_op)]
            return combine(start, combine.reduce(terms, op.dimensions.get_values()))
        case Product(), left, right, start:
            right = right.T if isinstance(op, MatmulTransposeB) else right
            return start + left.astype(start.dtype) @ right.astype(start.dtype)
    return runner_of(op)(None, arrays)[0]
