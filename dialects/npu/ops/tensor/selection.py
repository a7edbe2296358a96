"""Ops that pick, reorder or mark whole positions along an axis."""

from ...core.fields import Input, IntProperty, OptionalInput, StringProperty
from ...core.op import NpuOp
from ...dims import Dim
from ...dtypes import ANY, BOOLEAN, I64, RUNNABLE, Array
from ...inference import Fact, Inference, normalize_axis
from ...support.errors import OpError, RunError
from ...support.lazy_numpy import np
from ...support.limits import MAX_RANK
from ...tensors.types import dim_text
from ..common.checks import along, check_arrays, dtype_of_code, require_shape, shape_of_rank
from ..nn.normalization import ScoresOp

__all__ = ["CompressOp", "EyeLikeOp", "HardmaxOp", "ReverseSequenceOp", "TensorScatterOp"]


class HardmaxOp(ScoresOp):
    """1 at the first largest element along `axis`, and 0 elsewhere. `flattens` is as for `npu.softmax`."""

    name = "npu.hardmax"
    made_of = ("arg_max",)

    def compute(self, input: Array) -> Array:
        axis, result = normalize_axis(self.axis, input.ndim), np.zeros(input.shape, input.dtype)
        if input.size:
            shape = (*input.shape[:axis], -1) if self.flattens else input.shape
            np.put_along_axis(
                result.reshape(shape), input.reshape(shape).argmax(axis, keepdims=True), 1, axis
            )
        return result


class EyeLikeOp(NpuOp):
    """A matrix in the shape of `input` with 1 on diagonal `k`, and 0 elsewhere.

    It has the element type of `input`, or the one that `dtype` names by its ONNX number.
    """

    name = "npu.eye_like"
    input = Input(shared=False)
    dtype = IntProperty().optional()
    k = IntProperty(0)
    widens = False

    def infer(self, facts: Inference, input: Fact) -> Fact:
        dtype = input.dtype if self.dtype is None else dtype_of_code(self.dtype, ANY, "dtype")
        return Fact(dtype, shape_of_rank(facts, input, 2, "'input'"))

    def compute(self, input: Array) -> Array:
        check_arrays(self, input)
        rows, columns = input.shape
        return np.eye(rows, columns, max(self.k, -rows), np.uint8)


class CompressOp(NpuOp):
    """The slices along `axis`, or else the flattened elements, at which `condition` is true.

    As in onnxruntime, what lies past the end of the shorter of the two is left out.
    """

    name = "npu.compress"
    input = Input()
    condition = Input(BOOLEAN, shared=False)
    axis = IntProperty().optional()
    moves_data = True

    def infer(self, facts: Inference, input: Fact, condition: Fact) -> Fact:
        condition.require_rank("'condition'", 1)
        if self.axis is None:
            return input.reshaped((self._count(facts, input.size, condition),))
        if input.shape is None:
            return input.reshaped(None)
        shape = list(input.shape)
        axis = normalize_axis(self.axis, len(shape))
        shape[axis] = self._count(facts, shape[axis], condition)
        return input.reshaped(shape)

    @staticmethod
    def _count(facts: Inference, length: Dim | None, condition: Fact) -> Dim:
        if condition.constant is None or not isinstance(length, int):
            return facts.fresh("it counts where the condition is true")
        return int(np.count_nonzero(condition.constant[:length]))

    def compute(self, input: Array, condition: Array) -> Array:
        length = input.size if self.axis is None else input.shape[normalize_axis(self.axis, input.ndim)]
        return np.compress(np.atleast_1d(condition)[:length], input, self.axis)


class ReverseSequenceOp(NpuOp):
    """Reverses, in each sample along `batch_axis`, its first `sequence_lens` steps along `time_axis`."""

    name = "npu.reverse_sequence"
    input = Input()
    sequence_lens = Input(frozenset({I64}), shared=False)
    batch_axis = IntProperty(1, choices=(0, 1))
    time_axis = IntProperty(0, choices=(0, 1))
    moves_data = True

    def infer(self, facts: Inference, input: Fact, lengths: Fact) -> Fact:
        if self.batch_axis == self.time_axis:
            raise OpError(f"'batch_axis' and 'time_axis' must differ, but both are {self.time_axis}")
        input.require_rank("'input'", 2, MAX_RANK)
        if input.shape is not None:
            require_shape(facts, lengths, (input.shape[self.batch_axis],), "'sequence_lens'")
        return input.reshaped(input.shape)

    def compute(self, input: Array, lengths: Array) -> Array:
        self.infer(Inference(), Fact(I64, input.shape), Fact(I64, lengths.shape))
        count = input.shape[self.time_axis]
        if ((lengths < 0) | (lengths > count)).any():
            raise RunError(f"'sequence_lens' must lie in [0, {count}], but is {lengths.tolist()}")
        if not input.size:
            return input
        steps = along(np.arange(count, dtype=np.int64), self.time_axis, input.ndim)
        ends = along(lengths, self.batch_axis, input.ndim)
        return np.take_along_axis(input, np.where(steps < ends, ends - 1 - steps, steps), self.time_axis)


class TensorScatterOp(NpuOp):
    """A copy of `past_cache` with `update` written along `axis`, from each sample's `write_indices` on.

    Those default to 0. In the mode "circular" the positions wrap around.
    """

    name = "npu.tensor_scatter"
    past_cache = Input(RUNNABLE)
    update = Input(RUNNABLE)
    write_indices = OptionalInput(frozenset({I64}), shared=False)
    axis = IntProperty(-2)
    mode = StringProperty("linear", choices=("linear", "circular"))
    moves_data = True

    def infer(self, facts: Inference, cache: Fact, update: Fact, starts: Fact | None) -> Fact:
        if cache.shape is not None:
            shape = list(cache.shape)
            if not (axis := normalize_axis(self.axis, len(shape))):
                raise OpError("'axis' can't be the first, which is the batch")
            room, shape[axis] = shape[axis], shape_of_rank(facts, update, len(shape), "'update'")[axis]
            if facts.at_least(shape[axis], room + 1):
                raise OpError(f"an update of {dim_text(shape[axis])} doesn't fit a cache of {dim_text(room)}")
            require_shape(facts, update, shape, "'update'")
            require_shape(facts, starts, shape[:1], "'write_indices'")
        return cache.reshaped(cache.shape)

    def compute(self, cache: Array, update: Array, starts: Array | None) -> Array:
        starts = np.zeros(cache.shape[:1], np.int64) if starts is None else starts
        self.infer(Inference(), *(Fact(I64, array.shape) for array in (cache, update, starts)))
        room, length = cache.shape[self.axis], update.shape[self.axis]
        if (starts < 0).any() or (self.mode == "linear" and (starts > room - length).any()):
            raise RunError(f"an update of {length} at {starts.tolist()} doesn't fit a cache of {room}")
        steps: Array = np.arange(int(length))
        places = (starts[:, None] + steps) % max(room, 1)
        result = cache.copy()
        samples: Array = np.arange(len(cache))
        np.moveaxis(result, self.axis, 1)[samples[:, None], places] = np.moveaxis(update, self.axis, 1)
        return result
