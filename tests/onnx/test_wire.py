"""The scanner that leaves weights in their file reads every encoding as protobuf's own parser does."""

import random
import struct
import tracemalloc

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.oracle import parse

from xdsl_npu import api
from xdsl_npu.dialects.npu.tensors.data import FileData


class Encoder:
    """Serialises a message in one of the many ways that mean the same."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def sometimes(self):
        return self.random.random() < 0.25

    def varint(self, number, longest=10):
        number %= 2**64
        groups = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)]
        if self.sometimes():
            groups += [0] * self.random.randint(0, longest - len(groups))
        return bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])

    def tag(self, number, kind):
        return self.varint(number << 3 | kind, 5)

    def delimited(self, number, payload):
        return self.tag(number, 2) + self.varint(len(payload), 5) + payload

    def unknown(self):
        decoy = self.delimited(9, bytes(1200)) + self.tag(2, 0) + b"\x07"
        return self.random.choice(
            [
                self.tag(90, 0) + self.varint(-1),
                self.tag(91, 1) + bytes(8),
                self.tag(9, 5) + bytes(4),
                self.delimited(92, decoy),
                self.tag(5, 3) + self.tag(93, 3) + self.tag(93, 4) + decoy + self.tag(5, 4),
            ]
        )

    def pieces(self, items):
        """`items` as one run, or cut into several. Cuts near an end leave one piece large."""
        places = [1, len(items) - 1, self.random.randint(0, len(items))]
        cuts = sorted(self.random.sample(places, self.random.choice([0, 0, 1, 2]))) if items else []
        return [items[start:stop] for start, stop in zip([0, *cuts], [*cuts, len(items)])]

    def field(self, field, values):
        """The records of one field, whose order matters."""
        if field.message_type:
            runs = [self.records(value) for value in values]
            runs = runs if field.is_repeated else self.pieces(runs[0])
            return [self.delimited(field.number, b"".join(run)) for run in runs]
        if field.type in (field.TYPE_STRING, field.TYPE_BYTES):
            if field.name == "raw_data" and self.sometimes():
                values = [bytes(self.random.choice([4, 1200, 2000])), *values]
            return [self.delimited(field.number, v.encode() if isinstance(v, str) else v) for v in values]
        kind, layout = {field.TYPE_FLOAT: (5, "<f"), field.TYPE_DOUBLE: (1, "<d")}.get(field.type, (0, ""))
        if field.name == "data_type" and self.sometimes():
            values = [onnx.TensorProto.DOUBLE, *values]
        items = [struct.pack(layout, value) if layout else self.varint(value) for value in values]
        records = []
        for run in self.pieces(items):
            if field.is_repeated and not self.sometimes():
                records.append(self.delimited(field.number, b"".join(run)))
            else:
                records += [self.tag(field.number, kind) + item for item in run]
        return records

    def records(self, message):
        queues = [self.field(f, list(v) if f.is_repeated else [v]) for f, v in message.ListFields()]
        if self.sometimes() and isinstance(message, onnx.TensorProto | onnx.GraphProto | onnx.ModelProto):
            queues.append([self.unknown()])
        turns = [index for index, queue in enumerate(queues) for _ in queue]
        self.random.shuffle(turns)
        return [queues[index].pop(0) for index in turns]


def weighty_model():
    model = parse(
        """g (bool c) => (float[300] raw, float[300] listed, double[300] wide, float[300] node,
                          float[300] r) {
            r = If(c) <then_branch = t () => (float[300] a) { a = Neg(inner) },
                       else_branch = e () => (float[300] b) { b = Neg(raw) }>
        }"""
    )
    arrays = np.random.default_rng(0).normal(size=(6, 300)).astype(np.float32)
    graph, kinds = model.graph, onnx.TensorProto
    graph.initializer.append(numpy_helper.from_array(arrays[0], "raw"))
    graph.initializer.append(helper.make_tensor("listed", kinds.FLOAT, [300], arrays[1]))
    graph.initializer.append(helper.make_tensor("wide", kinds.DOUBLE, [300], arrays[2]))
    graph.node[0].attribute[0].g.initializer.append(numpy_helper.from_array(arrays[3], "inner"))
    value = helper.make_tensor("", kinds.FLOAT, [300], arrays[4])
    graph.node.append(helper.make_node("Constant", [], ["node"], value=value))
    return model


def listing_model():
    """Has a weight in each field that lists numbers. Its twin is the arrays by name."""
    numbers = np.random.default_rng(0).integers(-(2**63), 2**63, 600) >> np.arange(600) % 64
    floats = np.random.default_rng(1).normal(size=600)
    arrays = {name: numbers.astype(name) for name in ("int64", "uint64", "int32", "uint32", "int16", "int8")}
    arrays |= {name: floats.astype(name) for name in ("float16", "float32", "float64")}
    arrays |= {"complex64": floats.astype(np.float32).view(np.complex64), "bool": np.tile(floats > 0, 2)}
    weights = [
        helper.make_tensor(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape, array)
        for name, array in arrays.items()
    ]
    arrays |= {"ints": numbers, "floats": arrays["float32"], "node": numbers}
    nodes = [
        helper.make_node("Constant", [], ["ints"], value_ints=numbers.tolist()),
        helper.make_node("Constant", [], ["floats"], value_floats=floats.tolist()),
        helper.make_node("Constant", [], ["node"], value=weights[0]),
    ]
    outputs = [onnx.ValueInfoProto(name=name) for name in arrays]
    graph = helper.make_graph(nodes, "g", [], outputs, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]), arrays


def assert_holds(model, arrays):
    found = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    found |= {
        node.output[0]: numpy_helper.to_array(node.attribute[0].t)
        for node in model.graph.node
        if node.op_type == "Constant"
    }
    for name, array in arrays.items():
        np.testing.assert_array_equal(found[name], array, strict=True)


@pytest.mark.parametrize("seed", [None, *range(12)])
def test_listed_numbers_keep_their_values_in_any_encoding(tmp_path, monkeypatch, seed):
    monkeypatch.setattr("xdsl_npu.interop.onnx.wire._BLOCK_BYTES", 264)
    monkeypatch.setattr("xdsl_npu.interop.onnx.listings.CHUNK_BYTES", 512)
    model, arrays = listing_model()
    encoded = model.SerializeToString() if seed is None else b"".join(Encoder(seed).records(model))
    (tmp_path / "m.onnx").write_bytes(encoded)
    module = api.load(tmp_path / "m.onnx")
    assert_holds(api.to_proto(module), arrays)
    api.save(module, tmp_path / "m.mlir")
    assert_holds(api.to_proto(api.load(tmp_path / "m.mlir")), arrays)


def test_listed_numbers_in_a_carried_node_keep_their_values(tmp_path):
    model, arrays = listing_model()
    inner = helper.make_node(
        "Keep", [], ["y"], domain="custom", t=model.graph.initializer[0], ints=arrays["ints"].tolist()
    )
    model.graph.node.append(inner)
    model.graph.output.append(helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [1]))
    model.opset_import.add(domain="custom", version=1)
    onnx.save(model, tmp_path / "m.onnx")
    (node,) = (node for node in api.to_proto(api.load(tmp_path / "m.onnx")).graph.node if node.domain)
    kept = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    assert kept["ints"] == numpy_helper.to_array(kept["t"]).tolist() == arrays["int64"].tolist()


@pytest.mark.parametrize(
    ("payload", "message"),
    [
        (b"\x01" * 1999, "takes 16000 bytes, but it holds 15992"),
        (b"\x01" * 2000 + b"\x80", "is malformed"),
        (b"\x01" * 1999 + b"\x80" * 10 + b"\x01", "are damaged"),
    ],
    ids=["too few", "cut short", "too long"],
)
def test_a_damaged_list_is_an_error(tmp_path, payload, message):
    model, encoder = parse("g () => (int64[2000] w) {}"), Encoder(0)
    tensor = onnx.TensorProto(name="w", dims=[2000], data_type=onnx.TensorProto.INT64).SerializeToString()
    graph = encoder.delimited(5, tensor + encoder.delimited(7, payload))
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString() + encoder.delimited(7, graph))
    with pytest.raises(api.NpuError, match=message):
        api.to_proto(api.load(tmp_path / "m.onnx"))


@pytest.mark.parametrize("field", ["int64_data", "int32_data", "uint64_data", "value_ints", "value_floats"])
def test_listed_numbers_are_never_all_in_memory(tmp_path, monkeypatch, field):
    monkeypatch.setattr("xdsl_npu.interop.onnx.wire._BLOCK_BYTES", 1 << 12)
    monkeypatch.setattr("xdsl_npu.interop.onnx.listings.CHUNK_BYTES", 1 << 14)
    model, numbers = parse("g () => (w) {}"), range(300_000)
    if field.startswith("value"):
        listed = list(map(float, numbers) if field == "value_floats" else numbers)
        model.graph.node.append(helper.make_node("Constant", [], ["w"], **{field: listed}))
    else:
        code = onnx.TensorProto.DataType.Value(field.removesuffix("_data").upper())
        model.graph.initializer.add(name="w", dims=[len(numbers)], data_type=code, **{field: numbers})
    onnx.save(model, tmp_path / "m.onnx")
    for _ in range(2):  # The first time imports.
        tracemalloc.start()
        api.optimize(module := api.load(tmp_path / "m.onnx"), 3)
        api.save(module, tmp_path / "out.onnx")
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < 2 * len(numbers)
    assert np.array_equal(api.run(api.load(tmp_path / "out.onnx"), {})["w"], numbers)


@pytest.mark.parametrize("seed", range(100))
def test_any_encoding_gives_the_same_model(tmp_path, seed):
    model = weighty_model()
    encoded = b"".join(Encoder(seed).records(model))
    parsed = onnx.ModelProto.FromString(encoded)
    parsed.DiscardUnknownFields()
    assert parsed == model
    (tmp_path / "m.onnx").write_bytes(encoded)
    assert api.to_proto(api.load(tmp_path / "m.onnx")) == api.to_proto(api.from_proto(parsed))


def test_a_short_raw_data_after_a_long_one_wins(tmp_path):
    model, encoder = parse("g () => (float[1] w) {}"), Encoder(0)
    tensor = (
        encoder.delimited(9, bytes(2000)) + numpy_helper.from_array(np.float32([7]), "w").SerializeToString()
    )
    (tmp_path / "m.onnx").write_bytes(
        model.SerializeToString() + encoder.delimited(7, encoder.delimited(5, tensor))
    )
    assert api.run(api.load(tmp_path / "m.onnx"), {})["w"].tolist() == [7]


def test_weights_in_the_usual_encoding_stay_in_the_file(tmp_path):
    onnx.save(weighty_model(), tmp_path / "m.onnx")
    constants = [op for op in api.load(tmp_path / "m.onnx").walk() if op.name == "npu.constant"]
    assert [type(op.data) for op in constants] == [FileData] * 5
