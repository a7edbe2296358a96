"""Weights that are stored as the blocks of a GGUF file."""

import math

from ...core.fields import Input, IntProperty, IntsProperty, StringProperty
from ...dtypes import BF16, F16, F32, F64, UI8, Array
from ...inference import Fact, Inference
from ...support.errors import OpError, RunError
from ...support.lazy_numpy import np
from ...tensors.types import check_shape
from ..common.checks import check_arrays, dtype_of_code, require_shape
from .bases import QuantizedOp
from .gguf import FORMATS, BlockFormat

__all__ = ["DequantizePackedOp"]

_PREFIX = "gguf:"
_RESULTS = frozenset({F16, BF16, F32, F64})


class DequantizePackedOp(QuantizedOp):
    """Decodes the bytes `x`, which are blocks in a GGUF `format`, to a tensor of `shape`.

    The blocks are decoded in f32, and rounded once to the type that `output_dtype` names by its ONNX number.
    The iq1, iq2 and iq3 formats need codebooks, so they are inferred and exported, but not run.
    """

    name = "npu.dequantize_packed"
    x = Input(frozenset({UI8}), shared=False)
    format = StringProperty(choices=[_PREFIX + name for name in FORMATS])
    shape = IntsProperty()
    output_dtype = IntProperty(F32.code)

    @property
    def _block(self) -> BlockFormat:
        return FORMATS[self.format.removeprefix(_PREFIX)]

    def infer(self, facts: Inference, x: Fact) -> Fact:
        shape, block = self.shape, self._block
        if not shape or min(shape) < 0 or shape[-1] % block.elements:
            raise OpError(
                f"'shape' must list sizes, and end in a multiple of {block.elements}, but is {list(shape)}"
            )
        length = math.prod(shape) // block.elements * block.size
        check_shape(shape)
        check_shape((length,))
        require_shape(facts, x, (length,), "'x'")
        return Fact(dtype_of_code(self.output_dtype, _RESULTS, "output_dtype"), shape)

    def compute(self, x: Array) -> Array:
        check_arrays(self, x)
        if not x.size:
            return np.empty(self.shape, np.float32)
        if (decode := self._block.decode) is None:
            raise RunError(f'can\'t run DequantizePacked on "{self.format}", which needs a codebook')
        return decode(np.ascontiguousarray(x).reshape(-1, self._block.size)).reshape(self.shape)
