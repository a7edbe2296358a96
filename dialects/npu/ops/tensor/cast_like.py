"""The cast whose target is given by example."""

from ...core.fields import Input, IntProperty, StringProperty
from ...core.numerics import Numerics
from ...core.op import NpuOp
from ...dtypes import RUNNABLE, Array, dtype_of_numpy
from ...inference import Fact, Inference
from ..cast import CastOp, convert, is_defined

__all__ = ["CastLikeOp"]


class CastLikeOp(NpuOp):
    """Converts `input` to the element type of `target_type`. `saturate` applies to 8-bit floats only.

    `round_mode` applies to f8E8M0FNU only. `npu-fold` turns the op into `npu.cast`.
    """

    name = "npu.cast_like"
    input = Input(RUNNABLE, shared=False)
    target_type = Input(RUNNABLE, shared=False)
    saturate = IntProperty(1)
    round_mode = StringProperty("up", choices=("up", "down", "nearest"))
    widens = False
    numerics = Numerics(guards_zero=True, keeps_whole_numbers=True, floats_agree=True)

    def infer(self, facts: Inference, input: Fact, target_type: Fact) -> Fact:
        return input.retyped(target_type.dtype)

    def runtimes_agree(self, input: Array, target_type: Array) -> bool:
        target = dtype_of_numpy(target_type.dtype)
        return target is not None and is_defined(input, target)

    def compute(self, input: Array, target_type: Array) -> Array:
        target = dtype_of_numpy(target_type.dtype)
        assert target is not None
        return convert(input, target, **CastOp.onnx_properties(target, bool(self.saturate), self.round_mode))
