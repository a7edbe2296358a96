"""Without samples, fp16 follows what the weights do to ordinary data. True fp16 arithmetic is the judge."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from support.float_graphs import after, outputs
from support.oracle import parse, run
from xdsl.context import Context

from xdsl_npu.analysis import weights
from xdsl_npu.analysis.estimates import Estimates
from xdsl_npu.analysis.ranges import FORMATS
from xdsl_npu.dialects.npu.core.graphs import entry_function
from xdsl_npu.dialects.npu.tensors import data
from xdsl_npu.interop.onnx.exporter import to_proto
from xdsl_npu.interop.onnx.importer import from_proto
from xdsl_npu.passes.precision.mixed import MixedPrecisionPass

N = 16
SIGNS = np.resize([1.0, -1], N)
MATRICES = {
    "coherent": np.full((N, N), 1 / N),
    "negative": np.full((N, N), -1 / N),
    "alternating": np.outer(SIGNS, SIGNS) / N,
    "one channel": np.diag([1.0, *[1e-3] * (N - 1)]),
    "rotation": np.linalg.qr(np.random.default_rng(0).normal(size=(N, N)))[0],
}
"""Each multiplies some data by 1, and none by more."""
LAYERS = {
    "MatMul({}, w)": ((N, N), lambda w: w),
    "MatMul(w, {})": ((N, N), lambda w: w),
    "MatMul ({}, w)": ((2, N, N), lambda w: np.stack([w, w])),
    "Gemm <transB = 1> ({}, w)": ((N, N), lambda w: w),
    "Gemm <alpha = 64.0> ({}, w)": ((N, N), lambda w: w / 64),
    'Einsum <equation = "bi,oi->bo"> ({}, w)': ((N, N), lambda w: w),
    "Conv <pads = [1, 1]> ({}, w)": ((1, N, 8), lambda w: np.stack([w / 3] * 3, -1)),
    "Conv <group = 2> ({}, w)": ((1, 2 * N, 8), lambda w: np.concatenate([w, w])[..., None]),
    "ConvTranspose <strides = [2]> ({}, w)": ((1, N, 2), lambda w: np.stack([w, w], -1)),
    "ConvTranspose <group = 2> ({}, w)": ((1, 2 * N, 8), lambda w: np.concatenate([w, w])[..., None]),
}


def model_of(body, shape, **constants):
    model = parse(f"g (float[{','.join(map(str, shape))}] x) => () {{ {body} }}", 18)
    for name, value in constants.items():
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    model.graph.output.append(helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None))
    return onnx.shape_inference.infer_shapes(model)


def chain(layer, depth, between="Identity({})"):
    steps = [step for _ in range(depth) for step in (layer, between)]
    names = ["x", *(f"v{i}" for i in range(1, len(steps))), "y"]
    return " ".join(f"{new} = {step.format(old)}" for step, old, new in zip(steps, names, names[1:]))


def matrix_types(model):
    """The type of each matrix op, after checking the converted model in true fp16 against onnxruntime."""
    module, conversion = from_proto(model), MixedPrecisionPass()
    shape = [dim.dim_value for dim in model.graph.input[0].type.tensor_type.shape.dim]
    narrow = after(conversion, module)
    for x in (np.ones(shape), np.random.default_rng(1).uniform(-1, 1, shape)):
        feed = {"x": x.astype(np.float32)}
        (want,), (got,) = run(model, feed), outputs(narrow, feed)
        assert np.isfinite(got).all()
        if x.min() < 0:
            assert np.abs(got - want).max() <= 0.03 * np.abs(want).max()
    matrix_ops = {op.name for op in module.walk() if getattr(op, "precision", "") == "matrix"}
    return [decision.dtype for decision in conversion.decisions(module) if decision.op in matrix_ops]


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("matrix", MATRICES)
def test_layers_go_narrow_until_their_gain_leaves_the_range(layer, matrix):
    shape, arrange = LAYERS[layer]
    for gain in (40, 1 / 40):
        types = matrix_types(model_of(chain(layer, 5), shape, w=arrange(MATRICES[matrix] * gain)))
        assert types[-1] == "f32"
        assert gain < 1 or types[0] == "f16"
    assert set(matrix_types(model_of(chain(layer, 5), shape, w=arrange(MATRICES[matrix])))) == {"f16"}


@pytest.mark.parametrize(
    "between",
    [
        "Relu({})",
        "LeakyRelu({})",
        "Transpose({})",
        "Softplus({})",
        "Add({0}, {0})",
        "Clip({}, zero)",
        "Concat <axis = 0> ({0}, {0})",
        "BatchNormalization({}, ones, zeros, zeros, ones)",
        "CumSum({}, axis)",
        "HardSwish({})",
    ],
)
def test_the_gain_is_followed_through_other_ops(between):
    constants = {"zero": 0.0, "ones": np.ones(N), "zeros": np.zeros(N), "axis": 1}
    model = model_of(chain("MatMul({}, w)", 4, between), (N, N), w=MATRICES["coherent"] * 40, **constants)
    assert matrix_types(model)[-1] == "f32"


def test_a_normalisation_resets_the_gain_to_its_scale():
    body, w = chain("MatMul({}, w)", 8, "LayerNormalization({}, g)"), MATRICES["rotation"] * 100
    assert set(matrix_types(model_of(body, (4, N), w=w, g=np.ones(N)))) == {"f16"}
    assert matrix_types(model_of(body, (4, N), w=w, g=np.full(N, 1000.0)))[1:] == ["f32"] * 7


def test_a_deep_residual_network_stays_narrow():
    random = np.random.default_rng(0)
    constants = {f"w{i}": random.normal(0, 0.04, (64, 64)) for i in range(60)}
    body = " ".join(
        f"m{i} = MatMul(v{i}, w{i}) r{i} = Relu(m{i}) v{i + 1} = Sub(v{i}, r{i})" for i in range(60)
    )
    model = model_of(f"v0 = Identity(x) {body} y = Identity(v60)", (4, 64), **constants)
    assert set(matrix_types(model)) == {"f16"}


@pytest.mark.parametrize(
    "body",
    [
        "t = Transpose(w) a = MatMul(x, t) b = MatMul(a, t) y = MatMul(b, t)",
        "t = Mul(w, one) a = MatMul(x, t) b = MatMul(a, t) y = MatMul(b, t)",
        "a = MatMul(x, w) t = Transpose(a) y = MatMul(a, t)",
        'y = Einsum <equation = "ab,bc,cd,de->ae"> (x, w, w, w)',
        "y = Gemm <beta = 1e4> (x, w, w)",
        "a = MatMul(x, w) b = Mul(a, ten) y = Gemm <alpha = 1e-3> (b, w)",
        "a = MatMul(x, w) s = ReduceSum(a) b = Mul(x, s) y = MatMul(b, w)",
        "a = MatMul(x, w) s = ReduceL2(a) b = Mul(x, s) y = MatMul(b, w)",
        """a = If (yes) <then_branch = t () => (float[16,16] p) { p = MatMul(x, w) },
                         else_branch = e () => (float[16,16] q) { q = Neg(x) }> y = MatMul(a, w)""",
        """y = Loop (trips, yes, x) <body = b (int64 i, bool go, float[16,16] s) => (bool on, float[16,16] t)
            { on = Identity(go) t = MatMul(s, small) }>""",
    ],
)
def test_other_ways_to_overflow(body):
    constants = {"w": np.full((N, N), 30.0), "small": np.ones((N, N)), "one": 1.0, "ten": 10.0}
    assert matrix_types(model_of(body, (N, N), yes=True, trips=6, **constants))[-1] == "f32"


@pytest.mark.parametrize(
    ("op", "gates", "options", "w", "r", "expected"),
    [
        ("RNN", 1, ', activations = ["Relu"]', 1, 1, "f32"),
        ("RNN", 1, ', activations = ["Relu"]', 1, 0.1, "f16"),
        ("LSTM", 4, "", 1, 1, "f16"),
        ("LSTM", 4, "", 2e4, 1, "f32"),
        ("GRU", 3, "", 1, 1, "f16"),
        ("GRU", 3, "", 2e4, 1, "f32"),
    ],
)
def test_recurrent_ops(op, gates, options, w, r, expected):
    constants = {"w": np.full((1, 4 * gates, 4), float(w)), "r": np.full((1, 4 * gates, 4), float(r))}
    model = model_of(f"y = {op} <hidden_size = 4{options}> (x, w, r)", (12, 2, 4), **constants)
    assert matrix_types(model) == [expected]


@pytest.mark.parametrize("summed", [[0], [1], [2], [0, 1], [1, 2], [0, 2]])
def test_a_weight_is_multiplied_and_measured_a_piece_at_a_time(monkeypatch, summed):
    monkeypatch.setattr(data, "CHUNK_BYTES", 28)
    array = np.random.default_rng(0).normal(size=(9, 8, 5)).astype(np.float32)
    weight = weights.Weight(None, data.TensorData.of(array), (0, 1, 2))
    probe = np.random.default_rng(1).normal(size=(8, *(array.shape[axis] for axis in summed)))
    expected = np.tensordot(probe, array, (range(1, probe.ndim), summed)).reshape(8, -1)
    np.testing.assert_allclose(weight.times(probe.reshape(8, -1), summed), expected, atol=1e-5)
    assert (weight.measured.low, weight.measured.high) == (array.min(), array.max())


@pytest.mark.parametrize(
    "call",
    [
        *(
            f"{op}(c)"
            for op in ("LogSoftmax", "Softplus", "Floor", "Ceil", "Round", "HardSwish", "Selu", "Elu")
        ),
        *(f"Reduce{kind}(c)" for kind in ("L1", "L2", "Sum", "SumSquare", "LogSumExp", "Mean")),
        "LeakyRelu <alpha = 50.0> (c)",
        "PRelu(c, c)",
        "CumSum(c, axis)",
        "Trilu(c)",
        *(f'ScatterElements <reduction = "{kind}"> (c, at, c)' for kind in ("none", "add", "mul", "max")),
    ],
)
@pytest.mark.parametrize(("low", "high"), [(2.5, 30), (-30, -2.5), (-9, 9), (0.001, 0.002)])
def test_a_range_rule_holds_what_onnxruntime_computes(call, low, high):
    c, at = np.linspace(low, high, 64).reshape(32, 2), np.arange(64).reshape(32, 2) // 2
    model = model_of(f"y = {call}", (1,), c=c, at=at, axis=0)
    function = entry_function(from_proto(model))
    estimate = Estimates(function, FORMATS["fp16"], 2)[function.get_return_op().operands[0]]
    (result,) = run(model, {"x": np.ones(1, np.float32)})
    slack = 1e-5 * estimate.peak + 1e-6
    assert estimate.low - slack <= result.min() <= result.max() <= estimate.high + slack


@pytest.mark.parametrize(("dtype", "gain"), [(np.uint8, 30), (np.int8, 30), (np.int16, 4), (np.uint16, 2)])
def test_pixels_and_sound_fill_their_integer_type(dtype, gain):
    body = "f = Cast <to = 1> (x) a = MatMul (f, w) b = MatMul (a, w) y = Softmax (b)"
    model = model_of(body, (1, N), w=gain * MATRICES["coherent"])
    model.graph.input[0].type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    module, feed = from_proto(model), {"x": np.full((1, N), np.iinfo(dtype).max, dtype)}
    MixedPrecisionPass().apply(Context(), module)
    np.testing.assert_allclose(ReferenceEvaluator(to_proto(module)).run(None, feed), run(model, feed), 1e-2)
