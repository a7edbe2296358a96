"""Spellings of the ops that write elements by position."""

import numpy as np
import pytest
from support.one_node import Fed, noise, spelled

from xdsl_npu.dialects.npu import NpuError

X = noise(3, 4, 5)
known_or_fed = pytest.mark.parametrize("given", [np.asarray, Fed])
reductions = pytest.mark.parametrize("reduction", ["none", "add", "mul", "max", "min"])


def tuples(*ranges):
    return np.stack(np.meshgrid(*ranges, indexing="ij"), -1)


@pytest.mark.parametrize(("reduction", "combiner"), [("none", ()), ("add", ("Add",))])
@pytest.mark.parametrize("ranges", [([1], [1, 2]), ([0, 1, 2], [-1], [0, 1]), ([0, 1],)])
def test_a_block_is_sliced_and_joined(ranges, reduction, combiner):
    indices = tuples(*ranges)
    updates = noise(*indices.shape[:-1], *X.shape[len(ranges) :])
    types = spelled("ScatterND", Fed(X), indices, Fed(updates), reduction=reduction)
    assert set(types) == {"Slice", "Concat", *combiner}


@known_or_fed
@reductions
def test_scatter_nd_with_repeated_places(reduction, given):
    indices = [[[2, 3], [0, -1], [-1, -1]], [[0, 0], [2, 3], [1, 2]]]
    updates = noise(2, 3, 5)
    updates[1, 2, 0] = np.inf
    spelled("ScatterND", Fed(X), given(indices), Fed(updates), reduction=reduction)


@known_or_fed
@reductions
@pytest.mark.parametrize(("shape", "axis", "dtype"), [((3, 7, 5), 1, np.float32), ((2, 3, 6), -1, np.int64)])
def test_scatter_elements(shape, axis, dtype, reduction, given):
    indices = np.random.default_rng(0).integers(-X.shape[axis], X.shape[axis], shape)
    updates = Fed(noise(*shape, dtype=dtype))
    spelled("ScatterElements", Fed(X.astype(dtype)), given(indices), updates, axis=axis, reduction=reduction)


@known_or_fed
@pytest.mark.parametrize("indices", [[[0], [2]], np.zeros((0, 1), np.int64)])
def test_booleans_at_strided_places_or_none(indices, given):
    spelled("ScatterND", Fed(X > 0), given(indices), Fed(noise(len(indices), 4, 5) > 0))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("length", "starts", "mode"),
    [
        (2, None, "linear"),
        (2, [1, 1], "linear"),
        (2, Fed([0, 3]), "linear"),
        (1, Fed([4, 0]), "linear"),
        (1, Fed([12, 5]), "circular"),
        (3, [4, 4], "circular"),
        (5, Fed([7]), "circular"),
    ],
)
def test_tensor_scatter(length, starts, mode, dynamic):
    batch = len(starts.array) if isinstance(starts, Fed) else 2
    cache, update = Fed(noise(batch, 3, 5, 2)), Fed(noise(batch, 3, length, 2))
    spelled("TensorScatter", cache, update, starts, mode=mode, opset=24, dynamic=dynamic)


def test_comparing_every_place_with_every_index_has_a_limit():
    with pytest.raises(NpuError, match="table of 25,000,000 elements, past the limit"):
        spelled("ScatterND", Fed(noise(5000)), Fed(np.arange(5000)[:, None]), Fed(noise(5000)))


def test_a_dynamic_size_names_the_flag():
    with pytest.raises(NpuError, match="--input-shape"):
        spelled("ScatterND", Fed(X), [[0]], Fed(noise(1, 4, 5)), dynamic=True)
