"""Each field of onnx.proto is kept, updated, or dropped with a note, as the table in the manual says."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support.commands import npu_opt
from support.oracle import parse, run

X = np.arange(6, dtype=np.float32).reshape(2, 3) - 2


def convert(tmp_path, model, *flags):
    """The model after a trip through text in another folder, and the notes that were printed."""
    (tmp_path / "in.onnx").write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    (folder := tmp_path / "out").mkdir(exist_ok=True)
    npu_opt(tmp_path / "in.onnx", *flags, "-o", folder / "a.mlir").succeeded()
    done = npu_opt(folder / "a.mlir", "-o", folder / "a.onnx")
    done.succeeded()
    return onnx.load(folder / "a.onnx", load_external_data=False), done.err


def with_vendor(graph):
    model = parse(graph)
    model.opset_import.add(domain="vendor", version=1)
    return model


def messages_in(message):
    yield message
    for field, value in message.ListFields():
        for inner in (value if field.is_repeated else [value]) if field.message_type else ():
            yield from messages_in(inner)


def test_the_manual_says_what_becomes_of_every_field():
    page = (Path(__file__).parents[2] / "docs" / "onnx.md").read_text()
    listed, whole = set(), set()
    for row in page.split("| Message | Kept |")[1].split("\n\n")[0].splitlines()[2:]:
        names, *classes = row.strip("|").split("|")
        for name in re.findall(r"`([\w.]+)`", names):
            listed |= {(name, field) for field in re.findall(r"`(\w+)`", "".join(classes))}
            whole |= {name} if classes[0].strip() == "All" else set()
    kinds, fields = [onnx.ModelProto.DESCRIPTOR], set()
    for kind in kinds:
        kinds += {field.message_type for field in kind.fields if field.message_type}.difference(kinds)
        fields |= {(kind.full_name.removeprefix("onnx."), field.name) for field in kind.fields}
    # A message that is kept whole covers the messages that are nested in it.
    assert {field for field in fields if field[0].split(".")[0] not in whole} == listed


def described_model():
    """A model with a doc string, metadata and a denotation of its own wherever one can stand."""
    model = with_vendor(
        """g (float[n,3] x, float[3] gain, int64 trips) => (float[n,3] y, float[n,2,3] pair, int64 rank)
        <float[3] gain = {1, 2, 3}, float[3] bias = {4, 5, 6}, int64[1] axes = {1}, float[3] bias,
         float[n,3] a, float[n,3] v, float[3] k, float[n,1,3] u> {
            k = Constant <value = float[3] {7, 8, 9}> ()
            a = Sum(x, gain, bias, k)
            v = vendor.Op <t = float[1] {1}, i = 2,
                           body = b (float[n,3] p) => (float[n,3] q) { q = Neg(p) }> (a)
            y = Loop(trips, "", v) <body = l (int64 i, bool c, float[n,3] s) => (bool d, float[n,3] t) {
                d = Identity(c)  t = LeakyRelu <alpha = 0.5> (s)
            }>
            u = Unsqueeze(x, axes)
            pair = Concat <axis = 1> (u, u)
            shape = Shape(x)
            rank = Size(shape)
        }"""
    )
    # A Pack has no operand for its axis, so that constant is made anew.
    described = [message for message in messages_in(model) if getattr(message, "name", "") != "axes"]
    for number, message in enumerate(described):
        for field in {"doc_string", "denotation"}.intersection(message.DESCRIPTOR.fields_by_name):
            setattr(message, field, f"{type(message).__name__} {number}")
        if hasattr(message, "metadata_props"):
            message.metadata_props.add(key="key", value=f"{type(message).__name__} metadata {number}")
    return model


def texts_in(model):
    found = Counter()
    for message in messages_in(model):
        for field in ("doc_string", "denotation"):
            found[getattr(message, field, "")] += 1
        found.update(entry.value for entry in getattr(message, "metadata_props", ()))
    del found[""]
    return found


def test_every_text_is_kept(tmp_path):
    result, notes = convert(tmp_path, model := described_model())
    assert texts_in(result) == texts_in(model) and not notes


def test_the_textual_syntax_says_what_it_drops(tmp_path):
    onnx.save(described_model(), tmp_path / "a.onnx")
    done = npu_opt(tmp_path / "a.onnx", "-o", tmp_path / "a.onnxtxt")
    assert done.status == 0 and re.search("note: .*denotation, doc_string", done.err)


@pytest.mark.parametrize("first", [("", 11), ("", 13), ("ai.onnx", 11), ("ai.onnx", 13)])
@pytest.mark.parametrize("domain", ["", "ai.onnx"])
def test_of_two_imports_the_one_that_onnxruntime_takes_counts(tmp_path, first, domain):
    model = parse("g (float[1,2,3] x) => (float[1,2,3] y) { y = Softmax <axis = 1> (x) }", 24 - first[1])
    model.opset_import[0].domain = domain
    model.opset_import.insert(0, helper.make_opsetid(*first))
    result, notes = convert(tmp_path, model)
    np.testing.assert_allclose(run(result, {"x": X[None]}), run(model, {"x": X[None]}), 1e-6)
    assert "imported twice" in notes


def sparse(name, values):
    indices = numpy_helper.from_array(np.array([0, 2]))
    return helper.make_sparse_tensor(numpy_helper.from_array(values, name), indices, [3])


def test_sparse_defaults(tmp_path):
    model = parse("g (float[3] w, string[3] s) => (float[3] y, string[3] s) { y = Neg(w) }")
    model.graph.sparse_initializer.extend(
        [sparse("w", np.float32([1, 2])), sparse("s", np.array(["a", "b"]))]
    )
    result, _ = convert(tmp_path, model)
    assert numpy_helper.to_array(result.graph.initializer[0]).tolist() == [1, 0, 2]
    assert result.graph.sparse_initializer == model.graph.sparse_initializer[1:]


def test_a_carried_subgraph_keeps_its_names_and_reads_the_right_values(tmp_path):
    model = with_vendor(
        """g (float[3] x) => (float[3] logits) {
            same = Identity(x)
            logits = vendor.Search <body = b (float[3] x) => (float[3] logits) { logits = Sub(x, same) }> (x)
        }"""
    )
    result, _ = convert(tmp_path, model, "-O3")
    onnx.checker.check_model(result, full_check=True)
    copy, search = result.graph.node
    body = search.attribute[0].g
    assert (copy.op_type, copy.input) == ("Identity", ["x"])
    assert [body.input[0].name, body.output[0].name] == ["x", "logits"]
    assert (body.node[0].input, body.node[0].output) == (["x", copy.output[0]], ["logits"])


def test_a_list_of_graphs_keeps_what_it_captures_and_calls(tmp_path):
    model = with_vendor(
        """g (float[3] x) => (float[3] y) <float[3] w = {1, 2, 3}> {
            y = vendor.Switch(x)
            late = Abs(x)
            folded = Neg(w)
        }"""
    )
    texts = (
        "a () => (float[3] r) { r = Add(late, folded) }",
        "b (float[3] x) => (float[3] r) { r = local.F(x) }",
    )
    model.graph.node[0].attribute.append(
        helper.make_attribute("cases", list(map(onnx.parser.parse_graph, texts)))
    )
    model.functions.append(
        onnx.parser.parse_function('<domain: "local", opset_import: ["": 17]> F (a) => (b) { b = Relu(a) }')
    )
    model.opset_import.add(domain="local", version=1)
    result, _ = convert(tmp_path, model, "-O3")
    onnx.checker.check_model(result, full_check=True)
    assert [node.op_type for node in result.graph.node] == ["Abs", "Switch"]
    first, second = result.graph.node[1].attribute[0].graphs
    assert first.node[0].input == ["late", "folded"]
    assert numpy_helper.to_array(result.graph.initializer[0]).tolist() == [-1, -2, -3]
    assert (second.node[0].op_type, second.node[0].input) == ("Relu", ["x"])


def test_external_data_in_carried_parts_is_taken_along(tmp_path):
    model = with_vendor("g (float[3] x) => (float[3] y) { y = vendor.Op(x, odd) }")
    arrays = np.arange(10, dtype=np.float32).reshape(5, 2)
    tensors = [numpy_helper.from_array(array, name) for array, name in zip(arrays, ["a", "b", "odd", "r"])]
    tensors[1].data_type = tensors[2].data_type = 99
    body = onnx.parser.parse_graph("b () => (float[2] r) {}")
    body.initializer.append(tensors[3])
    attributes = {
        "many": [tensors[0]],
        "one": tensors[1],
        "graphs": [body],
        "sparse": [sparse("s", arrays[4])],
    }
    model.graph.node[0].attribute.extend(helper.make_attribute(*item) for item in attributes.items())
    model.graph.initializer.append(tensors[2])
    stored = [message for message in messages_in(model) if isinstance(message, TensorProto)]
    contents = [tensor.raw_data for tensor in stored]
    for index, tensor in enumerate(stored):
        (tmp_path / f"{index}.bin").write_bytes(tensor.raw_data)
        onnx.external_data_helper.set_external_data(tensor, f"{index}.bin")
        tensor.ClearField("raw_data")
    result, _ = convert(tmp_path, model)
    written = [message for message in messages_in(result) if isinstance(message, TensorProto)]
    assert sorted(tensor.raw_data for tensor in written) == sorted(contents)
    assert not any(tensor.external_data or tensor.data_location for tensor in written)


CHAIN = """g (float[n,3] x) => (float[n,3] y) <float[3] w = {1, 2, 3}, float scale = {0.5}> {
    a = Neg(x)  same = Identity(a)  y = Mul(same, w)
}"""


def test_annotations_keep_their_parameters_and_go_with_their_values(tmp_path):
    model = parse(CHAIN)
    for name in ("a", "same"):
        annotation = model.graph.quantization_annotation.add(tensor_name=name)
        annotation.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="scale")
    result, notes = convert(tmp_path, model)
    assert result.graph.quantization_annotation == model.graph.quantization_annotation and not notes
    result, notes = convert(tmp_path, model, "-O2")
    assert result.graph.quantization_annotation == model.graph.quantization_annotation[:1]
    assert {t.name: numpy_helper.to_array(t).tolist() for t in result.graph.initializer}["scale"] == 0.5
    assert "note: the quantization_annotation of 'same' was dropped" in notes


def test_sharding_goes_with_its_value(tmp_path):
    model = parse(CHAIN)
    model.configuration.add(name="two", num_devices=2)
    configuration = model.graph.node[2].device_configurations.add(configuration_id="two")
    for name in ("same", "y"):
        configuration.sharding_spec.add(tensor_name=name, device=[0, 1])
    result, notes = convert(tmp_path, model, "-O2")
    assert result.graph.node[1].device_configurations[0].sharding_spec == configuration.sharding_spec[1:]
    assert result.configuration == model.configuration and "note: the sharding of 'same'" in notes


@pytest.mark.parametrize(
    "nodes, reason",
    [
        ("a = Mul(x, w)  y = Neg(a)", None),
        ("a = Identity(x)  y = Mul(a, w)", "no longer has 'a'"),
        ("a = Mul(x, w)  v = Neg(w)  y = Add(a, v)", "were rewritten"),
    ],
)
def test_training_is_kept_only_while_it_fits_the_graph(tmp_path, nodes, reason):
    model = parse(f"g (float[3] x) => (float[3] y) <float[3] w = {{1, 2, 3}}> {{ {nodes} }}")
    training = model.training_info.add(
        algorithm=onnx.parser.parse_graph("t () => (float[3] next) { next = local.Step(w, a) }")
    )
    training.update_binding.add(key="w", value="next")
    model.functions.append(
        onnx.parser.parse_function(
            '<domain: "local", opset_import: ["": 17]> Step (a, b) => (c) { c = Sub(a, b) }'
        )
    )
    model.opset_import.add(domain="local", version=1)
    result, notes = convert(tmp_path, model, "-O2")
    if reason is None:
        assert (result.training_info, result.functions, notes) == (model.training_info, model.functions, "")
        assert result.opset_import == model.opset_import
    else:
        assert not result.training_info and "note: training_info was dropped" in notes and reason in notes


def test_what_has_no_place_is_noted(tmp_path):
    model = parse("g (float[3] x) => (float[3] y) <float[3] w = {1, 2, 3}> { y = local.F(x, w) }")
    for name in "FG":
        header = '<domain: "local", opset_import: ["": 17], doc_string: "adds">'
        model.functions.append(
            onnx.parser.parse_function(f"{header} {name} (a, b) => (c) {{ c = Add(a, b) }}")
        )
    model.opset_import.add(domain="local", version=1)
    model.graph.initializer[0].segment.end = 3
    _, notes = convert(tmp_path, model.SerializeToString() + b"\xf8\x07\x01")
    assert all(line.startswith("note: ") for line in notes.splitlines())
    assert all(words in notes for words in ("in inlining", "'G'", "segment", "doesn't know"))


def test_initializers_that_a_subgraph_lists_as_inputs(tmp_path):
    branch = "(float[1] w) => (float[1] r) <float[1] w = {3}> { r = Add(x, w) }"
    signature = "g (bool c, float[1] x) => (float[1] y)"
    model = parse(f"{signature} {{ y = If(c) <then_branch = a {branch}, else_branch = b {branch}> }}", 9)
    model.ir_version = 3
    feed = {"c": np.array(True), "x": np.float32([1])}
    np.testing.assert_equal(run(convert(tmp_path, model, "-O3")[0], feed), run(model, feed))
    model = with_vendor(f"{signature} {{ y = vendor.Op(c) <body = a {branch}> }}")
    body, written = (m.graph.node[0].attribute[0].g for m in (model, convert(tmp_path, model, "-O3")[0]))
    assert (written.input, written.initializer) == (body.input, body.initializer)


def test_a_list_of_graphs_held_as_bytes_never_dangles(tmp_path):
    graph = onnx.parser.parse_graph("a () => (float[3] r) { r = Abs(kept) }")
    held = helper.make_attribute("cases", [graph]).SerializeToString().hex()
    (tmp_path / "a.mlir").write_text(
        f"""func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {{
          %a = npu.neg %x : tensor<3xf32> loc(""("kept"))
          %y = npu.opaque %x {{op_type = "Op", domain = "v", parameters = {{cases = {{proto = "{held}"}}}}}}
            : tensor<3xf32>
          func.return %y : tensor<3xf32>
        }}"""
    )
    npu_opt(tmp_path / "a.mlir", "-o", tmp_path / "a.onnx").succeeded()
    npu_opt(tmp_path / "a.mlir", "-O2", "-o", tmp_path / "a.onnx").assert_refused(
        "'kept'", "import the model"
    )
