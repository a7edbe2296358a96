from math import nan

import numpy as np
from numpy.lib.stride_tricks import as_strided
from support.lowering import Given, compiled_together, f32, flags, floats, graph, i64, node, text, u8

X = f32("a", "b", "h")
END = 2**63 - 1

test_views = compiled_together(
    [
        node("Identity", X),
        node("Dropout", X, floats(0.5), np.False_, results=2),
        node("Reshape", X, [-1]),
        node("Reshape", f32("a", "b", 6), [0, 0, 2, 3]),
        node("Reshape", f32("a", 4, "h"), [2, -1, 2]),
        node("Reshape", f32(1, 1), np.zeros(0, np.int64)),
        node("Reshape", X, Given([0, 7, -1], [5, 10, 3])),
        node("Reshape", X, Given([6, 7], [-1, 2]), allowzero=1),
        graph("swapped sizes", "s = Shape(x) t = Gather(s, at) out = Reshape(x, t)", x=X, at=[2, 0, 1]),
        node("Flatten", X, axis=2),
        node("Flatten", X, axis=0),
        node("Squeeze", f32("a", 1, "b", 1), [1, -1]),
        node("Unsqueeze", f32("a", "b"), [0, 2, 4]),
        node("Unsqueeze", f32(), [0]),
        node("Transpose", X, perm=[1, 2, 0]),
        node("Transpose", flags("a", "b", "b")),
        node("Expand", f32("a", 1), [2, 1, 3]),
        node("Expand", f32("u", "v"), Given([2, 4, 1], [1, 1, 6])),
        node("Slice", X, [1, -4], [END, -1], [0, 2]),
        node("Slice", X, [1], [9], [-1], [3]),
        node("Slice", X, [-1, 8], [-END, 1], [1, 2], [-1, -2]),
        node("Slice", X, [3], [END], [1]),
        node("Slice", X, Given([1], [-4]), Given([99], [-1]), [2]),
        node("Slice", X, Given([1], [-2]), Given([6], [0]), [2], Given([2], [-3])),
        node("Slice", X, Given([-END - 1], [END]), Given([END], [-END - 1]), [2], Given([END], [-1])),
        node("Slice", X, Given([-END - 1], [2]), Given([END], [END]), [1]),
        graph(
            "strided and stretched",
            "odd = Slice(x, one, end, two, two) out = Mul(odd, y)",
            x=f32("v", "h", "w"),
            y=f32("u", 1, 1),
            one=[1],
            two=[2],
            end=[END],
        ),
        node("Split", f32("a", 6), [1, 5], axis=1, results=2),
        node("Split", X, axis=2, num_outputs=3, results=3),
        node("Split", X, Given([2, 5], [9, 1]), axis=-1, results=2),
    ]
)

PACK = """func.func @main(%x: tensor<?x?xf32>, %y: tensor<?x?xf32>, %s: tensor<f32>)
    -> (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<i32>) {
  %start = npu.start_of_sequence : !npu.token
  %front = npu.pack %x, %y, %x after(%start) : tensor<*xf32>
  %back = npu.pack %x, %y {axis = -1} : tensor<*xf32>
  %scalars = npu.pack %s, %s {axis = 2} : tensor<*xf32>
  %first, %second = npu.unpack %back {axis = 2} : tensor<*xf32>, tensor<*xf32>
  %rank = npu.rank %back : tensor<i32>
  func.return %front, %back, %scalars, %second, %rank
      : tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<i32>
}"""


def packed(x, y, s):
    return np.stack([x, y, x]), np.stack([x, y], -1), np.stack([s, s]), y, np.int32(3)


def load(layout, oracle):
    source = f"""func.func @main(%x: tensor<?x?xf32, #npu.dims<m, n>>) -> tensor<*xf32> {{
      %y = npu.load %x {{layout = #npu.layout<axes = [0, 1], {layout}, vectorized = [0, 1]>}} : tensor<*xf32>
      func.return %y : tensor<*xf32>
    }}"""
    return text("load", source, oracle, f32("h", "w"))


test_assembly = compiled_together(
    [
        node("Concat", f32("a", "b"), f32("a", "h"), f32("a", 2), axis=1),
        node("Concat", u8("a", 2), np.zeros((0, 2), np.uint8), np.uint8([[200, 1]]), axis=0),
        text("pack", PACK, packed, f32("a", "b"), f32("a", "b"), f32()),
        node("Tile", f32("a", "b"), [2, 3]),
        node("Tile", f32("a", "b"), Given([1, 2], [3, 1])),
        node("Pad", f32("a", "h"), [1, 0, 2, 3], floats(nan)),
        node("Pad", i64("a", "h"), [-2, 1], None, [1]),
        node("Pad", f32("a", "h"), Given([0, 2, 1, -1], [-1, 0, 0, 3]), f32()),
        *(node("Pad", f32("h", "w"), [2, 3, 1, 0], mode=mode) for mode in ("edge", "reflect", "wrap")),
        *(node("DepthToSpace", f32("a", 8, "b", "h"), blocksize=2, mode=mode) for mode in ("DCR", "CRD")),
        node("SpaceToDepth", f32("a", "b", 4, 6), blocksize=2),
        load("repeats = [n, m], strides = [1, n]", np.transpose),
        load("repeats = [m, n floordiv 2], strides = [n, 2], offset = 1", lambda x: x[:, 1::2]),
        load("repeats = [3, n], strides = [0, -1], offset = n - 1", lambda x: x[[0, 0, 0], ::-1]),
        load("repeats = [m, 4], strides = [2, 1]", lambda x: as_strided(x, (len(x), 4), (8, 4))),
    ]
)
