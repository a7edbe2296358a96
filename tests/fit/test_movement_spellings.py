"""Data movement by other data movement."""

import numpy as np
import pytest
from support.one_node import Fed, noise, spelled
from support.oracle import parse, run
from support.spelling import assert_same, fitted, types_in

from xdsl_npu import api
from xdsl_npu.passes.fit.fit import FitPass

X = noise(2, 1, 5)
END = 2**63 - 1


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("op_type", "operands", "options"),
    [
        ("Flatten", [Fed(X)], {"axis": -1}),
        ("Flatten", [Fed(noise(2, 3, 0))], {"axis": 1}),
        ("Squeeze", [Fed(X), [-2]], {}),
        ("Unsqueeze", [Fed(noise(3, 0)), [-1, 0]], {}),
        ("Split", [Fed(X), [2, 0, 3]], {"axis": -1, "results": 3}),
        ("Split", [Fed(X), Fed([4, 1])], {"axis": 2, "results": 2}),
        ("Split", [Fed(X)], {"axis": 2, "results": 3, "num_outputs": 3}),
        ("Tile", [Fed(X), [2, 1, 3]], {}),
        ("Tile", [Fed(X), [1, 0, 2]], {}),
        ("Tile", [Fed(X), [300, 1, 2]], {}),
        ("Expand", [Fed(X), [3, 1, 4, 5]], {}),
        ("Expand", [Fed(X > 0), Fed([4, 1])], {}),
        ("Pad", [Fed(X), [1, 0, -2, 0, 2, 1], Fed(np.float32(7))], {}),
        ("Pad", [Fed(X > 0), [2, -1], None, [-1]], {}),
        ("DepthToSpace", [Fed(noise(2, 18, 2, 4))], {"blocksize": 3}),
        ("DepthToSpace", [Fed(noise(2, 12, 5, 3))], {"blocksize": 2, "mode": "CRD"}),
        ("SpaceToDepth", [Fed(noise(2, 2, 6, 9))], {"blocksize": 3}),
    ],
)
def test_at_any_size(op_type, operands, options, dynamic):
    spelled(op_type, *operands, **options, dynamic=dynamic)


@pytest.mark.parametrize(
    ("op_type", "operands", "options"),
    [
        ("Squeeze", [Fed(X)], {}),
        ("Slice", [Fed(X), [-1, 0], [-END, END], [2, 0], [-2, END]], {}),
        ("Slice", [Fed(X), [END], [-END], [-1], [-1]], {}),
        ("Slice", [Fed(X), [3], [1], [2]], {}),
        ("Tile", [Fed(X), Fed([2, 3, 1])], {}),
        ("Tile", [Fed(X), [2, 3, 1]], {"also_without": ["Concat"]}),
        ("Expand", [Fed(X), [4, 5]], {"also_without": ["Tile", "Concat"]}),
        ("Pad", [Fed(X), [1, 0, 3, 0, 0, 2]], {"mode": "reflect"}),
        ("Pad", [Fed(X), [1, 2, -1, 0, 0, 2]], {"mode": "edge", "also_without": ["Gather"]}),
        ("Pad", [Fed(X), [0, 0, 3, 0, 0, 2]], {"mode": "wrap", "opset": 19}),
    ],
)
def test_at_static_sizes(op_type, operands, options):
    spelled(op_type, *operands, **options)


@pytest.mark.parametrize("reverse", [0, 1])
@pytest.mark.parametrize("exclusive", [0, 1])
@pytest.mark.parametrize(
    "x", [np.float32([[1, 2, np.inf, 3, -4]]), np.int64([[2**55, 1, 2, 3]]), np.int32([[3], [4]])]
)
def test_cum_sum(x, exclusive, reverse):
    spelled("CumSum", Fed(x), np.int64(-1), exclusive=exclusive, reverse=reverse)


def test_pack_without_unsqueeze():
    model = parse("""g (float[n,3] a, float[n,3] b) => (float[n,2,3] y) <int64[1] one = {1}> {
        p = Unsqueeze (a, one) q = Unsqueeze (b, one) y = Concat <axis = 1> (p, q) }""")
    fitted(model, [{"a": noise(2, 3), "b": -noise(2, 3)}], level=3, without=("Unsqueeze",))


def test_unpack_by_slices():
    module = api.parse("""func.func @main(%x: tensor<3x2xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
        %a, %b = npu.unpack %x <{axis = -1}> : tensor<3xf32>, tensor<3xf32>
        func.return %a, %b : tensor<3xf32>, tensor<3xf32> }""")
    FitPass(without=("Split", "Gather", "Squeeze")).apply_to_graph(module)
    model, x = api.to_proto(module), noise(3, 2)
    assert types_in(model) == {"Slice", "Reshape"}
    assert_same(run(model, {"arg0": x}), list(x.T))
