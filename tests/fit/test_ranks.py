"""Ops at ranks that a device lacks."""

import numpy as np
import pytest
from support.oracle import op_types
from support.small_devices import device_file, feed_for, fit, model_of

X = "float[2,3,2,3,2,4] x"


def weights(*shape):
    return np.random.default_rng(1).uniform(0.5, 1, shape).astype("f4")


HIGH = {
    "unary": model_of(X, "y = Tanh(x)"),
    "bias": model_of(X, "y = Add(x, b)", b=weights(4)),
    "constant first": model_of(X, "y = Sub(b, x)", b=weights(3, 1, 1)),
    "alternating": model_of("float[2,1,2,1,2,1] x, float[3,1,3,1,4] z", "y = Mul(x, z)"),
    "where": model_of(f"{X}, bool[3,1,3,1,1] c, float[2,1,1,1,2,1] z", "y = Where(c, x, z)"),
    "clip": model_of(X, "y = Clip(x, , top)", top=np.float32(1)),
    "cast": model_of(X, "n = Neg(x) i = Cast<to=6>(n) j = Abs(i) y = Cast<to=1>(j)"),
    "expand": model_of("float[2,1,2,1,2,1] x", "y = Expand(x, s)", s=[2, 2, 3, 2, 3, 2, 4]),
    "matmul": model_of(f"{X}, float[3,1,3,4,5] z", "y = MatMul(x, z)"),
    "matmul by a weight": model_of(X, "y = MatMul(x, w)", w=weights(4, 5)),
    "matmul by a vector": model_of(X, "y = MatMul(x, w)", w=weights(4)),
    "vector by matmul": model_of(X, "y = MatMul(w, x)", w=weights(2)),
    "reversing": model_of(X, "y = Transpose(x)"),
    "shuffling": model_of("float[2,3,1,2,3,2,4] x", "y = Transpose<perm=[4,1,6,0,2,5,3]>(x)"),
    "sum": model_of(X, "y = ReduceSum<keepdims=0>(x, a)", a=[0, 2, -2]),
    "mean of all": model_of(X, "y = ReduceMean<keepdims=0>(x)"),
    "l2": model_of(X, "y = ReduceL2(x, a)", a=[1, 3, 5]),
    "sum of squares": model_of(X, "y = ReduceSumSquare(x, a)", a=[1, 3, 5]),
    "arg max": model_of(X, "y = ArgMax<axis=2, keepdims=0>(x)", "int64 y"),
    "softmax": model_of(X, "y = Softmax<axis=3>(x)"),
    "old softmax": model_of(X, "y = Softmax<axis=3>(x)", opset=11),
    "layer norm": model_of(X, "y = LayerNormalization<axis=-2>(x, s, s)", s=weights(2, 4)),
    "instance norm": model_of(X, "y = InstanceNormalization(x, s, s)", s=weights(3)),
    "batch norm": model_of(X, "y = BatchNormalization(x, s, s, s, s)", s=weights(3)),
    "global pool": model_of("float[2,3,2,3,4] x", "y = GlobalMaxPool(x)"),
    "concat": model_of(f"{X}, float[2,3,1,3,2,4] z", "y = Concat<axis=2>(x, z, x)"),
    "split": model_of(X, "a, b = Split<axis=3>(x, s) y = Mul(a, b)", s=[1, 2]),
    "slice": model_of(
        X, "y = Slice(x, b, e, a, s)", b=[1, -1, 0], e=[2**63 - 1, -9, 4], a=[1, 3, 5], s=[1, -1, 2]
    ),
    "gather": model_of(X, "y = Gather<axis=3>(x, i)", i=[[0, 2], [-1, 1]]),
    "gather one": model_of(X, "y = Gather<axis=1>(x, i)", i=1),
    "gather elements": model_of(
        X, "y = GatherElements<axis=1>(x, i)", i=(weights(2, 2, 2, 3, 2, 4) * 2.9).astype("i8")
    ),
    "pad": model_of(X, "y = Pad(x, p, v)", p=[1, 0, 0, 1, 0, 2, 0, 0, 1, -1, 0, 0], v=np.float32(7)),
    "reflect": model_of(X, 'y = Pad<mode="reflect">(x, p, , a)', p=[1, 2, 1, 0], a=[1, -1]),
    "tile": model_of(X, "y = Tile(x, r)", r=[2, 1, 2, 2, 1, 2]),
    "cumsum": model_of(X, "y = CumSum<reverse=1>(x, a)", a=-3),
    "top k": model_of(X, "y, i = TopK<axis=3>(x, k)", k=[2]),
    "trilu": model_of(X, "y = Trilu(x)"),
    "quantised": model_of(X, "q = QuantizeLinear(x, s) y = DequantizeLinear(q, s)", s=np.float32(0.25)),
}
TYPES = ("f32", "i32", "i64", "i1", "ui8")


