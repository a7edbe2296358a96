"""The traps in tests/cases. The fp16 ones are also in tests/precision."""

from functools import partial
from itertools import product

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from support.cases import CASES, SOUNDNESS, load_case
from support.commands import npu_opt
from support.oracle import op_types, optimised, run


def interface(model):
    return [
        [(v.name, v.type.tensor_type.elem_type) for v in side]
        for side in (model.graph.input, model.graph.output)
    ]


@pytest.mark.parametrize("level", [1, 3])
@pytest.mark.parametrize("name", CASES)
def test_case_keeps_its_interface_and_results(name, level):
    model, feeds = load_case(name)
    result = optimised(model, level)
    onnx.checker.check_model(result, full_check=True)
    assert interface(result) == interface(model)
    for feed in feeds:
        for got, want in zip(run(result, feed), run(model, feed), strict=True):
            np.testing.assert_allclose(got, want, 1e-5, 1e-5, strict=True)


def add_4_bit_weight(graph):
    packed = np.random.default_rng(0).bytes(64 * 64 // 2)
    weight = helper.make_tensor("w", onnx.TensorProto.INT4, [64, 64], packed, raw=True)
    graph.node[0].attribute[0].g.initializer.append(weight)


def add_sparse_default(graph):
    values, places = numpy_helper.from_array(np.float32([5]), "w"), numpy_helper.from_array(np.int64([2]))
    graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [4]))


# What ONNX's text form can't spell, or not briefly.
ADDITIONS = {"int4_weight_in_branch": add_4_bit_weight, "sparse_default": add_sparse_default}


def passes_checker(model, full):
    try:
        onnx.checker.check_model(model, full_check=full)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


@pytest.mark.parametrize("name", SOUNDNESS)
def test_soundness_case_is_accepted_and_keeps_its_results(name, tmp_path):
    case, (model, feeds) = SOUNDNESS[name], load_case(name)
    if name in ADDITIONS:
        ADDITIONS[name](model.graph)
    onnx.save(model, tmp_path / "in.onnx")
    npu_opt(tmp_path / "in.onnx", *case.get("flags", ["-O3"]), "-o", tmp_path / "out.onnx").succeeded()
    result = onnx.load(tmp_path / "out.onnx")

    for full in (False, True):
        if passes_checker(model, full):
            onnx.checker.check_model(result, full_check=full)
    assert interface(result) == interface(model)
    assert not set(op_types(result)) & set(case.get("absent", ()))
    if "subgraph_inputs" in case:
        graphs = [attribute.g for node in result.graph.node for attribute in node.attribute]
        assert [value.name for graph in graphs for value in graph.input] == case["subgraph_inputs"]

    is_fp16 = case["kind"] == "fp16"
    runners = [] if case.get("no_ort") else [partial(run, result)]
    if is_fp16 and not case.get("no_reference"):
        # onnxruntime computes fp16 ops in f32, which hides an overflow.
        runners.append(partial(ReferenceEvaluator(result).run, None))
    tolerance = 1e-2 if is_fp16 else 1e-5
    for runner, feed in product(runners, feeds):
        for got, want in zip(runner(feed), run(model, feed), strict=True):
            np.testing.assert_allclose(got, want, tolerance, tolerance, strict=True)
