"""What object detectors do with boxes: choosing among them, and pooling what lies in them."""

import math
from abc import ABC
from collections.abc import Iterator

from ...core import intervals
from ...core.fields import (
    BoolProperty,
    FloatProperty,
    Input,
    IntProperty,
    IntsProperty,
    OptionalInput,
    StringProperty,
)
from ...core.numerics import Numerics
from ...core.op import NpuOp
from ...dtypes import F32, FLOAT, I64, Array
from ...inference import Fact, Inference
from ...support.errors import OpError, RunError
from ...support.lazy_numpy import np
from ..common.checks import check_arrays, require_one_element, require_positive, require_shape, shape_of_rank
from ..common.portable import has_nan

__all__ = ["MaxRoiPoolOp", "NonMaxSuppressionOp", "RoiAlignOp"]

_ONLY_F32, _ONLY_I64 = frozenset({F32}), frozenset({I64})


class NonMaxSuppressionOp(NpuOp):
    """A row of batch, class and box for each of `boxes` [batch, n, 4] that no better box of its class covers.

    `scores` [batch, classes, n] ranks the boxes, the earlier of two equal ones first. A box is dropped if its
    score is not above `score_threshold`, or if its intersection over union with a kept box is above
    `iou_threshold`. A box is two opposite corners, or with `center_point_box` its centre and its size.
    Without `max_output_boxes_per_class` no box is kept.
    """

    name = "npu.non_max_suppression"
    boxes = Input(_ONLY_F32)
    scores = Input(_ONLY_F32)
    max_output_boxes_per_class = OptionalInput(_ONLY_I64, shared=False)
    iou_threshold = OptionalInput(_ONLY_F32)
    score_threshold = OptionalInput(_ONLY_F32)
    center_point_box = BoolProperty(False)
    precision = "sensitive"
    numerics = Numerics(is_discrete=True)

    def infer(
        self,
        facts: Inference,
        boxes: Fact,
        scores: Fact,
        most: Fact | None,
        overlap: Fact | None,
        least: Fact | None,
    ) -> Fact:
        batch, count, corners = shape_of_rank(facts, boxes, 3, "'boxes'")
        facts.equal(corners, 4, "the last size of 'boxes' and the 4 numbers of a box")
        classes = shape_of_rank(facts, scores, 3, "'scores'")[1]
        require_shape(facts, scores, (batch, classes, count), "'scores'")
        for field, operand in zip(self.input_fields[2:], (most, overlap, least)):
            require_one_element(facts, operand, f"'{field.name}'")
        return Fact(I64, (facts.fresh("it counts the boxes that are kept"), 3))

    def runtimes_agree(self, boxes: Array, scores: Array, *limits: Array | None) -> bool:
        return not has_nan(boxes) and not has_nan(scores)

    def compute(
        self, boxes: Array, scores: Array, most: Array | None, overlap: Array | None, least: Array | None
    ) -> Array:
        check_arrays(self, boxes, scores, most, overlap, least)
        limit = 0 if most is None else int(most.item())
        threshold = 0.0 if overlap is None else float(overlap.item())
        if not 0 <= threshold <= 1:
            raise RunError(f"'iou_threshold' must lie in [0, 1], but is {threshold:g}")
        first, second = boxes[..., :2], boxes[..., 2:]
        if self.center_point_box:
            lows, highs = first - second / 2, first + second / 2
        else:
            lows, highs = np.minimum(first, second), np.maximum(first, second)
        passes = np.ones(scores.shape, bool) if least is None else scores > least.item()
        rows: list[tuple[int, int, int]] = []
        for sample, label in np.argwhere(passes.any(-1)):
            candidates = np.flatnonzero(passes[sample, label])
            ranked = candidates[np.argsort(-scores[sample, label, candidates], kind="stable")]
            kept = _survivors(lows[sample, ranked], highs[sample, ranked], threshold)
            rows += [(sample, label, ranked[place]) for _, place in zip(range(limit), kept)]
        return np.array(rows, np.int64).reshape(-1, 3)


def _survivors(lows: Array, highs: Array, threshold: float) -> Iterator[int]:
    """The position of each box that no earlier survivor overlaps by more than `threshold`."""
    areas: Array = (highs - lows).prod(-1)
    left: Array = np.arange(len(lows))
    while len(left):
        best, left = left[0], left[1:]
        yield int(best)
        sides = np.minimum(highs[best], highs[left]) - np.maximum(lows[best], lows[left])
        common = sides.prod(-1)
        union = areas[best] + areas[left] - common
        overlaps = (sides > 0).all(-1) & (union > 0) & (common / union > threshold)
        left = left[~overlaps]


class _RoiOp(NpuOp, ABC):
    x = Input(FLOAT)
    rois = Input(FLOAT, shared=False)
    spatial_scale = FloatProperty(1.0)
    precision = "sensitive"
    numerics = Numerics(range_rule=intervals.at_most, has_exact_parameters=True, floats_agree=True)

    def _pooled(self, facts: Inference, x: Fact, rois: Fact, columns: int, *lengths: int) -> Fact:
        """The result, for `rois` of so many `columns`."""
        if rois.dtype is not x.dtype:
            raise OpError(f"'rois' must have the element type of 'x', {x.dtype}, not {rois.dtype}")
        channels = shape_of_rank(facts, x, 4, "'x'")[1]
        count, given = shape_of_rank(facts, rois, 2, "'rois'")
        facts.equal(given, columns, f"the last size of 'rois' and the {columns} numbers of a region")
        return x.reshaped((count, channels, *lengths))

    def _require_usable(self, x: Array, rois: Array, samples: Array) -> None:
        """Raise RunError unless each region is finite, and lies in one of the `samples` of `x`."""
        if not np.isfinite(rois).all():
            raise RunError("'rois' must be finite")
        if len(outside := samples[(samples < 0) | (samples >= len(x))]):
            raise RunError(f"a region is in sample {outside[0]}, but the batch has {len(x)}")