@pytest.mark.parametrize("name", HIGH)
def test_an_op_above_the_highest_rank_is_done_below_it(name, tmp_path):
    for max_rank in (3, 4):
        assert fit(HIGH[name], device_file(tmp_path, max_rank, TYPES)).inner_host_ops == []


LOW = {
    "relu": model_of("float[5] x", "y = Relu(x)"),
    "add": model_of("float x, float z", "y = Add(x, z)"),
    "slice": model_of("float[2,3,4] x", "y = Slice(x, b, e)", b=[1, 1], e=[2, 3]),
    "reduce_sum": model_of("float[5] x", "y = ReduceSum<keepdims=0>(x)"),
    "mat_mul": model_of("float[5] x, float[5] z", "y = MatMul(x, z)"),
    "transpose": model_of("float[2,3] x", "y = Transpose(x)"),
    "conv": model_of(
        "float[1,2,9] x",
        "y = Conv<pads=[1,2], strides=[2], dilations=[2]>(x, w, b)",
        w=weights(3, 2, 2),
        b=weights(3),
    ),
    "conv_transpose": model_of(
        "float[1,2,5] x", "y = ConvTranspose<strides=[2], output_padding=[1]>(x, w)", w=weights(2, 3, 3)
    ),
    "max_pool": model_of("float[1,2,9] x", "y = MaxPool<kernel_shape=[2], strides=[2], ceil_mode=1>(x)"),
    "average_pool": model_of("float[1,2,9] x", 'y = AveragePool<kernel_shape=[4], auto_pad="SAME_UPPER">(x)'),
    "instance_normalization": model_of("float[2,3,4] x", "y = InstanceNormalization(x, s, s)", s=weights(3)),
}


@pytest.mark.parametrize("name", LOW)
def test_an_op_below_its_ranks_gets_more_axes(name, tmp_path):
    device = device_file(tmp_path, runs=f"[runs.ops]\nreshape = {{}}\n{name} = {{ ranks = [4, 4] }}")
    assert fit(LOW[name], device).on_host == {}


def blocks(batch, sizes, order, result):
    body = f"a = Relu(x) b = Reshape(a, s) t = Transpose<perm={order}>(b) c = Reshape(t, r) y = Tanh(c)"
    return model_of(f"float[{batch},8,6,4] x", body, s=[-1, *sizes], r=result)


@pytest.mark.parametrize("batch", [2, "N"])
@pytest.mark.parametrize(
    ("sizes", "order", "result", "transposes"),
    [
        pytest.param([2, 4, 2, 3, 4], [0, 1, 3, 2, 4, 5], [-1, 12, 4], 1, id="window partition"),
        pytest.param([2, 2, 2, 6, 4], [0, 1, 4, 2, 5, 3], [-1, 2, 12, 8], 2, id="pixel shuffle"),
    ],
)
def test_reshapes_to_a_high_rank_cancel(batch, sizes, order, result, transposes, tmp_path):
    model = blocks(batch, sizes, order, result)
    found = fit(model, device_file(tmp_path), [feed_for(model, unknown=n) for n in (1, 3)])
    assert found.on_host == {}
    assert op_types(found.model) == ["Relu", *["Reshape", "Transpose"] * transposes, "Reshape", "Tanh"]


def test_grouped_query_attention_needs_no_fifth_axis(tmp_path):
    body = """u = Unsqueeze(k, two) e = Expand(u, wide) h = Reshape(e, heads) t = Transpose<perm=[0,1,3,2]>(h)
        s = MatMul(q, t) p = Softmax(s) y = MatMul(p, h)"""
    constants = {"two": [2], "wide": [2, 2, 3, 5, 4], "heads": [2, 6, 5, 4]}
    model = model_of("float[2,6,5,4] q, float[2,2,5,4] k", body, **constants)
    assert fit(model, device_file(tmp_path)).on_host == {}


def test_an_op_whose_view_needs_several_unknown_sizes_stays(tmp_path):
    model = model_of("float[A,B,C,D,E] x", "y = Relu(x)")
    assert op_types(fit(model, device_file(tmp_path)).model) == ["Relu"]
