"""Weights that a pass derives from others."""

from collections.abc import Callable, Sequence

from ..dialects.npu.dtypes import Array, DType
from ..dialects.npu.tensors.data import ComputedData, TensorData

_EAGER_BYTES = 1 << 16
_MAX_STEPS = 16


class _DeferredData(ComputedData):
    steps = 0
    """How many computations reading it takes."""


def derived(
    dtype: DType, shape: Sequence[int], sources: Sequence[TensorData | None], compute: Callable[[], Array]
) -> TensorData:
    """A large one is computed when it is written, so that only one is in memory at a time."""
    data = _DeferredData(dtype, shape, compute)
    data.steps = 1 + sum(source.steps for source in sources if isinstance(source, _DeferredData))
    if data.nbytes > _EAGER_BYTES and data.steps <= _MAX_STEPS:
        return data
    return TensorData.of(data.array())
