"""The ops, in one module per family. A module's `__all__` lists its ops."""

from . import (
    activations,
    arithmetic,
    assembly,
    bitwise,
    cast,
    cast_like,
    constant,
    control,
    convolution,
    functions,
    identity,
    indexing,
    integer_products,
    load,
    logic,
    matrix,
    normalization,
    opaque,
    pack,
    pooling,
    quantization,
    random,
    ranking,
    recurrent,
    reductions,
    resize,
    sampling,
    selection,
    shapes,
    signal,
    tokens,
    views,
)
from .activations import *
from .arithmetic import *
from .assembly import *
from .bitwise import *
from .cast import *
from .cast_like import *
from .constant import *
from .control import *
from .convolution import *
from .functions import *
from .identity import *
from .indexing import *
from .integer_products import *
from .load import *
from .logic import *
from .matrix import *
from .normalization import *
from .opaque import *
from .pack import *
from .pooling import *
from .quantization import *
from .random import *
from .ranking import *
from .recurrent import *
from .reductions import *
from .resize import *
from .sampling import *
from .selection import *
from .shapes import *
from .signal import *
from .tokens import *
from .views import *

__all__: list[str] = []
__all__ += activations.__all__
__all__ += arithmetic.__all__
__all__ += assembly.__all__
__all__ += bitwise.__all__
__all__ += cast.__all__
__all__ += cast_like.__all__
__all__ += constant.__all__
__all__ += control.__all__
__all__ += convolution.__all__
__all__ += functions.__all__
__all__ += identity.__all__
__all__ += indexing.__all__
__all__ += integer_products.__all__
__all__ += load.__all__
__all__ += logic.__all__
__all__ += matrix.__all__
__all__ += normalization.__all__
__all__ += opaque.__all__
__all__ += pack.__all__
__all__ += pooling.__all__
__all__ += quantization.__all__
__all__ += random.__all__
__all__ += ranking.__all__
__all__ += recurrent.__all__
__all__ += reductions.__all__
__all__ += resize.__all__
__all__ += sampling.__all__
__all__ += selection.__all__
__all__ += shapes.__all__
__all__ += signal.__all__
__all__ += tokens.__all__
__all__ += views.__all__
