"""Reading an image at computed coordinates."""

from itertools import product

from ...core.fields import BoolProperty, Input, StringProperty
from ...core.op import NpuOp
from ...dtypes import FLOAT, Array
from ...inference import Fact, Inference
from ...support.errors import RunError
from ...support.lazy_numpy import np
from ..cast import convert
from ..common.checks import check_arrays, dtype_of_array, require_channels, shape_of_rank
from .resampling import Filter

__all__ = ["GridSampleOp"]

CUBIC_COEFFICIENT = -0.75
_FAR = 2**30
"""Coordinates are clamped to this, so that they fit an index."""


class GridSampleOp(NpuOp):
    """Interpolates `x` [batch, channels, …] at the points of `grid` [batch, …, spatial axes].

    A point's coordinates go from the last axis to the first, and -1 and 1 are the edges of the image, or
    with `align_corners` the centres of its outermost elements. `padding_mode` says what lies outside.
    """

    name = "npu.grid_sample"
    x = Input()
    grid = Input(FLOAT, shared=False)
    align_corners = BoolProperty(False)
    mode = StringProperty("linear", choices=("linear", "nearest", "cubic"))
    padding_mode = StringProperty("zeros", choices=("zeros", "border", "reflection"))
    precision = "sensitive"

    def infer(self, facts: Inference, x: Fact, grid: Fact) -> Fact:
        require_channels(x, "'x'")
        require_channels(grid, "'grid'")
        if (rank := x.rank or grid.rank) is None:
            return x.reshaped(None)
        batch, channels, *_ = shape_of_rank(facts, x, rank, "'x'")
        samples, *lengths, coordinates = shape_of_rank(facts, grid, rank, "'grid'")
        facts.equal(coordinates, rank - 2, "the last size of 'grid' and the number of spatial axes")
        return x.reshaped((facts.equal(batch, samples, "the batches of 'x' and 'grid'"), channels, *lengths))

    def _inside(self, places: Array, length: int) -> Array:
        """`places` clamped or reflected into an axis of this length."""
        if self.padding_mode != "reflection" or length == 1:
            return places.clip(0, length - 1)
        last = 2 * length - 1 - self.align_corners
        places = places % (last + 1 - self.align_corners)
        return np.minimum(places, last - places)

    def _taps(self, points: Array, length: int) -> list[tuple[Array, Array]]:
        """Along one axis, the positions that each point reads, with their weights."""
        centres = (points + 1) / 2 * (length - 1) if self.align_corners else ((points + 1) * length - 1) / 2
        centres = np.nan_to_num(centres, nan=-_FAR).clip(-_FAR, _FAR)
        if self.mode == "nearest":
            taps = [(np.rint(centres).astype(np.int64), np.ones_like(centres))]
        else:
            below, is_cubic = np.floor(centres), self.mode == "cubic"
            curve = Filter(CUBIC_COEFFICIENT if is_cubic else None)
            taps = [
                (below.astype(np.int64) + offset, curve.weights(np.abs(centres - below - offset)))
                for offset in (range(-1, 3) if is_cubic else range(2))
            ]
        if self.padding_mode == "zeros":
            taps = [(places, weights * ((places >= 0) & (places < length))) for places, weights in taps]
        return [(self._inside(places, length), weights) for places, weights in taps]

    def compute(self, x: Array, grid: Array) -> Array:
        check_arrays(self, x, grid)
        is_float = x.dtype.kind == "f"
        real = x.dtype if is_float or self.mode == "nearest" else np.float64
        total = np.zeros((*grid.shape[:-1], x.shape[1]), real)
        if total.size:
            if not x.size:
                raise RunError(f"can't sample the empty shape {list(x.shape)}")
            samples: Array = np.arange(len(x)).reshape(-1, *(1,) * (x.ndim - 2))
            axes = [self._taps(grid[..., -1 - axis], length) for axis, length in enumerate(x.shape[2:])]
            for taps in product(*axes):
                places, factors = zip(*taps)
                weights = np.prod(factors, 0).astype(real)[..., None]
                # An infinity that has no weight must not turn into NaN.
                np.add(total, x[samples, :, *places] * weights, out=total, where=weights != 0)
        total = np.moveaxis(total, -1, 1)
        return total if total.dtype == x.dtype else convert(total, dtype_of_array(x), saturate=True)
