"""Tests for the elements that runtimes disagree on, for an op's `runtimes_agree`."""

from ...dtypes import Array, widen
from ...support.lazy_numpy import np

_EXACT_IN_F64 = 2.0**53


def has_nan(*arrays: Array | None) -> bool:
    """Whether one of `arrays` holds a NaN, which wins a comparison in one runtime and loses in another."""
    return any(array is not None and np.isnan(widen(array)).any() for array in arrays)


def is_exact_as_double(doubles: Array, like: Array) -> bool:
    """Whether integers of the type of `like` give `doubles` too. onnxruntime computes some ops in f64."""
    limits = np.iinfo(like.dtype)
    in_range = (doubles >= limits.min) & (doubles <= limits.max)
    return bool((in_range & (np.abs(doubles) < _EXACT_IN_F64)).all())
