"""The ops. The core ones have a file each, and ONNX's are in families. A module's `__all__` lists its ops."""

from . import (
    cast,
    constant,
    control,
    kernel,
    load,
    opaque,
    optionals,
    pack,
    rank,
    sequences,
    start_of_sequence,
)
from .cast import *
from .constant import *
from .control import *
from .kernel import *
from .load import *
from .math import arithmetic, bitwise, cumulative, functions, logic, matrix, random, reductions, signal
from .math.arithmetic import *
from .math.bitwise import *
from .math.cumulative import *
from .math.functions import *
from .math.logic import *
from .math.matrix import *
from .math.random import *
from .math.reductions import *
from .math.signal import *
from .nn import (
    activations,
    convolution,
    deformable,
    detection,
    grid_sample,
    normalization,
    pooling,
    recurrent,
    resize,
    unpooling,
)
from .nn.activations import *
from .nn.convolution import *
from .nn.deformable import *
from .nn.detection import *
from .nn.grid_sample import *
from .nn.normalization import *
from .nn.pooling import *
from .nn.recurrent import *
from .nn.resize import *
from .nn.unpooling import *
from .opaque import *
from .optionals import *
from .pack import *
from .quantized import integer_products, linear, packed
from .quantized.integer_products import *
from .quantized.linear import *
from .quantized.packed import *
from .rank import *
from .sequences import *
from .start_of_sequence import *
from .tensor import assembly, bit_cast, cast_like, identity, indexing, selection, shapes, top_k, unique, views
from .tensor.assembly import *
from .tensor.bit_cast import *
from .tensor.cast_like import *
from .tensor.identity import *
from .tensor.indexing import *
from .tensor.selection import *
from .tensor.shapes import *
from .tensor.top_k import *
from .tensor.unique import *
from .tensor.views import *

__all__: list[str] = []
__all__ += cast.__all__
__all__ += constant.__all__
__all__ += control.__all__
__all__ += kernel.__all__
__all__ += load.__all__
__all__ += arithmetic.__all__
__all__ += bitwise.__all__
__all__ += cumulative.__all__
__all__ += functions.__all__
__all__ += logic.__all__
__all__ += matrix.__all__
__all__ += random.__all__
__all__ += reductions.__all__
__all__ += signal.__all__
__all__ += activations.__all__
__all__ += convolution.__all__
__all__ += deformable.__all__
__all__ += detection.__all__
__all__ += grid_sample.__all__
__all__ += normalization.__all__
__all__ += pooling.__all__
__all__ += recurrent.__all__
__all__ += resize.__all__
__all__ += unpooling.__all__
__all__ += opaque.__all__
__all__ += optionals.__all__
__all__ += pack.__all__
__all__ += integer_products.__all__
__all__ += linear.__all__
__all__ += packed.__all__
__all__ += rank.__all__
__all__ += sequences.__all__
__all__ += start_of_sequence.__all__
__all__ += assembly.__all__
__all__ += bit_cast.__all__
__all__ += cast_like.__all__
__all__ += identity.__all__
__all__ += indexing.__all__
__all__ += selection.__all__
__all__ += shapes.__all__
__all__ += top_k.__all__
__all__ += unique.__all__
__all__ += views.__all__
