"""Ops on sequences, which are lists of tensors. The interpreter holds one as a list of arrays."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from .. import dims
from ..core.fields import MANY, Input, IntProperty, OptionalInput, VariadicInput
from ..core.op import Runtime
from ..dims import Dim
from ..dtypes import ANY, F32, I64, INDEX, Array, DType
from ..inference import Contents, Fact, Inference, normalize_axis
from ..support.errors import OpError
from ..support.lazy_numpy import np
from ..support.text import count
from ..tensors.containers import SequenceType, is_container
from ..tensors.types import dtype_of
from .common.checks import dtype_of_code, require_one_element
from .common.container_op import ContainerOp, one_held
from .control import RegionOp
from .tensor.assembly import concatenate

__all__ = [
    "ConcatFromSequenceOp",
    "SequenceAtOp",
    "SequenceConstructOp",
    "SequenceEmptyOp",
    "SequenceEraseOp",
    "SequenceInsertOp",
    "SequenceLengthOp",
    "SequenceMapOp",
    "SplitToSequenceOp",
]


def _element_type(sequence: Fact) -> DType:
    """The element type of the tensors in `sequence`. Raises OpError if that is no sequence."""
    if (held := SequenceType.held_by(sequence.dtype)) is None:
        raise OpError(f"operand 0 ('sequence') must be a sequence, not {sequence.type}")
    return held


def _sequence_of(dtype: DType, contents: Contents) -> Fact:
    if not SequenceType.can_hold(dtype):
        raise OpError(f"a sequence holds tensors of numbers or booleans, not of {dtype}")
    return Fact(SequenceType.of(dtype), None, contents=contents)


def _require_element_type(tensor: Fact, dtype: DType) -> None:
    if tensor.dtype is not dtype:
        raise OpError(f"a tensor of {tensor.dtype} can't join a sequence of {dtype}; cast it")


def _checked_position(position: Array | None, default: int, length: int, *, may_append: bool = False) -> int:
    """`position`, or else `default`, counted from the front. Raises OpError if it is out of range."""
    index: int = default if position is None else position.item()
    if not -length <= index < length + may_append:
        raise OpError(f"position {index} is out of range for a sequence of {count(length, 'tensor')}")
    return index + length if index < 0 else index


class SequenceEmptyOp(ContainerOp):
    """A sequence without tensors. `dtype` is ONNX's number for their element type, by default that of f32."""

    name = "npu.sequence_empty"
    dtype = IntProperty(F32.code)

    def infer(self, facts: Inference) -> Fact:
        return _sequence_of(dtype_of_code(self.dtype, ANY, "dtype"), Contents(0))

    def compute(self) -> list[Array]:
        return []


class SequenceConstructOp(ContainerOp):
    """A sequence of its operands, which have one element type and any shapes."""

    name = "npu.sequence_construct"
    values = VariadicInput(shared=False)

    def infer(self, facts: Inference, *values: Fact) -> Fact:
        contents = Contents(0)
        for value in values:
            _require_element_type(value, values[0].dtype)
            contents = contents.plus(value.shape)
        return _sequence_of(values[0].dtype, contents)

    def compute(self, *values: Array) -> list[Array]:
        return list(values)


class SequenceInsertOp(ContainerOp):
    """`sequence` with `tensor` before `position`, or by default at the end."""

    name = "npu.sequence_insert"
    sequence = Input(None)
    tensor = Input(shared=False)
    position = OptionalInput(INDEX, shared=False)

    def infer(self, facts: Inference, sequence: Fact, tensor: Fact, position: Fact | None) -> Fact:
        _require_element_type(tensor, _element_type(sequence))
        require_one_element(facts, position, "the position", shows_shape=True)
        return _sequence_of(tensor.dtype, sequence.contents.plus(tensor.shape))

    def compute(self, sequence: list[Array], tensor: Array, position: Array | None) -> list[Array]:
        index = _checked_position(position, len(sequence), len(sequence), may_append=True)
        return [*sequence[:index], tensor, *sequence[index:]]


class SequenceEraseOp(ContainerOp):
    """`sequence` without the tensor at `position`, or by default the last."""

    name = "npu.sequence_erase"
    sequence = Input(None)
    position = OptionalInput(INDEX, shared=False)

    def infer(self, facts: Inference, sequence: Fact, position: Fact | None) -> Fact:
        require_one_element(facts, position, "the position", shows_shape=True)
        length, shape = sequence.contents
        return _sequence_of(_element_type(sequence), Contents(length - 1 if length else None, shape))

    def compute(self, sequence: list[Array], position: Array | None) -> list[Array]:
        index = _checked_position(position, -1, len(sequence))
        return [*sequence[:index], *sequence[index + 1 :]]


class SequenceAtOp(ContainerOp):
    """The tensor at `position`, which counts from the back when negative."""

    name = "npu.sequence_at"
    sequence = Input(None)
    position = Input(INDEX, shared=False)

    def infer(self, facts: Inference, sequence: Fact, position: Fact) -> Fact:
        require_one_element(facts, position, "the position", shows_shape=True)
        return one_held(facts, _element_type(sequence), sequence.contents)

    def compute(self, sequence: list[Array], position: Array) -> Array:
        return sequence[_checked_position(position, 0, len(sequence))]


class SequenceLengthOp(ContainerOp):
    """The number of tensors in a sequence."""

    name = "npu.sequence_length"
    sequence = Input(None)

    def infer(self, facts: Inference, sequence: Fact) -> Fact:
        _element_type(sequence)
        length = sequence.contents.length
        return Fact(I64, ()) if length is None else Fact.of_items(I64, (), [length])

    def compute(self, sequence: list[Array]) -> Array:
        return np.array(len(sequence), np.int64)


