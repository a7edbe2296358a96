"""Ops in element types that a device lacks, and integers that it computes in fewer bits."""

from functools import partial

import numpy as np
import pytest
from support.oracle import op_types, run
from support.small_devices import device_file, feed_for, fit, model_of

from xdsl_npu import api
from xdsl_npu.interop.onnx.importer import from_proto
from xdsl_npu.passes.fit.partition.plan import plan_parts
from xdsl_npu.reports.host import host_nodes


def assert_close(got, wanted, tolerance):
    for actual, expected in zip(got, wanted, strict=True):
        np.testing.assert_allclose(actual, expected, tolerance, tolerance, strict=True)


def reasons(model, device):
    function, device = api.entry_function(from_proto(model)), api.load_device(device)
    return {node.node: node.why for node in host_nodes(function, plan_parts(function, device), device)}


@pytest.mark.parametrize(
    ("kind", "dtype", "note", "tolerance"),
    [("double", "f8", "f64 ops in f32, which rounds more", 1e-6), ("float16", "f2", "f16 ops in f32", 4e-3)],
)
def test_floats_are_computed_in_f32_between_two_casts(kind, dtype, note, tolerance, tmp_path):
    body = "a = Mul(x, c) r = Reshape(a, s) t = Transpose(r) y = Softmax(t)"
    model = model_of(f"{kind}[2,6] x", body, f"{kind} y", c=np.array(0.3, dtype), s=[3, 4])
    found = fit(model, device_file(tmp_path), compare=partial(assert_close, tolerance=tolerance))
    assert op_types(found.model) == ["Cast", "Mul", "Reshape", "Transpose", "Softmax", "Cast"]
    assert [note in line for line in found.notes] == [True]


def test_no_value_is_rounded_to_a_float_that_the_device_lacks(tmp_path):
    model = model_of("float[4] x", "b = Cast<to=16>(x) r = Reshape(b, s) y = Cast<to=1>(r)", s=[2, 2])
    found = fit(model, device_file(tmp_path))
    assert op_types(found.model) == ["Reshape"]
    assert found.notes == ["computes bf16 ops in f32, which rounds less"]


@pytest.mark.parametrize(
    ("body", "c", "why"),
    [
        ("y = Mul(x, c)", 1e300, "f32 can't hold its constant 1e+300"),
        ("y = Add(x, c)", 1e-300, "f32 can't hold its constant 1e-300"),
        ("t = Sign(x) m = Mul(t, c) y = Mul(m, m)", 2.0**100, "its values may be beyond f32"),
    ],
)
def test_f64_stays_where_f32_is_too_small(body, c, why, tmp_path):
    model, device = model_of("double[4] x", body, "double y", c=c), device_file(tmp_path)
    assert len([op for op in fit(model, device).on_host if op.name != "npu.cast"]) == 1
    assert why in reasons(model, device)["y"]


def extremes(model, bits):
    largest = 2**bits - 1
    return [
        {name: np.full_like(x, end) for name, x in feed_for(model).items()} for end in (-largest, largest)
    ]


@pytest.mark.parametrize(
    ("body", "bits"),
    [
        ("y = Transpose(ids)", 31),
        ("y = Neg(ids)", 31),
        ("y = Add(ids, ids)", 30),
        ("y = Mul(ids, c)", 21),
        ("y = CumSum(ids, one)", 28),
        ("y = ReduceSum(ids)", 27),
        ("m = Mod(ids, c) y = Mul(m, m)", 31),
        ("d = Div(ids, c) y = Mul(d, c)", 31),
        ("k = Clip(ids, one, c) y = Mul(k, k)", 31),
    ],
)
def test_i64_is_narrowed_under_the_weakest_assumption(body, bits, tmp_path):
    constants = {name: n for name, n in {"c": 1000, "one": 1}.items() if f" {name}" in body}
    model = model_of("int64[2,8] ids", body, "int64 y", **constants)
    found = fit(model, device_file(tmp_path), [feed_for(model), *extremes(model, bits)])
    assert found.inner_host_ops == []
    assert op_types(found.model).count("Cast") == 2
    assert [f"assumes that 'ids' is within ±2^{bits}," in note for note in found.notes] == [True]


def test_the_assumption_names_only_the_inputs_that_it_needs(tmp_path):
    inputs, body = "int64[4] a, int64[4] b, int64[4] c", "y = Max(a, c) z = Mul(b, b)"
    (note,) = fit(model_of(inputs, body, "int64 y, int64 z"), device_file(tmp_path)).notes
    assert note.startswith("assumes that 'a' and 'c' are within ±2^31")


@pytest.mark.parametrize(
    "body",
    [
        "p = Greater(x, h) i = Cast<to=7>(p) s = CumSum(i, one) m = Mul(s, i) y = Cast<to=1>(m)",
        "i = ArgMax<axis=1>(x) m = Mul(i, i) y = Cast<to=1>(m)",
        "i = ArgMin<axis=-1, select_last_index=1, keepdims=0>(x) y = Gather<axis=1>(x, i)",
        "k = Clip(x, h, top) i = Cast<to=7>(k) y = Gather<axis=1>(x, i)",
    ],
)
def test_proven_ranges_need_no_assumption(body, tmp_path):
    numbers = {"h": np.float32(0.5), "top": np.float32(7), "one": 1}
    model = model_of("float[3,8] x", body, **{name: n for name, n in numbers.items() if f" {name}" in body})
    found = fit(model, device_file(tmp_path), [feed_for(model), {"x": np.ones((3, 8), "f4")}])
    assert (found.on_host, found.notes) == ({}, [])


