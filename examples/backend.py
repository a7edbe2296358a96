"""A small back end, written with public names alone: from `npu` to `affine` loops over flat `memref`s.

    python examples/backend.py MODEL [DEVICE]

It takes f32 tensors of fixed sizes, and constants, views, `add` and `mul`. Views become loads. With a device,
each load is copied as its plan says, tile by tile through a vector buffer.
"""

import math
import sys
from collections.abc import Generator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from xdsl.builder import ImplicitBuilder
from xdsl.dialects import affine, arith, builtin, func, memref
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.passes import PassPipeline
from xdsl.transforms.dead_code_elimination import DeadCodeElimination

from xdsl_npu import api
from xdsl_npu.dialects import npu

ELEMENT_BYTES = 4
ARITHMETIC = {npu.AddOp: arith.AddfOp, npu.MulOp: arith.MulfOp}


class View(NamedTuple):
    """Element `(i, j, …)` is at `offset + i * strides[0] + …` in `memory`."""

    memory: SSAValue
    strides: Sequence[int]
    offset: int = 0

    def place(self) -> builtin.AffineMapAttr:
        steps = (AffineExpr.dimension(axis) * stride for axis, stride in enumerate(self.strides))
        index = sum(steps, AffineExpr.constant(self.offset))
        return builtin.AffineMapAttr(AffineMap(len(self.strides), 0, (index,)))

    def read(self, indices: Sequence[SSAValue]) -> SSAValue:
        return affine.LoadOp(self.memory, indices, self.place()).result

    def write(self, indices: Sequence[SSAValue], element: SSAValue) -> None:
        affine.StoreOp(element, self.memory, indices, self.place())


def shape_of(value: SSAValue) -> tuple[int, ...]:
    """The sizes of `value`. Raises NpuError for a type that this back end doesn't take."""
    kind = value.type
    if not (
        isinstance(kind, builtin.TensorType) and kind.has_static_shape() and kind.element_type == builtin.f32
    ):
        raise api.NpuError(f"this back end takes f32 tensors of fixed sizes, not {kind}")
    return kind.get_shape()


def flat_type(shape: Sequence[int]) -> builtin.MemRefType:
    return builtin.MemRefType(builtin.f32, [math.prod(shape)])


def allocate(shape: Sequence[int]) -> SSAValue:
    return memref.AllocOp([], [], flat_type(shape)).memref


def row_major(memory: SSAValue, shape: Sequence[int], rank: int = 0) -> View:
    """`memory` as a tensor of `shape`, which broadcasts along axes of size 1 and up to `rank` axes."""
    strides = [0 if size == 1 else math.prod(shape[axis + 1 :]) for axis, size in enumerate(shape)]
    return View(memory, [0] * (rank - len(shape)) + strides)


@contextmanager
def loops(counts: Sequence[int]) -> Generator[list[SSAValue]]:
    """Builds a nest of loops around the ops made inside the `with`, and gives its indices."""
    with ExitStack() as nest:
        indices = []
        for count in counts:
            body = Block(arg_types=[builtin.IndexType()])
            affine.ForOp.from_region([], [], [], [], 0, count, Region(body))
            nest.enter_context(ImplicitBuilder(body))
            nest.callback(affine.YieldOp.get)
            indices.append(body.args[0])
        yield indices


def copy(counts: Sequence[int], source: View, target: View) -> None:
    with loops(counts) as indices:
        target.write(indices, source.read(indices))


def lower_constant(data: npu.TensorData, module: builtin.ModuleOp) -> SSAValue:
    """A loop that fills in a splat, or else a global of `module` that holds the bytes."""
    if (element := data.splat()) is not None:
        result, number = (
            allocate(data.shape),
            arith.ConstantOp(builtin.FloatAttr(float(element), builtin.f32)),
        )
        with loops(data.shape) as indices:
            row_major(result, data.shape).write(indices, number.result)
        return result
    name, kind = f"constant{len(module.ops)}", flat_type(data.shape)
    # Only now is a weight read from its file.
    raw = builtin.BytesAttr(b"".join(data.chunks()))
    dense = builtin.DenseIntOrFPElementsAttr(builtin.TensorType(builtin.f32, kind.get_shape()), raw)
    with ImplicitBuilder(module.body):
        memref.GlobalOp.get(builtin.StringAttr(name), kind, dense)
    return memref.GetGlobalOp(name, kind).memref


