"""GridSample and Resize by Gather."""

import numpy as np
import pytest
from support.one_node import Fed, noise, one_node, spelled
from support.oracle import optimised, run

from xdsl_npu.dialects.npu import NpuError

X = noise(2, 3, 4, 5)
GRID = noise(2, 3, 6, 2) / 2
GRID[0, 0] = [[-1, -1], [1, 1], [0, 0], [-1.25, 0.5], [9, -9], [0.2, -0.5]]


def grid_sample(x, grid, **options):
    return spelled("GridSample", Fed(x), Fed(grid), opset=20, floor=1e-4, **options)


@pytest.mark.parametrize("align_corners", [0, 1])
@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
def test_grid_sample(mode, padding_mode, align_corners):
    grid_sample(X, GRID, mode=mode, padding_mode=padding_mode, align_corners=align_corners)


@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
def test_grid_sample_of_a_volume_at_dynamic_sizes(padding_mode):
    grid_sample(noise(2, 2, 3, 1, 4), noise(2, 2, 1, 3, 3) / 3, padding_mode=padding_mode, dynamic=True)


def test_a_point_far_outside_reads_zero_even_beside_an_infinity():
    grid = np.float32([[[[np.inf, 0], [-1e30, 0], [np.nan, 0], [3, 3]]]])
    model, feed = one_node("GridSample", Fed(np.full((1, 1, 2, 2), np.inf, np.float32)), Fed(grid), opset=20)
    np.testing.assert_array_equal(run(optimised(model, 0, without=("GridSample",)), feed)[0], 0)


@pytest.mark.parametrize(
    ("coordinates", "rounding"),
    [("asymmetric", "floor"), ("half_pixel", "round_prefer_floor"), ("align_corners", "round_prefer_ceil")],
)
@pytest.mark.parametrize("size", [(np.float32([1, 1, 2, 0.7]),), (None, [2, 3, 7, 1])])
def test_nearest_resize(size, coordinates, rounding):
    options = {"coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
    assert spelled("Resize", Fed(X), None, *size, **options) == ["Gather", "Gather"]


@pytest.mark.parametrize(
    "options",
    [{"mode": "linear"}, {"mode": "cubic", "exclude_outside": 1}, {"mode": "linear", "antialias": 1}],
)
def test_smooth_resize(options):
    spelled("Resize", Fed(X), None, None, [2, 3, 7, 3], floor=1e-5, **options)


def test_a_resized_axis_needs_a_static_size():
    with pytest.raises(NpuError, match=r"axis 2 .*--input-shape"):
        spelled("Resize", Fed(X), None, np.float32([1, 1, 2, 2]), dynamic=True)
