"""The npu dialect: its ops, its types, and what is needed to define another op."""

from xdsl.ir import Dialect

from . import dims, dtypes, ops
from .canonical.stock import CANONICALIZATION_PATTERNS, SHAPE_INFERENCE_PATTERNS
from .core import intervals
from .core.fields import (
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
from .core.numerics import Numerics
from .core.op import NpuOp
from .core.traits import Canonicalizes
from .dtypes import UnknownType
from .inference import Fact, Inference, ShapeInferenceInterface
from .inference.trait import InfersShapes
from .loads import LOAD_ATTRIBUTES, Access, Layout, Plan, Tile, Transfer
from .ops import *
from .ops.common.elementwise import ElementwiseOp
from .ops.expansion import ExpandingOp
from .ops.terms import Builder, Term
from .support.errors import FileError, LimitError, NpuError, OpError, RunError
from .tensors.attributes import DenseAttr, WeightsAttr
from .tensors.containers import OptionalType, SequenceType
from .tensors.data import TensorData
from .tensors.types import DimsAttr, OpaqueType, TokenType, tensor_type

Canonicalizes.patterns = CANONICALIZATION_PATTERNS
InfersShapes.patterns = SHAPE_INFERENCE_PATTERNS

NPU = Dialect(
    "npu",
    [getattr(ops, name) for name in ops.__all__],
    [
        DenseAttr,
        DimsAttr,
        OpaqueType,
        OptionalType,
        SequenceType,
        TokenType,
        UnknownType,
        WeightsAttr,
        *LOAD_ATTRIBUTES,
    ],
)

__all__ = [
    "NPU",
    "Access",
    "BoolProperty",
    "Builder",
    "DimsAttr",
    "ElementwiseOp",
    "ExpandingOp",
    "Fact",
    "FileError",
    "FloatProperty",
    "FloatsProperty",
    "Inference",
    "Input",
    "IntProperty",
    "IntsProperty",
    "Layout",
    "LimitError",
    "NpuError",
    "NpuOp",
    "Numerics",
    "OpError",
    "OptionalInput",
    "OptionalType",
    "Plan",
    "RunError",
    "SequenceType",
    "ShapeInferenceInterface",
    "StringProperty",
    "StringsProperty",
    "TensorData",
    "Term",
    "Tile",
    "TokenType",
    "Transfer",
    "VariadicInput",
    "dims",
    "dtypes",
    "intervals",
    "tensor_type",
]
__all__ += ops.__all__
