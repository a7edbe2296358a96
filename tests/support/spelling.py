"""Compares a model, once it is fitted to a target, with the original in onnxruntime."""

import numpy as np
import onnx

from xdsl_npu.interop.onnx.walking import nested

from .oracle import optimised, run

TOLERANCES = {"float16": 4e-3, "float32": 2e-5, "float64": 1e-7}


def types_in(model):
    """The op types of all nodes, in subgraphs too."""
    return {node.op_type for node in nested(onnx.NodeProto, model.graph.node)}


def assert_same(got, wanted, floor=1e-6):
    """Each float is near its own expected value, or within `floor` of it. Anything else is equal."""
    for actual, expected in zip(got, wanted, strict=True):
        if (tolerance := TOLERANCES.get(expected.dtype.name)) is None:
            np.testing.assert_array_equal(actual, expected, strict=True)
        else:
            least = max(floor, tolerance / 4) if expected.dtype == np.float16 else floor
            np.testing.assert_allclose(actual, expected, tolerance, least, strict=True)


def fitted(model, feeds, level=0, floor=1e-6, **options):
    """The model after the pipeline with `options`, checked against the original on each of `feeds`."""
    result = optimised(model, level, **options)
    onnx.checker.check_model(result, full_check=True)
    assert types_in(result).isdisjoint(options.get("without", ()))
    for feed in feeds:
        assert_same(run(result, feed), run(model, feed), floor)
    return result