HASH = model_of(
    "int64[6] ids",
    "h = Mul(ids, big) m = Mod(h, rows) e = Gather(table, m) y = Relu(e)",
    big=2654435761,
    rows=5,
    table=np.arange(5, dtype="f4"),
)


def test_an_op_that_may_pass_32_bits_stays_in_i64(tmp_path):
    found = fit(HASH, device := device_file(tmp_path), extremes(HASH, 30))
    assert [op.name for op in found.on_host] == ["npu.mul", "npu.mod", "npu.cast"]
    assert found.notes == []
    assert "can't be shown to fit i32" in reasons(HASH, device)["h"]


def test_a_device_that_computes_i64_in_i32_gets_no_op_that_may_pass_that():
    found = fit(HASH, "hexagon-v75")
    assert [(op.name, why.kind) for op, why in found.on_host.items()] == [
        ("npu.mul", "range"),
        ("npu.mod", "type"),
    ]
    assert ["node 'h'" in note for note in found.notes if "past i32" in note] == [True]
    assert "the device computes it in i32" in reasons(HASH, "hexagon-v75")["h"]


def test_a_device_that_computes_i64_in_i32_states_its_assumption():
    (note,) = fit(model_of("int64[6] ids", "y = Add(ids, ids)", "int64 y"), "hexagon-v75").notes
    assert note.startswith("assumes that 'ids' is within ±2^30")


@pytest.mark.parametrize("kind", ["int8", "uint8", "int16"])
def test_small_integers_wrap_around_as_before(kind, tmp_path):
    model = model_of(f"{kind}[64] x", "m = Mul(x, x) a = Add(m, x) t = Abs(a) y = Sub(t, m)", f"{kind} y")
    x = feed_for(model)["x"]
    feed = {"x": np.linspace(np.iinfo(x.dtype).min, np.iinfo(x.dtype).max, 64).astype(x.dtype)}
    found = fit(model, device_file(tmp_path), [feed])
    assert (found.inner_host_ops, found.notes) == ([], [])


def test_a_cast_between_two_types_that_the_device_lacks_is_skipped(tmp_path):
    model = model_of("int8[2,8] x", "w = Cast<to=7>(x) y = Mul(w, w)", "int64 y")
    found = fit(model, device_file(tmp_path))
    assert (op_types(found.model), found.inner_host_ops, found.notes) == (["Cast", "Mul", "Cast"], [], [])


ON_HEXAGON = {
    "i64 transpose": model_of("int64[2,3,4] x", "y = Transpose(x)", "int64 y"),
    "i64 to bool": model_of("int64[2,40] x", "y = Cast<to=9>(x)", "bool y"),
    "i32 to bool": model_of("int32[2,40] x", "y = Cast<to=9>(x)", "bool y"),
    "f32 to i64": model_of("float[2,8] x", "y = Cast<to=7>(x)", "int64 y"),
    "i32 slice": model_of("int32[2,3,4] x", "y = Slice(x, b, e)", "int32 y", b=[1, 1], e=[2, 3]),
    "i64 at rank 5": model_of(
        "int64[6,8] x",
        "r = Reshape(x, s) a = Abs(r) y = ReduceMax<keepdims=0>(a, z)",
        "int64 y",
        s=[2, 3, 2, 2, 2],
        z=[1],
    ),
    "neg": model_of("int32[2,8] x", "y = Neg(x)", "int32 y"),
    "sign": model_of("int64[2,40] x", "y = Sign(x)", "int64 y"),
    "mod": model_of("int32[2,40] x", "y = Mod(x, c)", "int32 y", c=np.int32([[7], [-7]])),
    "fmod": model_of("int64[2,40] x", "y = Mod<fmod=1>(x, c)", "int64 y", c=[[7], [-7]]),
    "pow": model_of("int32[2,8] x", "y = Pow(x, c)", "int32 y", c=np.int32(5)),
    "clip": model_of("int32[2,8] x, int32 top", "y = Clip(x, , top)", "int32 y"),
    "ui8 add": model_of("uint8[2,8] x", "m = Mul(x, x) y = Add(m, x)", "uint8 y"),
    "bool pad": model_of("bool[2,8] x", "y = Pad(x, p)", "bool y", p=[1, 0, 0, 2]),
}


@pytest.mark.parametrize("name", ON_HEXAGON)
def test_hexagon_takes_all_of(name):
    assert fit(ON_HEXAGON[name], "hexagon-v75").on_host == {}


def test_the_two_casts_from_a_float_to_i64_are_kept_apart():
    assert op_types(fit(ON_HEXAGON["f32 to i64"], "hexagon-v75").model) == ["Cast", "Max", "Cast"]


def test_an_integer_op_is_not_rounded_by_way_of_f64(tmp_path):
    model = model_of("int32[2] x, int32[2] n", "y = Pow(x, n)", "int32 y")
    device = device_file(tmp_path, runs='[runs.ops]\ncast = {}\npow = { types = ["f32"] }')
    found = fit(model, device, [{"x": np.int32([3, 7]), "n": np.int32([19, 11])}])
    assert (op_types(found.model), found.notes) == (["Pow"], [])


def test_a_choice_among_booleans_is_made_in_another_type():
    model = model_of("bool[2,2,2] c, bool[2,2,2] a, bool[2,2,2] b", "y = Where(c, a, b)", "bool y")
    found = fit(model, "hexagon-v75", feeds=[])
    c, a, b = np.indices((2, 2, 2), bool)
    assert found.on_host == {}
    np.testing.assert_array_equal(
        run(found.model, {"c": c, "a": a, "b": b})[0], np.where(c, a, b), strict=True
    )
