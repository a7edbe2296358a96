"""Turns inputs into constants: their defaults, or values that the user gives."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from xdsl.dialects.builtin import ArrayAttr, FunctionType
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects.npu import ops
from ...dialects.npu.core import graphs
from ...dialects.npu.dims import Dim, Expr
from ...dialects.npu.dtypes import ANY, BOOL, Array, DType, dtype_of_numpy, round_to, widen
from ...dialects.npu.inference import Inference
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.retyping import BatchRewriter, calls_to, move_uses, repair_uses
from ...dialects.npu.support.errors import NpuError
from ...dialects.npu.support.locations import Origin
from ...dialects.npu.support.xdsl_private import set_type_in_place
from ...dialects.npu.tensors.data import TensorData
from ...dialects.npu.tensors.types import DeclaredShape, dim_text, shape_text, spec_of, tensor_type
from .input_sizes import InputSizes
from .interface import named


class FixedValue(NamedTuple):
    """What an input becomes: `array`, broadcast to `shape`. A name in `shape` is a size of another input."""

    array: Array
    shape: Sequence[Dim]


def fixed_values(
    function: FuncOp, texts: Mapping[BlockArgument, str], sizes: InputSizes
) -> dict[BlockArgument, FixedValue]:
    """The value that each of `texts` gives its input. The sizes that the values decide are fixed in `sizes`.

    A file's shape is exact. JSON is broadcast, also along a named size that a remaining input has.
    """
    names = graphs.input_names(function)
    arrays = {argument: _read(names[argument.index], argument, text) for argument, text in texts.items()}
    remaining = [arg for arg in function.args if arg not in texts and spec_of(arg.type).dtype in ANY]
    readable = {size for argument in remaining for size in sizes.shape_of(argument) or ()}
    # A length of 1 gives way to any other, so it decides a size only in the second round.
    for takes_ones in (False, True):
        for argument, array in arrays.items():
            is_exact = _is_file(texts[argument])
            for size, length in zip(reversed(sizes.shape_of(argument) or ()), reversed(array.shape)):
                decides = is_exact or length != 1 or (takes_ones and size not in readable)
                if isinstance(size, Expr) and decides:
                    sizes.fix(size, length, f"the value of '{names[argument.index]}'")
    return {
        argument: _fitted(
            names[argument.index], array, sizes.shape_of(argument), readable, _is_file(texts[argument])
        )
        for argument, array in arrays.items()
    }


def _is_file(text: str) -> bool:
    return text.lower().endswith(".npy")


def _read(name: str, argument: BlockArgument, text: str) -> Array:
    """The elements in `text`, in the type of `argument`."""
    if (dtype := spec_of(argument.type).dtype) not in ANY:
        raise NpuError(f"input '{name}' can't be given a value: only tensors of numbers and booleans can")
    if _is_file(text):
        from ...interpreter.arrays import load_array

        array = load_array(text)
        if not dtype.is_native and array.dtype == np.dtype(f"V{dtype.bits // 8}"):
            return array.view(dtype.numpy)
        if dtype_of_numpy(array.dtype) is None:
            raise NpuError(f"input '{name}' takes {dtype} elements, but '{text}' holds {array.dtype}")
        return _converted(name, array, dtype)
    try:
        array = np.array(json.loads(text), object)
    except (ValueError, RecursionError):
        array = np.array(None)
    if not all(isinstance(item, int | float) for item in array.reshape(-1)):
        raise NpuError(
            f"the value of '{name}' must be a .npy file, or JSON such as true, 0.5 or [[1, 2], [3, 4]], "
            f"not '{text}'"
        )
    return _converted(name, array, dtype)


def _converted(name: str, array: Array, dtype: DType) -> Array:
    """`array` as `dtype`. Floats are rounded; any other change of a value is an NpuError."""
    if array.dtype == dtype.numpy:
        return array
    if dtype.is_float:
        try:
            wide = array.astype(np.float64)
        except OverflowError:
            raise NpuError(f"input '{name}' takes {dtype} elements, which can't hold such a number") from None
        converted = round_to(wide, dtype)
        is_lost = np.isfinite(wide) & ~np.isfinite(widen(converted))
    else:
        low, high = (0, 1) if dtype is BOOL else (int(dtype.info.min), int(dtype.info.max))
        # Python's own numbers compare exactly, also past 53 bits.
        items = array.astype(object)
        with np.errstate(invalid="ignore"):
            is_lost = ~np.asarray((low <= items) & (items <= high) & (items % 1 == 0), bool)
        converted = np.where(is_lost, 0, items).astype(dtype.numpy)
    if is_lost.any():
        raise NpuError(f"input '{name}' takes {dtype} elements, which can't hold {array[is_lost].flat[0]}")
    return converted


def _fitted(
    name: str, array: Array, shape: DeclaredShape | None, readable: Collection[Dim | None], is_exact: bool
) -> FixedValue:
    """`array` with the rank of `shape`, and the sizes to broadcast it to."""
    if shape is None:
        return FixedValue(array, array.shape)
    misfit = f"input '{name}' has shape {shape_text(shape)}, but its value has {shape_text(array.shape)}"
    missing = len(shape) - array.ndim
    if missing < 0 or (missing and is_exact):
        raise NpuError(misfit)
    sizes: list[Dim] = []
    for axis, (size, length) in enumerate(zip(shape, (None,) * missing + array.shape)):
        stretches = length is None or (length == 1 and not is_exact)
        if isinstance(size, int) and not (stretches or size == length):
            raise NpuError(misfit)
        if size is not None and (isinstance(size, int) or (stretches and size in readable)):
            sizes.append(size)
        elif length is not None:
            sizes.append(length)
        else:
            raise NpuError(
                f"{misfit}, and no other input gives the size {dim_text(size)} of axis {axis}; "
                "fix that with --input-shape"
            )
    return FixedValue(array.reshape((1,) * missing + array.shape), sizes)


def freeze_inputs(function: FuncOp, values: Mapping[BlockArgument, FixedValue], defaults: bool) -> bool:
    """Replace inputs with their `values`, and the others with their `defaults`. Returns whether any was."""
    block, attributes = function.body.blocks[0], graphs.argument_attributes(function)
    names = graphs.input_names(function)
    frozen: dict[BlockArgument, FixedValue | TensorData] = dict(values)
    for argument, default in zip(block.args, graphs.input_defaults(function)):
        if defaults and default is not None:
            frozen.setdefault(argument, default)
    if not frozen:
        return False
    if calls_to(function):
        what = "inputs" if values else "defaults"
        raise NpuError(f"its {what} can't become constants, because it is called", function)
    kept = [argument for argument in block.args if argument not in frozen]
    rewriter = BatchRewriter(function)
    for argument in sorted(frozen, key=lambda argument: -argument.index):
        value = frozen[argument]
        data = value if isinstance(value, TensorData) else _stretched(value)
        constant = ops.ConstantOp.of(data)
        Rewriter.insert_op(constant, InsertPoint.at_start(block))
        result = constant.result if isinstance(value, TensorData) else _expanded(constant, value.shape, kept)
        assert isinstance(result.owner, ops.ConstantOp | ops.ExpandOp)
        result.owner.location = Origin("", [names[argument.index]]).location()
        uses = list(argument.uses)
        move_uses([argument], [result], rewriter)
        if argument.type != result.type:
            repair_uses(uses, result, argument.type, rewriter)
    rewriter.finish()
    # An unnamed input is known by its position, which must not change what it is called.
    entries = [
        named(attributes[argument.index], names[argument.index])
        if values and position != argument.index
        else attributes[argument.index]
        for position, argument in enumerate(kept)
    ]
    for argument in sorted(frozen, key=lambda argument: -argument.index):
        block.erase_arg(argument)
    function.arg_attrs = ArrayAttr(entries) if entries else None
    function.function_type = FunctionType.from_lists(block.arg_types, function.function_type.outputs.data)
    return True


def _stretched(value: FixedValue) -> TensorData:
    """The elements of `value`, broadcast along the sizes that are numbers."""
    try:
        array = np.broadcast_to(value.array, [size if isinstance(size, int) else 1 for size in value.shape])
    except ValueError:
        raise NpuError(f"a constant of shape {shape_text(value.shape)} is too large") from None
    return TensorData.of(array)


def _expanded(constant: ops.ConstantOp, shape: Sequence[Dim], inputs: Sequence[BlockArgument]) -> SSAValue:
    """The result of `constant`, expanded at run time if `shape` has names, which are read from `inputs`."""
    if all(isinstance(size, int) for size in shape):
        return constant.result
    assert constant.next_op is not None
    edit = Editor(constant.next_op, Inference())
    places = {
        size: (argument, axis)
        for argument in reversed(inputs)
        for axis, size in enumerate(spec_of(argument.type).shape or ())
    }
    parts: list[SSAValue] = []
    for size in shape:
        if isinstance(size, int):
            parts.append(edit.constant([size]))
        else:
            source, axis = places[size]
            parts.append(edit.add(ops.GatherOp, edit.add(ops.ShapeOp, source), edit.constant([axis])))
    result = edit.add(ops.ExpandOp, constant.result, edit.add(ops.ConcatOp, *parts, axis=0))
    set_type_in_place(result, tensor_type(constant.data.dtype, shape))
    for op in edit.added:
        op.location = Origin().location()
    return result