class SplitToSequenceOp(ContainerOp):
    """Cuts `data` along `axis` into a sequence.

    A vector in `split` lists the sizes of the parts. A scalar is the size of each but the last, which may be
    smaller. Without `split` each has size 1, and loses that axis unless `keepdims` is set.
    """

    name = "npu.split_to_sequence"
    data = Input(shared=False)
    split = OptionalInput(INDEX, shared=False)
    axis = IntProperty(0)
    keepdims = IntProperty(1)

    def is_disputed(self, split: Fact | None) -> bool:
        """Whether runtimes may differ: only onnxruntime obeys `keepdims` where `split` is a scalar."""
        return split is not None and split.rank != 1 and not self.keepdims

    def infer(self, facts: Inference, data: Fact, split: Fact | None) -> Fact:
        if split is not None:
            split.require_rank("split", 0, 1)
        if data.shape is None:
            return _sequence_of(data.dtype, Contents(split.size if split and split.rank else None))
        axis = normalize_axis(self.axis, len(data.shape))
        length, part = self._parts(data.shape[axis], split)
        kept = () if split is None and not self.keepdims else (part,)
        shape = (*data.shape[:axis], *kept, *data.shape[axis + 1 :])
        return _sequence_of(data.dtype, Contents(length, None if self.is_disputed(split) else shape))

    @staticmethod
    def _parts(size: Dim, split: Fact | None) -> tuple[Dim | None, Dim | None]:
        """The number of parts of an axis of `size`, and the size that they share. None is unknown."""
        if split is None:
            return size, 1
        if split.rank == 1:
            sizes = set(split.ints or ())
            return split.size, sizes.pop() if len(sizes) == 1 else None
        if split.rank is None or (step := split.scalar) is None:
            return None, None
        if step < 1:
            raise OpError(f"a scalar split must be at least 1, not {step}")
        return dims.ceildiv(size, step), step if dims.mod(size, step) == 0 else None

    def compute(self, data: Array, split: Array | None) -> list[Array]:
        axis = normalize_axis(self.axis, data.ndim)
        size, before = data.shape[axis], (slice(None),) * axis
        if split is None and not self.keepdims:
            return [data[(*before, index, ...)] for index in range(size)]
        if split is not None and split.ndim:
            if split.ndim > 1 or split.sum() != size or (split < 0).any():
                raise OpError(f"an axis of size {size} can't be split into {split.tolist()}")
            edges = [0, *accumulate(split.tolist())]
        elif (step := 1 if split is None else split.item()) < 1:
            raise OpError(f"a scalar split must be at least 1, not {step}")
        else:
            edges = [*range(0, size, step), size]
        return [data[(*before, slice(start, end))] for start, end in pairwise(edges)]


class ConcatFromSequenceOp(ContainerOp):
    """Joins the tensors of a sequence along `axis`, or with `new_axis` stacks them along a new one."""

    name = "npu.concat_from_sequence"
    sequence = Input(None)
    axis = IntProperty()
    new_axis = IntProperty(0, choices=(0, 1))

    def infer(self, facts: Inference, sequence: Fact) -> Fact:
        member = one_held(facts, _element_type(sequence), sequence.contents)
        length, shared = sequence.contents
        if member.shape is None or shared is None:
            return member
        shape = list(member.shape)
        axis = normalize_axis(self.axis, len(shape) + self.new_axis)
        if length is None or (not self.new_axis and shared[axis] is None):
            total = facts.fresh("it depends on the tensors in a sequence")
        else:
            total = length if self.new_axis else length * shape[axis]
        return member.reshaped([*shape[:axis], total, *shape[axis + 1 - self.new_axis :]])

    def compute(self, sequence: list[Array]) -> Array:
        if not sequence:
            raise OpError("the sequence is empty, so there is nothing to join")
        return np.stack(sequence, self.axis) if self.new_axis else concatenate(sequence, self.axis)


class SequenceMapOp(RegionOp):
    """Runs its body for each position in `sequence`, and gathers each value that it yields in a sequence.

    The body takes the tensor at that position of each sequence, and any other operand whole.
    """

    name = "npu.sequence_map"
    sequence = Input(None)
    others = VariadicInput(None, least=0)
    region_names = ("body",)
    result_range = (1, MANY)

    def infer(self, facts: Inference, sequence: Fact, *others: Fact) -> Sequence[Fact]:
        _element_type(sequence)
        body = self.regions[0].block
        self.check_block(body, "the body", 1 + len(others), len(self.results))
        # A size that differs from position to position belongs to the body, and ends with it.
        with facts.scope():
            arguments = [_argument_for(facts, operand) for operand in (sequence, *others)]
            results = facts.region_facts(body, arguments)
        contents = (Contents(sequence.contents.length, result.shape) for result in results)
        return [_sequence_of(r.dtype, c.within(facts.is_in_scope)) for r, c in zip(results, contents)]

    def run(self, runtime: Runtime, operands: Sequence[Any]) -> Sequence[Any]:
        are_sequences = [is_container(dtype_of(value)) for value in (self.sequence, *self.others)]
        lengths = [len(given) for given, is_sequence in zip(operands, are_sequences) if is_sequence]
        if len(set(lengths)) > 1:
            raise OpError(f"its sequences must have one length, but have {lengths}")
        columns = [
            given if is_one else [given] * lengths[0] for given, is_one in zip(operands, are_sequences)
        ]
        rows = [runtime.run_block(self.regions[0].block, arguments) for arguments in zip(*columns)]
        return [[row[index] for row in rows] for index in range(len(self.results))]


def _argument_for(facts: Inference, operand: Fact) -> Fact:
    """What the body of a `sequence_map` is given for `operand`."""
    held = SequenceType.held_by(operand.dtype)
    return operand if held is None else one_held(facts, held, operand.contents)
