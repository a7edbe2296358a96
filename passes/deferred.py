"""Weights that a pass derives from others."""

from collections.abc import Callable, Sequence

from ..dialects.npu.dtypes import Array, DType
from ..dialects.npu.tensors.data import ComputedData, TensorData

_EAGER_BYTES = 1 << 16
_MAX_STEPS = 16


class _DeferredData(ComputedData):
    """Data that is computed anew each time that it is read."""

    steps = 0
    """How many computations reading the data takes, counting those of its sources."""


def derived(
    dtype: DType, shape: Sequence[int], sources: Sequence[TensorData | None], compute: Callable[[], Array]
) -> TensorData:
    """The data that `compute` derives from `sources`.

    Large data is computed only when it is read, so that one such weight is in memory at a time.
    """
    data = _DeferredData(dtype, shape, compute)
    data.steps = 1 + sum(source.steps for source in sources if isinstance(source, _DeferredData))
    if data.nbytes > _EAGER_BYTES and data.steps <= _MAX_STEPS:
        return data
    return TensorData.of(data.array())