class RoiAlignOp(_RoiOp):
    """Resamples each of `rois` [n, 4], given as x1, y1, x2, y2, from the image that `batch_indices` names.

    Each element of a result is the mean of `sampling_ratio` squared bilinear samples; 0 takes about one for
    each pixel. As in ONNX, the mode "max" gives the largest weighted neighbour of any sample.
    """

    name = "npu.roi_align"
    batch_indices = Input(_ONLY_I64, shared=False)
    coordinate_transformation_mode = StringProperty("half_pixel", choices=("half_pixel", "output_half_pixel"))
    mode = StringProperty("avg", choices=("avg", "max"))
    output_height = IntProperty(1)
    output_width = IntProperty(1)
    sampling_ratio = IntProperty(0)

    def infer(self, facts: Inference, x: Fact, rois: Fact, samples: Fact) -> Fact:
        require_positive(self.output_height, "'output_height'")
        require_positive(self.output_width, "'output_width'")
        if self.sampling_ratio < 0:
            raise OpError(f"'sampling_ratio' must be 0 or more, not {self.sampling_ratio}")
        result = self._pooled(facts, x, rois, 4, self.output_height, self.output_width)
        require_shape(facts, samples, (result.shape or ())[:1], "'batch_indices'")
        return result

    def runtimes_agree(self, x: Array, rois: Array, samples: Array) -> bool:
        """Runtimes differ in what "max" means, and in what a reversed region gives."""
        return self.mode == "avg" and bool((rois[:, :2] <= rois[:, 2:]).all())

    def _taps(self, start: Array, end: Array, bins: int, length: int) -> tuple[Array, Array]:
        """Along one axis, the positions that a region reads and their weights, as [bins, 2 * samples]."""
        is_centred = self.coordinate_transformation_mode == "half_pixel"
        if is_centred:
            start, end = start - 0.5, end - 0.5
        step: Array = (end - start if is_centred else np.maximum(end - start, 1)) / bins
        count = self.sampling_ratio or max(math.ceil(step), 0)
        within = (np.arange(count, dtype=step.dtype) + 0.5) * step / count
        points = start + np.arange(bins, dtype=step.dtype)[:, None] * step + within
        is_inside = (points >= -1) & (points <= length)
        points = points.clip(0, length - 1)
        below = np.floor(points)
        places = np.hstack((below, np.minimum(below + 1, length - 1))).astype(np.int64)
        return places, np.hstack(((1 - (points - below)) * is_inside, (points - below) * is_inside))

    def compute(self, x: Array, rois: Array, samples: Array) -> Array:
        check_arrays(self, x, rois, samples)
        self._require_usable(x, rois, samples)
        result = np.zeros((len(rois), x.shape[1], self.output_height, self.output_width), x.dtype)
        if result.size and not x.size:
            raise RunError(f"can't sample the empty shape {list(x.shape)}")
        for pooled, sample, (left, top, right, bottom) in zip(result, samples, rois * self.spatial_scale):
            rows, row_weights = self._taps(top, bottom, self.output_height, x.shape[2])
            columns, column_weights = self._taps(left, right, self.output_width, x.shape[3])
            if rows.size and columns.size:
                weights = row_weights[:, None, :, None] * column_weights[:, None]
                terms = x[sample][:, rows[:, None, :, None], columns[:, None]] * weights
                # Four terms make one sample.
                pooled[...] = terms.max((3, 4)) if self.mode == "max" else terms.mean((3, 4)) * 4
        return result


class MaxRoiPoolOp(_RoiOp):
    """The largest element in each of `pooled_shape` bins of each of `rois` [n, 5]: sample, x1, y1, x2, y2.

    The corners are rounded to whole pixels, which the region includes. A bin outside the image gives 0.
    """

    name = "npu.max_roi_pool"
    pooled_shape = IntsProperty()

    def infer(self, facts: Inference, x: Fact, rois: Fact) -> Fact:
        if len(self.pooled_shape) != 2 or min(self.pooled_shape) < 1:
            raise OpError(f"'pooled_shape' must be two sizes of at least 1, not {list(self.pooled_shape)}")
        return self._pooled(facts, x, rois, 5, *self.pooled_shape)

    def runtimes_agree(self, x: Array, rois: Array) -> bool:
        return not has_nan(x)

    @staticmethod
    def _bins(first: Array, last: Array, count: int, length: int) -> Iterator[slice]:
        step = np.float32(max(last - first + 1, 1)) / np.float32(count)
        edges: Array = np.arange(count + 1, dtype=np.float32) * step
        starts, ends = ((side + first).clip(0, length) for side in (np.floor(edges[:-1]), np.ceil(edges[1:])))
        return (slice(int(start), int(end)) for start, end in zip(starts, ends))

    def compute(self, x: Array, rois: Array) -> Array:
        check_arrays(self, x, rois)
        samples = rois[:, 0].astype(np.int64)
        self._require_usable(x, rois, samples)
        scaled = (rois[:, 1:] * self.spatial_scale).astype(np.float64)
        corners = np.trunc(scaled + np.copysign(0.5, scaled))
        height, width = self.pooled_shape
        result = np.zeros((len(rois), x.shape[1], height, width), x.dtype)
        for pooled, sample, (left, top, right, bottom) in zip(result, samples, corners):
            for row, rows in enumerate(self._bins(top, bottom, height, x.shape[2])):
                for column, columns in enumerate(self._bins(left, right, width, x.shape[3])):
                    if (part := x[sample, :, rows, columns]).size:
                        pooled[:, row, column] = part.max((1, 2))
        return result
