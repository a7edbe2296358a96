"""Detection, unpooling, deformable convolution and their like, against onnxruntime."""

import numpy as np
import onnx.parser
import pytest
from support.single_op import check_against_onnxruntime, run

from xdsl_npu import api
from xdsl_npu.dialects import npu
from xdsl_npu.dialects.npu.support.errors import RunError

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def whole(high, *shape):
    """Few distinct values, so that there are ties."""
    return RANDOM.integers(0, high, shape).astype(np.float32)


@pytest.mark.parametrize("centred", [0, 1])
@pytest.mark.parametrize(
    "limits",
    [
        (),
        (3,),
        (0, 0.5),
        (-1, 0.5),
        (50, 0),
        (50, 0.25),
        (4, 1 / 3, 1),
        (50, 1, 0),
        (50, 0.5, 9),
        (2**63 - 1, 0.5),
    ],
)
def test_non_max_suppression_with_ties_and_flat_boxes(limits, centred):
    scalars = [np.array([value], np.float32 if index else np.int64) for index, value in enumerate(limits)]
    for boxes, scores in ((whole(5, 2, 40, 4) - 1, whole(4, 2, 3, 40)), (normal(1, 30, 4), normal(1, 2, 30))):
        check_against_onnxruntime(
            npu.NonMaxSuppressionOp, [boxes, scores, *scalars], center_point_box=centred
        )


@pytest.mark.parametrize("sizes", [(1, 2, 0), (1, 0, 3), (0, 2, 3)])
def test_non_max_suppression_of_nothing(sizes):
    batch, classes, count = sizes
    arrays = [normal(batch, count, 4), normal(batch, classes, count), np.int64([2])]
    check_against_onnxruntime(npu.NonMaxSuppressionOp, arrays)


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("coordinates", ["half_pixel", "output_half_pixel"])
@pytest.mark.parametrize(("ratio", "count"), [(0, 12), (1, 12), (3, 12), (0, 0)])
def test_roi_align_also_outside_the_image_and_reversed(mode, coordinates, ratio, count):
    rois = np.concatenate((normal(count, 4) * 8 + 6, whole(16, count, 4) - 2))
    if not ratio and coordinates == "half_pixel":
        # onnxruntime refuses a negative number of samples.
        rois.sort()
    check_against_onnxruntime(
        npu.RoiAlignOp,
        [normal(2, 3, 6, 7), rois, RANDOM.integers(0, 2, len(rois))],
        mode=mode,
        coordinate_transformation_mode=coordinates,
        sampling_ratio=ratio,
        output_height=2,
        output_width=4,
        spatial_scale=0.5,
    )


@pytest.mark.parametrize("count", [40, 0])
def test_max_roi_pool(count):
    rois = np.hstack((whole(2, count, 1), whole(24, count, 4) - 4))
    check_against_onnxruntime(
        npu.MaxRoiPoolOp, [normal(2, 3, 8, 9), rois], pooled_shape=[3, 2], spatial_scale=0.5
    )


@pytest.mark.parametrize("is_sorted", [0, 1])
@pytest.mark.parametrize(
    ("shape", "axis"), [((4, 5), None), ((), None), ((0,), None), ((12, 2), 0), ((2, 14, 1), -2), ((9,), 0)]
)
def test_unique(shape, axis, is_sorted, monkeypatch):
    monkeypatch.setattr(npu.UniqueOp, "result_range", (4, 4))
    options = {} if axis is None else {"axis": axis}
    for dtype in (np.float32, np.int64):
        check_against_onnxruntime(
            npu.UniqueOp, [(whole(3, *shape) - 1).astype(dtype)], sorted=is_sorted, **options
        )


@pytest.mark.parametrize(
    ("image", "block", "blocks", "options"),
    [
        ((5, 4), (2, 3), 8, {}),
        ((6, 7), (2, 2), 12, {"strides": [2, 3], "dilations": [2, 1], "pads": [1, 0, 2, 1]}),
        ((3, 4, 5), (1, 2, 2), 18, {"strides": [1, 1, 2]}),
        ((7,), (3,), 3, {"strides": [2]}),
    ],
)
def test_col2im(image, block, blocks, options):
    arrays = [normal(2, 3 * np.prod(block), blocks), np.int64(image), np.int64(block)]
    check_against_onnxruntime(npu.Col2ImOp, arrays, (1, 2), **options)


