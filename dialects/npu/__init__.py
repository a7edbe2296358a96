"""The npu dialect: its ops, its types, and what is needed to define another op."""

from xdsl.ir import Dialect

from . import dims, dtypes, ops
from .constants import DenseAttr, WeightsAttr
from .data import TensorData
from .errors import FileError, LimitError, NpuError, OpError, RunError
from .facts import Fact
from .fields import (
    BoolProperty,
    FloatProperty,
    FloatsProperty,
    Input,
    IntProperty,
    IntsProperty,
    OptionalInput,
    StringProperty,
    StringsProperty,
    VariadicInput,
)
from .inference import Inference, ShapeInferenceInterface
from .layout import LOAD_ATTRIBUTES
from .op import NpuOp
from .ops import *
from .ops.elementwise import ElementwiseOp
from .types import DimsAttr, OpaqueType, TokenType, tensor_type

NPU = Dialect(
    "npu",
    [getattr(ops, name) for name in ops.__all__],
    [DenseAttr, DimsAttr, OpaqueType, TokenType, WeightsAttr, *LOAD_ATTRIBUTES],
)

__all__ = [
    "NPU",
    "BoolProperty",
    "DimsAttr",
    "ElementwiseOp",
    "Fact",
    "FileError",
    "FloatProperty",
    "FloatsProperty",
    "Inference",
    "Input",
    "IntProperty",
    "IntsProperty",
    "LimitError",
    "NpuError",
    "NpuOp",
    "OpError",
    "OptionalInput",
    "RunError",
    "ShapeInferenceInterface",
    "StringProperty",
    "StringsProperty",
    "TensorData",
    "TokenType",
    "VariadicInput",
    "dims",
    "dtypes",
    "tensor_type",
]
__all__ += ops.__all__
