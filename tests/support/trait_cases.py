"""Small models with each of the traits that a device may rule out."""

import re

import numpy as np
import onnx
from onnx import numpy_helper

from .oracle import parse

POOL = "kernel_shape = [{0},{0}], strides = [{1},{1}], pads = [{2},{2},{2},{2}], ceil_mode = 1"
TILES = "kernel_shape = [2,2], strides = [2,2], pads = [1,1,0,0]"
# A case's name starts with its trait. A name such as w_4x1 is a random weight of that shape.
CASES = {
    "overhang": f"y = AveragePool <{POOL.format(2, 2, 0)}> (x)",
    "overhang counted": f"y = AveragePool <{POOL.format(3, 3, 1)}, count_include_pad = 1> (x)",
    "overhang norm": f"y = LpPool <{POOL.format(3, 3, 1)}> (x)",
    "dropped_window": f"y = MaxPool <{POOL.format(2, 2, 1)}> (x)",
    "dropped_window counted": f"y = AveragePool <{POOL.format(2, 2, 1)}, count_include_pad = 1> (x)",
    "shifted_tiles": f"y = AveragePool <{TILES}> (x)",
    "shifted_tiles same": 'y = MaxPool <kernel_shape = [2,2], strides = [2,2], auto_pad = "SAME_LOWER"> (x)',
    "wide_pads": "y = Conv <pads = [4,0,0,3]> (x, w_4x4x3x3)",
    "strided_dilation": "y = Conv <strides = [2,2], dilations = [2,2], group = 4> (x, w_4x1x3x3)",
    "dilated_volume": "y = Conv <dilations = [2,1,2]> (volume, w_3x2x2x2x2)",
    "groups": "y = ConvTranspose <strides = [2,2], group = 4> (x, w_4x1x5x5, b_4)",
    "groups dilated": "y = ConvTranspose <dilations = [2,2], group = 2> (x, w_4x3x2x2)",
    "resized_channels": 'y = Resize <mode = "linear"> (x, , inner)',
    "rounded_length": 'y = Resize <mode = "linear"> (x, , half)',
    "resized_to_one": 'y = Resize <mode = "linear", MODE> (x, , , row)',
    "fractional_scale": "y = Resize <MODE> (x, , , larger)",
    "mirrored_crop": 'y = Pad <mode = "reflect"> (x, crop)',
    "mirrored_volume": 'y = Pad <mode = "reflect"> (volume, frame)',
    "listed_axes": "y = Pad (x, pair, , third)",
    "two_types": "y = Pow (x, third)",
    "no_axes": "y = ReduceSum <noop_with_empty_axes = 1> (x)",
    "crossed_limits": "y = Clip (x, one, zero)",
    "statistics": "y, mean, spread = LayerNormalization (x, w_9)",
    "batch_broadcast": "sum = Add (batch, w_7x9)\ny = LayerNormalization (sum, w_9)",
    "unit_axis": "y = LogSoftmax <axis = 0> (x)",
    "far_below_zero": "y = Exp (low)",
    "negative_indices": "y = GatherElements <axis = 1> (table, places)",
    "negative_indices written": "y = ScatterND (table, place, table)",
}
CONSTANTS = """float[4] inner = {1,2,2,1}, float[4] half = {1,1,0.5,0.5}, int64[4] row = {1,4,1,9},
    int64[4] larger = {1,4,20,13}, int64[8] crop = {0,0,-1,2,0,0,1,0}, int64[2] pair = {1,2},
    int64[10] frame = {0,0,1,1,1,0,0,1,1,1}, int64[1] third = {2}, float one = {1}, float zero = {0}"""


def case(name):
    """The model of a case, and inputs for it."""
    random = np.random.default_rng(0)
    inputs = {
        "x": random.standard_normal((1, 4, 7, 9), np.float32),
        "volume": random.standard_normal((1, 2, 4, 4, 4), np.float32),
        "low": np.float32([1, -5, -100, -300, -1000]),
        "table": random.standard_normal((2, 3), np.float32),
        "places": np.int64([[-1, 0], [-3, 2]]),
        "place": np.int64([[-1], [0]]),
        "batch": random.standard_normal((2, 7, 9), np.float32),
    }
    node = CASES[name].replace("MODE", 'coordinate_transformation_mode = "pytorch_half_pixel"')
    feed = {key: array for key, array in inputs.items() if re.search(rf"\b{key}\b", node)}
    typed = (f"{'int64' if a.dtype == np.int64 else 'float'}{list(a.shape)} {key}" for key, a in feed.items())
    outputs = node.splitlines()[-1].partition(" =")[0]
    model = parse(f"g ({', '.join(typed)}) => ({outputs}) <{CONSTANTS}> {{ {node} }}", 19)
    for weight, sizes in re.findall(r"\b([a-z]_([\dx]+))\b", node):
        elements = random.standard_normal(tuple(map(int, sizes.split("x"))), np.float32)
        model.graph.initializer.append(numpy_helper.from_array(elements, weight))
    return onnx.shape_inference.infer_shapes(model), feed
