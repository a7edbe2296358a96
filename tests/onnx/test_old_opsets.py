"""Each opset keeps its own meaning: when run, when exported, and when raised to a later opset."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.layers import Node, assert_close, in_onnxruntime, normal
from support.oracle import optimised, parse, run

from xdsl_npu.dialects.npu import NpuError
from xdsl_npu.dialects.npu.core.graphs import OPSET
from xdsl_npu.dialects.npu.dtypes import ANY
from xdsl_npu.interop.onnx import backend
from xdsl_npu.interop.onnx.catalog import standard_ops
from xdsl_npu.interop.onnx.exporter import to_proto
from xdsl_npu.interop.onnx.importer import from_proto
from xdsl_npu.interop.onnx.opsets import DIFFERENCES
from xdsl_npu.interop.onnx.schemas import OLDEST_OPSET, history, newest_opset

NEWEST_IN_ONNXRUNTIME = 23
RANDOM = np.random.default_rng(0)
X, IMAGE, MATRIX = normal(RANDOM, 2, 3, 4), normal(RANDOM, 2, 4, 6, 7), normal(RANDOM, 4, 4)
CHANNELS = np.abs(normal(RANDOM, 4, 4))
EXTREMES = np.float32([-np.inf, -2, 0.5, 2, np.inf])
NOTHING = np.float32([])
REDUCTIONS = [name for name in standard_ops() if name.startswith("Reduce")]


def ints(*values):
    return np.array(values, np.int64)


def recurrent(gates):
    return X, normal(RANDOM, 1, 2 * gates, 4), normal(RANDOM, 1, 2 * gates, 2)


def form(op_type, first, last, *operands, **options):
    """A node that is valid from opset `first` to `last`. Its operands after the first are constants."""
    return op_type, first, last or NEWEST_IN_ONNXRUNTIME, operands, options


FORMS = [
    *(
        form(name, 7, None, x, **axis)
        for name in ("Softmax", "LogSoftmax", "Hardmax")
        for x, axis in ((X, {}), (X, {"axis": 0}), (X, {"axis": 2}), (IMAGE, {"axis": -2}), (MATRIX, {}))
    ),
    *(form(name, 7, 12 if name == "ReduceSum" else 17, np.abs(X), axes=[0, 2]) for name in REDUCTIONS),
    *(form(name, 11, 12, np.abs(X), axes=[-1], keepdims=0) for name in ("ReduceSum", "ReduceMax")),
    *(form(name, 7, None, X) for name in ("ReduceSum", "ReduceMean", "ArgMax", "Flatten", "Shape")),
    form("ArgMin", 12, None, np.sign(X), axis=-1, select_last_index=1),
    form("AveragePool", 7, None, IMAGE, kernel_shape=[3, 2], pads=[1, 1, 0, 1], count_include_pad=1),
    form("AveragePool", 10, None, IMAGE, kernel_shape=[3, 2], strides=[2, 2], ceil_mode=1),
    form("AveragePool", 7, None, IMAGE, kernel_shape=[3, 2], strides=[2, 2], auto_pad="SAME_LOWER"),
    form("MaxPool", 7, None, IMAGE, kernel_shape=[2, 2], strides=[2, 1]),
    form("MaxPool", 8, None, IMAGE, kernel_shape=[2, 2], storage_order=1, results=2),
    form("MaxPool", 10, None, IMAGE, kernel_shape=[2, 2], strides=[2, 2], dilations=[2, 1], ceil_mode=1),
    form("LpPool", 7, None, IMAGE, kernel_shape=[2, 3], p=3),
    form("BatchNormalization", 7, None, IMAGE, *CHANNELS, epsilon=0.1),
    form("BatchNormalization", 7, 8, IMAGE, *CHANNELS, spatial=1),
    form("BatchNormalization", 14, None, IMAGE, *CHANNELS, training_mode=1, results=3),
    form("GroupNormalization", 21, None, IMAGE, *CHANNELS[:2], num_groups=2),
    form("InstanceNormalization", 7, None, IMAGE, *CHANNELS[:2]),
    form("LRN", 7, None, IMAGE, size=3),
    form("Conv", 7, None, IMAGE, normal(RANDOM, 2, 2, 3, 2), group=2, strides=[2, 2], auto_pad="SAME_UPPER"),
    form("ConvTranspose", 7, None, IMAGE, normal(RANDOM, 4, 1, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER"),
    form("ConvTranspose", 7, None, IMAGE, normal(RANDOM, 4, 1, 3, 3), strides=[2, 2], output_shape=[12, 14]),
    form("Clip", 7, 10, EXTREMES),
    form("Clip", 7, 10, EXTREMES, min=-1.0),
    form("Clip", 7, 10, EXTREMES, min=-1.0, max=1.0),
    form("Clip", 11, None, X, None, np.float32(1)),
    form("Concat", 7, None, X, X, axis=-1),
    form("Compress", 9, None, X, np.array([True, False, True]), axis=1),
    form("DFT", 17, None, IMAGE[..., :2]),
    form("DFT", 17, 19, IMAGE[..., :1], np.int64(8), axis=2, onesided=1),
    form("DepthToSpace", 7, None, IMAGE, blocksize=2),
    form("Dropout", 7, 11, X, ratio=0.3),
    form("Dropout", 12, None, X, np.float32(0.3), results=2),
    form("Gather", 7, None, X, ints(-1, 0), axis=1),
    form("Gemm", 7, None, MATRIX, MATRIX, CHANNELS[0], transB=1, beta=2.0),
    form("Gemm", 11, None, MATRIX, MATRIX),
    form("GridSample", 16, None, IMAGE, normal(RANDOM, 2, 3, 3, 2)),
    form("GridSample", 16, 19, IMAGE, normal(RANDOM, 2, 3, 3, 2), mode="bicubic"),
    form("GRU", 7, None, *recurrent(3), hidden_size=2, results=2),
    form("LSTM", 7, None, *recurrent(4), hidden_size=2, results=3),
    form("RNN", 7, None, *recurrent(1), hidden_size=2, results=2),
    form("Max", 8, None, X, CHANNELS[0]),
    form("Mod", 10, None, X, CHANNELS[0], fmod=1),
    form("OneHot", 9, None, ints(-1, 0, 2, 3), np.int64(3), np.float32([5, 7])),
    form("Pow", 7, None, X, np.float32(3)),
    form("PRelu", 7, None, X, CHANNELS[0]),
    form("Pad", 7, 10, X, pads=[0, 1, 2, 0, 0, -1], value=1.5),
    form("Pad", 7, 10, X, pads=[0, 1, 2, 0, 0, 1], mode="reflect"),
    form("Pad", 11, None, X, ints(0, 1, 2, 0, 0, 1)),
    form("QuantizeLinear", 10, None, X, np.float32(0.02), np.int8(3)),
    form("DequantizeLinear", 10, None, np.uint8([0, 7, 255]), np.float32(0.5), np.uint8(3)),
    form("Reshape", 7, None, X, ints(0, -1)),
    *(
        form("Resize", 10, 10, IMAGE, np.float32(scales), mode=mode)
        for mode in ("nearest", "linear")
        for scales in ([1, 1, 1.5, 2.3], [1, 1, 0.6, 0.7])
    ),
    form("Resize", 11, None, IMAGE, NOTHING, np.float32([1, 1, 0.6, 2.3])),
    form("Resize", 11, None, IMAGE, NOTHING, NOTHING, ints(2, 4, 9, 3), mode="linear"),
    *(form("Upsample", 7, 8, IMAGE, scales=[1.0, 1.0, 1.5, 2.0], mode=m) for m in ("nearest", "linear")),
    *(form("Upsample", 9, 9, IMAGE, np.float32([1, 1, 1.5, 2]), mode=m) for m in ("nearest", "linear")),
    form("Scatter", 9, 10, MATRIX, ints(3, 0)[None], np.float32([[8, 9]]), axis=1),
    form("ScatterElements", 11, None, MATRIX, ints(-1, 0)[None], np.float32([[8, 9]])),
    form("Slice", 7, 9, X, starts=[1, -3], ends=[99, -1], axes=[0, 2]),
    form("Slice", 7, 9, X, starts=[1], ends=[2]),
    form("Slice", 10, None, X, ints(-1), ints(-99), ints(2), ints(-2)),
    form("Split", 7, 12, X, axis=2, split=[1, 3], results=2),
    form("Split", 7, 17, X, axis=2, results=2),
    form("Split", 18, None, X, axis=1, num_outputs=2, results=2),
    form("Squeeze", 7, 12, X[:1, :1], axes=[1]),
    form("Squeeze", 7, None, X[:1, :1]),
    form("TopK", 7, 9, X, k=2, axis=1, results=2),
    form("TopK", 10, None, X, ints(2), results=2),
    form("Unsqueeze", 7, 12, X, axes=[0, 4]),
    form("Unsqueeze", 11, 12, X, axes=[-1, 1]),
]


def changes(op_type, first, last):
    """`first`, and each later opset in which the op, or the one that replaces it, changed."""
    names = op_type, {"Upsample": "Resize", "Scatter": "ScatterElements"}.get(op_type, op_type)
    return sorted({first, *(s.since for name in names for s in history(name) if first < s.since <= last)})


def model_of(op_type, opset, *operands, **options):
    node = Node(op_type, *operands, constants=range(1, len(operands)), opset=opset, **options)
    return node.model(lambda name, array: array.shape), node.inputs


def exported(module, opset, asked=None):
    model = to_proto(module, opset=asked)
    onnx.checker.check_model(model, full_check=True)
    assert model.opset_import[0].version == opset
    return model


@pytest.mark.parametrize("op_type", sorted({op_type for op_type, *_ in FORMS}))
def test_each_definition_keeps_its_meaning(op_type):
    for _, first, last, operands, options in (form for form in FORMS if form[0] == op_type):
        for opset in changes(op_type, first, last):
            model, inputs = model_of(op_type, opset, *operands, **options)
            expected, module = in_onnxruntime(model, inputs), from_proto(model)
            text = f"{op_type} {options} at opset {opset}"
            assert_close(backend.run_model(model, inputs), expected, text=text)
            assert_close(in_onnxruntime(exported(module, opset), inputs), expected, text=text)
            for later in changes(op_type, opset, newest_opset())[1:]:
                run = in_onnxruntime if later <= NEWEST_IN_ONNXRUNTIME else backend.run_model
                assert_close(run(exported(module, later, later), inputs), expected, text=f"{text} to {later}")


def test_every_row_of_the_table_is_tried():
    tried_alone = {"GroupNormalization", "HammingWindow", "RMSNormalization", "RoiAlign", "Scan"}
    assert DIFFERENCES.keys() - tried_alone <= {op_type for op_type, *_ in FORMS}


def test_group_normalization_had_a_scale_for_each_group():
    scale, bias = CHANNELS[:2, :2]
    model, inputs = model_of("GroupNormalization", 18, IMAGE, scale, bias, num_groups=2)
    groups = IMAGE.reshape(2, 2, -1)
    standard = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    expected = [(standard * scale[:, None] + bias[:, None]).reshape(IMAGE.shape)]
    assert_close(backend.run_model(model, inputs), expected)
    assert_close(in_onnxruntime(exported(from_proto(model), 21, 21), inputs), expected)
    assert_close(in_onnxruntime(to_proto(from_proto(model)), inputs), expected)


def test_roi_align_keeps_its_old_coordinates_at_a_later_opset():
    model, inputs = model_of("RoiAlign", 10, IMAGE, np.float32([[0, 0, 3, 3]]), ints(0), output_width=2)
    expected = in_onnxruntime(model, inputs)
    assert_close(backend.run_model(model, inputs), expected)
    assert to_proto(from_proto(model)).graph.node == model.graph.node
    assert_close(in_onnxruntime(exported(from_proto(model), 16, 16), inputs), expected)


def test_rms_normalization_may_scale_in_another_type():
    model, inputs = model_of("RMSNormalization", 23, X.astype(np.float16), CHANNELS[0])
    x = inputs["in0"].astype(np.float32)
    expected = [x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * CHANNELS[0]]
    assert_close(backend.run_model(model, inputs), expected, 1e-3)


@pytest.mark.parametrize(
    "op_type, opset, later, operands, options",
    [
        ("HammingWindow", 17, 29, (np.int64(5),), {}),
        ("BatchNormalization", 7, 9, (X, *np.abs(normal(RANDOM, 4, 3, 4))), {"spatial": 0}),
        ("Dropout", 7, 10, (X,), {"results": 2}),
        ("Resize", 10, 11, (IMAGE, np.float32([1, 1, 0.6, 2.3])), {}),
    ],
)
def test_a_carried_node_stays_at_its_meaning(op_type, opset, later, operands, options):
    model, _ = model_of(op_type, opset, *operands, **options)
    module = from_proto(model)
    assert to_proto(module).graph.node == model.graph.node
    with pytest.raises(NpuError, match=f"{op_type} changed between opsets {opset} and {later}"):
        to_proto(module, opset=later)


def test_a_carried_node_moves_past_mere_additions():
    model, inputs = model_of("Attention", 23, IMAGE, IMAGE, IMAGE, is_causal=1)
    raised = exported(from_proto(model), newest_opset(), newest_opset())
    assert_close(backend.run_model(raised, inputs), in_onnxruntime(model, inputs))


def without_opset(op_type, *operands, **options):
    """A module as text or a pass may give it: in the newest terms, but to be exported at any opset."""
    model, inputs = model_of(op_type, newest_opset(), *operands, **options)
    module = from_proto(model)
    del module.attributes[OPSET]
    return module, inputs, backend.run_model(model, inputs)


@pytest.mark.parametrize(
    "op_type, operands, options",
    [
        ("Flatten", (X,), {"axis": -1}),
        ("Unsqueeze", (X, ints(-1, -4)), {}),
        ("Squeeze", (X[..., :1], ints(-1)), {}),
        ("ReduceMax", (X, ints(-2)), {}),
        ("Slice", (X, ints(1), ints(3), ints(-1)), {}),
    ],
)
def test_negative_axes_are_spelled_out_for_old_opsets(op_type, operands, options):
    module, inputs, expected = without_opset(op_type, *operands, **options)
    model = exported(module, OLDEST_OPSET, OLDEST_OPSET)
    assert all(min([a.i, *a.ints]) >= 0 for node in model.graph.node for a in node.attribute)
    assert_close(in_onnxruntime(model, inputs), expected)


@pytest.mark.parametrize(
    "op_type, operands, options, since",
    [
        ("Gemm", (X, MATRIX), {}, 29),
        ("GridSample", (X, normal(RANDOM, 2, 5, 1)), {}, 20),
        ("Mod", (X, X), {}, 28),
        ("ScatterND", (MATRIX, ints(0)[None], MATRIX[:1]), {"reduction": "mean"}, 29),
    ],
)
def test_a_later_form_names_its_opset(op_type, operands, options, since):
    module, _, _ = without_opset(op_type, *operands, **options)
    with pytest.raises(NpuError, match=f"came in opset {since}"):
        to_proto(module, opset=since - 1)
    exported(module, since)


@pytest.mark.parametrize("opset", [9, 14, 15])
@pytest.mark.parametrize(
    "op_type, others",
    [
        ("BatchNormalization", (*CHANNELS[:3], CHANNELS[3] * 1e6)),
        ("BatchNormalization", (CHANNELS[0].astype(np.float16), *CHANNELS[1:])),
        ("Pow", (np.float32(2),)),
    ],
)
def test_mixed_element_types_are_exported_without_narrowing(op_type, others, opset):
    module, inputs, expected = without_opset(op_type, IMAGE.astype(np.float16), *others)
    model = exported(module, opset, opset)
    assert_close(backend.run_model(model, inputs), expected, 0)
    assert_close(in_onnxruntime(model, inputs), expected, 1e-3)


def test_no_window_starts_in_the_padding_although_onnx_counted_one_before_opset_22():
    options = {"kernel_shape": [2, 2], "strides": [3, 3], "pads": [0, 0, 1, 1], "ceil_mode": 1}
    model, inputs = model_of("MaxPool", 12, IMAGE, **options)
    expected = in_onnxruntime(model, inputs)
    assert_close(backend.run_model(model, inputs), expected)
    assert_close(in_onnxruntime(to_proto(from_proto(model)), inputs), expected)


def test_ops_take_every_element_type_that_onnx_allows():
    """A narrower op would make import refuse a valid model."""
    for op_type, op in standard_ops().items():
        for schema in history(op_type)[-1:]:
            for field, mask in zip(op.input_fields, schema.inputs):
                allowed = {dtype for dtype in ANY if mask >> dtype.code & 1}
                assert field.dtypes is None or allowed <= field.dtypes, f"{op.name} '{field.name}'"


def test_the_commands_keep_an_old_meaning(tmp_path):
    model, inputs = model_of("Softmax", 11, X)
    onnx.save(model, tmp_path / "old.onnx")
    np.savez(tmp_path / "in.npz", **inputs)
    for name, *arguments in (
        ("npu-opt", "old.onnx", "--opset", "13", "-o", "new.onnx"),
        ("npu-run", "old.onnx", "--inputs", "in.npz", "--outputs", "out.npz"),
    ):
        subprocess.run([Path(sys.executable).with_name(name), *arguments], cwd=tmp_path, check=True)
    expected, raised = in_onnxruntime(model, inputs), onnx.load(tmp_path / "new.onnx")
    assert raised.opset_import[0].version == 13
    assert_close(in_onnxruntime(raised, inputs), expected)
    assert_close(np.load(tmp_path / "out.npz").values(), expected)


@pytest.mark.parametrize("opset", [10, 11, 12])
def test_a_dropout_s_mask_keeps_what_onnxruntime_makes_of_it(opset):
    model = parse("g (float[2] x) => (float[2] y, bool[2] n) { y, m = Dropout (x)  n = Not (m) }", opset)
    feed = {"x": np.float32([1, 2])}
    np.testing.assert_array_equal(run(optimised(model, 3), feed)[1], run(model, feed)[1])
