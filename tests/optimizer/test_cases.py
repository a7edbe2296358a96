"""The traps in tests/cases. The fp16 ones are also in tests/precision."""

from functools import partial
from itertools import product

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from support.cases import CASES, FLAGGED, load_case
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


def fused_by_onnxruntime(model, folder):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.optimized_model_filepath = 4, str(folder / "fused.onnx")
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    return onnx.load(folder / "fused.onnx")


def assert_structure(model, case, folder):
    graph, types = model.graph, op_types(model)
    for op_type, number in (dict.fromkeys(case.get("absent", ()), 0) | case.get("counts", {})).items():
        assert types.count(op_type) == number
    for op_type, number in case.get("fused", {}).items():
        assert op_types(fused_by_onnxruntime(model, folder)).count(op_type) == number
    declared = {value.name: value.type.tensor_type for value in (*graph.value_info, *graph.output)}
    for op_type in case.get("narrow", ()):
        results = [declared[node.output[0]].elem_type for node in graph.node if node.op_type == op_type]
        assert onnx.TensorProto.FLOAT16 in results
    for value in graph.output if case.get("static") else ():
        tensor = declared[value.name]
        assert tensor.HasField("shape") and all(dim.HasField("dim_value") for dim in tensor.shape.dim)
    if "subgraph_inputs" in case:
        graphs = [attribute.g for node in graph.node for attribute in node.attribute]
        assert [value.name for inner in graphs for value in inner.input] == case["subgraph_inputs"]


@pytest.mark.parametrize("name", FLAGGED)
def test_flagged_case_is_accepted_and_keeps_its_results(name, tmp_path):
    case, (model, feeds) = FLAGGED[name], load_case(name)
    if name in ADDITIONS:
        ADDITIONS[name](model.graph)
    onnx.save(model, tmp_path / "in.onnx")
    npu_opt(tmp_path / "in.onnx", *case.get("flags", ["-O3"]), "-o", tmp_path / "out.onnx").succeeded()
    result = onnx.load(tmp_path / "out.onnx")

    for full in (False, True):
        if passes_checker(model, full):
            onnx.checker.check_model(result, full_check=full)
    removed, (inputs, outputs) = case.get("removed_inputs", ()), interface(model)
    assert interface(result) == [[entry for entry in inputs if entry[0] not in removed], outputs]
    assert_structure(result, case, tmp_path)

    is_fp16 = case["kind"] == "fp16"
    runners = [] if case.get("no_ort") else [partial(run, result)]
    if is_fp16 and not case.get("no_reference") and not any(node.domain for node in result.graph.node):
        # onnxruntime computes fp16 ops in f32, which hides an overflow.
        runners.append(partial(ReferenceEvaluator(result).run, None))
    tolerance = 1e-2 if is_fp16 else 1e-5
    for runner, feed in product(runners, feeds):
        kept = {key: array for key, array in feed.items() if key not in removed}
        for got, want in zip(runner(kept), run(model, feed), strict=True):
            if want.dtype.kind == "O":
                assert got.tolist() == want.tolist()
                continue
            np.testing.assert_allclose(got, want, tolerance, tolerance, strict=True)