def in_elements(*byte_counts: int) -> list[int]:
    return [count // ELEMENT_BYTES for count in byte_counts]


def follow_plan(plan: npu.Plan, source: SSAValue, result: SSAValue) -> None:
    """Fills the buffer with each tile's transfers, and empties the buffer into its place in `result`."""
    buffer_strides, whole = in_elements(*plan.buffer_strides), row_major(result, plan.sizes)
    buffer = allocate([1 + sum((size - 1) * stride for size, stride in zip(plan.tile, buffer_strides))])
    for tile in plan.tiles():
        for transfer in tile.transfers:
            start, place, block = in_elements(transfer.source, transfer.buffer, transfer.block_bytes)
            copy(
                [*transfer.counts, block],
                View(source, [*in_elements(*transfer.source_strides), 1], start),
                View(buffer, [*in_elements(*transfer.buffer_strides), 1], place),
            )
        corner = sum(index * stride for index, stride in zip(tile.origin, whole.strides))
        copy(tile.shape, View(buffer, buffer_strides), View(result, whole.strides, corner))


def lower_load(op: npu.LoadOp, source: SSAValue) -> SSAValue:
    layout = op.declared_layout
    result = allocate(layout.repeats)
    # A plan leaves broadcast axes to whatever reads the buffer, and `follow_plan` doesn't repeat them.
    if op.plan is not None and not op.plan.data.broadcast:
        follow_plan(op.plan.data, source, result)
    else:
        copy(layout.repeats, View(source, layout.strides, layout.offset), row_major(result, layout.repeats))
    return result


def lower_arithmetic(op: npu.AddOp | npu.MulOp, memory: dict[SSAValue, SSAValue]) -> SSAValue:
    shape = shape_of(op.result)
    result = allocate(shape)
    with loops(shape) as indices:
        a, b = (row_major(memory[x], shape_of(x), len(shape)).read(indices) for x in (op.a, op.b))
        row_major(result, shape).write(indices, ARITHMETIC[type(op)](a, b).result)
    return result


def lower_op(op: Operation, memory: dict[SSAValue, SSAValue], module: builtin.ModuleOp) -> None:
    """Builds the loops of `op`, and notes in `memory` where its result is."""
    for result in op.results:
        shape_of(result)
    if isinstance(op, npu.ConstantOp):
        memory[op.result] = lower_constant(op.data, module)
    elif isinstance(op, npu.LoadOp):
        memory[op.result] = lower_load(op, memory[op.source])
    elif isinstance(op, npu.AddOp | npu.MulOp):
        memory[op.result] = lower_arithmetic(op, memory)
    elif isinstance(op, func.ReturnOp):
        func.ReturnOp(*(memory[value] for value in op.operands))
    else:
        raise api.NpuError(f"this back end has no lowering for {op.name}")


def lower(model: builtin.ModuleOp, device: str | None = None) -> builtin.ModuleOp:
    """A new module whose `main` takes and returns flat memory. The views of `model` become loads."""
    context = api.create_context()
    passes = api.register(context)
    PassPipeline.parse_spec(passes, "npu-infer-shapes,npu-form-loads").apply(context, model)
    passes["npu-analyze-loads"]()(device=device).apply(context, model)
    DeadCodeElimination().apply(context, model)

    function, module = api.entry_function(model), builtin.ModuleOp([])
    body = Block(arg_types=[flat_type(shape_of(argument)) for argument in function.args])
    memory: dict[SSAValue, SSAValue] = dict(zip(function.args, body.args))
    with ImplicitBuilder(body):
        for op in function.body.ops:
            lower_op(op, memory, module)
    module.body.block.add_op(func.FuncOp("main", (body.arg_types, body.last_op.operand_types), Region(body)))
    return module


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    try:
        print(api.to_text(lower(api.load(sys.argv[1]), *sys.argv[2:])), end="")
    except api.NpuError as error:
        sys.exit(f"error: {error}")
