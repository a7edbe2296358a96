"""What a model keeps on its way in, through the text, and out."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.commands import npu_opt
from support.oracle import op_types, parse, run

from xdsl_npu import api
from xdsl_npu.interop.onnx import storage

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def through_text(model):
    result = api.to_proto(api.parse(api.to_text(api.from_proto(model))))
    onnx.checker.check_model(result)
    return result


def op_names(module):
    return [op.name for op in api.entry_function(module).body.ops][:-1]


def test_names_notes_defaults_and_versions_survive():
    model = parse(
        """g (float[n,3] x, float gain) => (float[n,3] y) <float gain = {2.0}> {
            ["first/scale"] scaled = Mul(x, gain)
            ["second: 層"] y = Relu(scaled)
        }""",
        opset=12,
    )
    model.ir_version, model.producer_name, model.model_version, model.doc_string = (
        7,
        "maker",
        3,
        'a "model"\n',
    )
    model.graph.doc_string, model.graph.node[0].doc_string, model.graph.input[0].doc_string = (
        "graph",
        "node",
        "in",
    )
    helper.set_model_props(model, {"licence": "none", "": "\\"})
    result = through_text(model)
    (inferred,) = result.graph.value_info
    assert inferred == helper.make_tensor_value_info("scaled", onnx.TensorProto.FLOAT, ["n", 3])
    (default,) = result.graph.initializer
    assert (default.name, numpy_helper.to_array(default)) == ("gain", 2)
    for graph in (model.graph, result.graph):
        graph.ClearField("value_info")
        graph.ClearField("initializer")
    assert onnx.printer.to_text(result) == onnx.printer.to_text(model)
    assert [node.doc_string for node in result.graph.node] == ["node", ""]
    assert (result.graph.doc_string, result.graph.input[0].doc_string) == ("graph", "in")


def test_pack_and_rank_are_raised_and_spelled_again_as_they_were():
    model = parse(
        """g (float[n,3] x) => (float[n,2,3] y, int64 rank) <int64[1] axes = {1}> {
            [u] a = Unsqueeze(x, axes)
            [v] b = Unsqueeze(x, axes)
            [c] y = Concat <axis = -2> (a, b)
            [s] shape = Shape(x)
            [z] rank = Size(shape)
        }"""
    )
    assert op_names(api.from_proto(model)) == ["npu.pack", "npu.rank", "npu.cast"]
    result = through_text(model)
    assert [(n.name, n.op_type, n.output) for n in result.graph.node] == [
        (n.name, n.op_type, n.output) for n in model.graph.node
    ]
    np.testing.assert_equal(run(result, {"x": X}), run(model, {"x": X}))


def test_what_the_dialect_lacks_is_carried_with_its_declared_types():
    model = parse(
        """g (float[n,3] x, string[1] text) => (float[?,?] y, string[1] same, seq(float[n,3]) many)
        <float[n,7] warped> {
            warped = vendor.Warp <strength = 2.5, modes = ["a", "b"]> (x)
            y = Transpose(warped)
            same = Identity(text)
            many = SequenceConstruct(x, x)
        }"""
    )
    model.opset_import.add(domain="vendor", version=4)
    module = api.from_proto(model)
    assert op_names(module) == ["npu.opaque", "npu.transpose", "npu.identity", "npu.sequence_construct"]
    api.optimize(module, 3)
    result = api.to_proto(api.parse(api.to_text(module)))
    assert (result.graph.value_info, result.graph.output) == (model.graph.value_info, model.graph.output)
    assert op_types(result) == op_types(model)
    assert sorted(map(str, result.graph.node[0].attribute)) == sorted(map(str, model.graph.node[0].attribute))
    assert result.opset_import == model.opset_import


def test_stale_declared_shapes_are_not_believed():
    model = parse("g (float[n,3] x) => (float[1,3] y) <float[1,3] a> { a = Neg(x)  y = Abs(a) }")
    assert helper.printable_type(through_text(model).graph.output[0].type) == "FLOAT, nx3"


def test_an_opset_rises_and_falls_when_asked(tmp_path):
    model = parse("g (float[n,3] x) => (float[1,n,3] y) { y = Unsqueeze <axes = [0]> (x) }", opset=11)
    onnx.save(model, tmp_path / "in.onnx")
    npu_opt(tmp_path / "in.onnx", "--opset", 18, "-o", tmp_path / "out.onnx").succeeded()
    result = onnx.load(tmp_path / "out.onnx")
    assert result.opset_import[0].version == 18
    np.testing.assert_equal(run(result, {"x": X}), [X[None]])
    npu_opt(tmp_path / "in.onnx", "--opset", 9, "-o", tmp_path / "out.onnx").succeeded()
    result = onnx.load(tmp_path / "out.onnx")
    assert result.opset_import[0].version == 9
    np.testing.assert_equal(run(result, {"x": X}), [X[None]])


@pytest.mark.parametrize("limit", [2**20 + 1000, storage.MAX_MODEL_BYTES])
def test_external_data_is_read_and_past_the_limit_written(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(storage, "MAX_MODEL_BYTES", limit)
    model = parse("g (float[n,3] x) => (float[n,500] y) { y = MatMul(x, w) }")
    weight = np.random.default_rng(0).normal(size=(3, 500)).astype(np.float32)
    model.graph.initializer.append(numpy_helper.from_array(weight, "w"))
    onnx.save(model, tmp_path / "in.onnx", save_as_external_data=True, location="in.bin")
    api.save(api.load(tmp_path / "in.onnx"), tmp_path / "out.onnx")
    (tmp_path / "in.bin").unlink()
    assert (tmp_path / "out.onnx.data").exists() == (limit < 2**30)
    np.testing.assert_allclose(run(tmp_path / "out.onnx", {"x": X})[0], X @ weight, 1e-6)


def test_defaults_become_constants_only_when_asked(tmp_path):
    model = parse(
        "g (float[n,3] x, float a) => (float[n,3] y) <float a = {2.0}> { b = Neg(a)  y = Mul(x, b) }"
    )
    onnx.save(model, tmp_path / "in.onnx")
    for flags, inputs, left in (([], 2, ["Neg", "Mul"]), (["--freeze-defaults"], 1, ["Mul"])):
        npu_opt(tmp_path / "in.onnx", "-O1", *flags, "-o", tmp_path / "out.onnx").succeeded()
        result = onnx.load(tmp_path / "out.onnx")
        assert (len(result.graph.input), op_types(result)) == (inputs, left)
        np.testing.assert_equal(run(result, {"x": X}), [-2 * X])


def test_the_last_constant_of_a_name_counts_with_a_note(tmp_path):
    model = parse("""g (float[2] x) => (float[2] y) {
        c = Constant <value = float {12}> ()  y = Div (x, c)  c = Constant <value = float {2}> () }""")
    onnx.save(model, tmp_path / "in.onnx")
    assert "several Constant nodes give 'c'" in npu_opt(tmp_path / "in.onnx", "-o", tmp_path / "out.onnx").err
    feed = {"x": np.float32([12, 24])}
    np.testing.assert_array_equal(run(onnx.load(tmp_path / "out.onnx"), feed), run(model, feed))