@pytest.mark.parametrize(
    ("shape", "given", "options"),
    [
        ((2, 2, 3), None, {"kernel_shape": [2], "strides": [2]}),
        ((1, 2, 3, 2), None, {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 1, 1]}),
        ((1, 2, 2, 2), (1, 2, 5, 6), {"kernel_shape": [2, 2], "strides": [2, 2]}),
        ((0, 2, 2, 2), None, {"kernel_shape": [2, 2]}),
    ],
)
def test_max_unpool_with_repeated_indices(shape, given, options):
    arrays = [normal(*shape), RANDOM.integers(0, 20, shape), *([np.int64(given)] if given else [])]
    check_against_onnxruntime(npu.MaxUnpoolOp, arrays, (2,) if given else (), **options)


@pytest.mark.parametrize(
    ("lengths", "operands", "options"),
    [
        ((4, 5), 3, {}),
        ((4, 5), 4, {"group": 2}),
        (
            (3, 3),
            5,
            {"group": 2, "offset_group": 4, "strides": [2, 2], "dilations": [2, 1], "pads": [1, 0, 1, 1]},
        ),
        ((4, 5), 5, {"offset_group": 2, "kernel_shape": [2, 3]}),
    ],
)
def test_deform_conv(lengths, operands, options):
    taps = 6 * options.get("offset_group", 1)
    x, w = normal(2, 4, 5, 7), normal(6, 4 // options.get("group", 1), 2, 3)
    for offset in (normal(2, taps * 2, *lengths) * 2, whole(5, 2, taps * 2, *lengths) - 2):
        arrays = [x, w, offset, normal(6), normal(2, taps, *lengths)]
        check_against_onnxruntime(npu.DeformConvOp, arrays[:operands], **options)


@pytest.mark.parametrize("rank", [1, 3])
def test_deform_conv_without_offsets_is_a_convolution(rank):
    x, w = normal(1, 2, *[4] * rank), normal(3, 2, *[2] * rank)
    offset = np.zeros((1, 2**rank * rank, *[3] * rank), np.float32)
    np.testing.assert_allclose(run(npu.DeformConvOp, x, w, offset), run(npu.ConvOp, x, w), atol=1e-5)


@pytest.mark.parametrize("shape", [(3, 3), (2, 3, 4, 4), (1, 1), (0, 2, 2)])
def test_det(shape):
    check_against_onnxruntime(npu.DetOp, [normal(*shape)])


@pytest.mark.parametrize(
    "numbers", [(8, 16, 8192, 0, 4000), (40, 400, 16000, 20, 7600), (80, 64, 22050, 0, 8000)]
)
def test_mel_weight_matrix(numbers):
    arrays = [*map(np.int64, numbers[:3]), *map(np.float32, numbers[3:])]
    check_against_onnxruntime(npu.MelWeightMatrixOp, arrays, (0, 1))


def test_multinomial_draws_by_the_probabilities():
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> g (float[n,3] x) => (int32[n,4000] y) '
        "{ y = Multinomial <sample_size = 4000> (x) }"
    )
    logits = np.float32([[1000, 1000 + np.log(3), -np.inf], [-np.inf, 0, 0]])
    drawn = api.run(api.from_proto(model), {"x": logits})["y"]
    assert drawn.dtype == np.int32
    shares = [np.bincount(row, minlength=3) / 4000 for row in drawn]
    np.testing.assert_allclose(shares, [[0.25, 0.75, 0], [0, 0.5, 0.5]], 0.1)


IMAGE, BOX = normal(1, 1, 2, 2), np.float32([[0, 0, 1, 1]])


@pytest.mark.parametrize(
    ("op", "arrays", "options", "message"),
    [
        (
            npu.NonMaxSuppressionOp,
            [BOX[None], BOX[None, :, :1], [1], np.float32(2)],
            {},
            r"must lie in \[0, 1\]",
        ),
        (npu.NonMaxSuppressionOp, [BOX[None], BOX[None]], {}, "'scores'"),
        (npu.RoiAlignOp, [IMAGE, BOX, [1]], {}, "in sample 1, but the batch has 1"),
        (npu.RoiAlignOp, [IMAGE, BOX + np.inf, [0]], {}, "must be finite"),
        (npu.MaxRoiPoolOp, [IMAGE, np.float32([[-1, 0, 0, 1, 1]])], {"pooled_shape": [1, 1]}, "in sample -1"),
        (npu.MaxUnpoolOp, [IMAGE, np.full((1, 1, 2, 2), 9)], {"kernel_shape": [2, 2]}, "index 9 is outside"),
        (npu.Col2ImOp, [normal(1, 4, 3), [3, 3], [2, 2]], {}, "blocks in 'input'"),
        (npu.DetOp, [normal(2, 3)], {}, "rows and the columns"),
        (npu.MelWeightMatrixOp, [4, 16, 100, np.float32(0), np.float32(90)], {}, "within the spectrum"),
    ],
)
def test_a_kernel_refuses_what_makes_no_sense(op, arrays, options, message):
    with pytest.raises(RunError, match=message):
        run(op, *arrays, **options)
