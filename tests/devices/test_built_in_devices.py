"""The three device files against the published tables."""

import pytest

from xdsl_npu.devices import device_names, load_device
from xdsl_npu.dialects.npu import NPU

SCATTERS = {(name, (("reduction", "add"),)) for name in ("scatter_elements", "scatter_nd")}


def ops(names):
    return {(name, ()) for name in names.split()}


def pairs(**targets):
    return {(source, target) for source, names in targets.items() for target in names.split()}


A = SCATTERS | ops(
    "add sub mul div neg mod abs sign exp sqrt reciprocal relu leaky_relu prelu "
    "reduce_sum reduce_max reduce_min reduce_prod arg_max arg_min"
)
B = ops("max min log sinh cosh where trilu")
C = SCATTERS | ops("add sub mul neg")
LEGAL = pairs(f32="f16 bf16 i16 i32 f32", f16="f32 i8", bf16="f32 i32", i16="f32", i32="f32", i8="f16")
COMMON = pairs(
    f32="f32 f16 bf16 i16 i32 i64",
    f16="f32 i32 i16 i8 ui8",
    bf16="f32 i32",
    i64="f32 i32",
    i32="f32 i64 i16",
    i16="f32 f16",
    i8="f16",
    ui8="f16",
)
I32_TO_F16 = pairs(i32="f16")
ONLY_950 = pairs(
    f32="f8E4M3FN f8E5M2",
    i32="ui16 ui8",
    i16="i32 ui32 ui8",
    i8="i16 i32",
    ui8="ui16",
    ui32="ui8 ui16 i16",
    f8E4M3FN="f32",
    f8E5M2="f32",
)


def test_names():
    assert device_names()[:4] == ["ascend910b", "ascend950", "hexagon-v75", "kirin9030"]


@pytest.mark.parametrize(
    ("name", "bf16", "f16"),
    [("ascend910b", A | B, C | {("mod", (("fmod", 1),))}), ("ascend950", A, C), ("kirin9030", A | B, set())],
)
def test_promotions(name, bf16, f16):
    promotions = load_device(name).promotions
    for dtype, expected in (("bf16", bf16), ("f16", f16)):
        assert {(p.op.removeprefix("npu."), p.when) for p in promotions if p.dtype.name == dtype} == expected


@pytest.mark.parametrize(
    ("name", "native", "legal"),
    [
        ("ascend910b", COMMON | I32_TO_F16, LEGAL | I32_TO_F16),
        ("ascend950", COMMON | ONLY_950, LEGAL),
        ("kirin9030", COMMON | I32_TO_F16, LEGAL | I32_TO_F16),
    ],
)
def test_casts(name, native, legal):
    device = load_device(name)
    assert {(a.name, b.name) for a, b in device.native_casts} == native
    assert {(a.name, b.name) for a, b in device.shortening_casts} == legal


@pytest.mark.parametrize(
    ("name", "expected"),
    [("ascend910b", (196608, 2, 0)), ("ascend950", (253952, 4, 5)), ("kirin9030", (131072, 2, 0))],
)
def test_memory(name, expected):
    device = load_device(name)
    assert (device.vector_buffer_bytes, device.copy_dimensions, device.nddma_dimensions) == expected
    assert (device.alignment_bytes, device.max_block_count, device.max_block_bytes) == (32, 4095, 2097151)


def test_composites_are_made_of_ops_that_exist():
    parts = {f"npu.{part}" for op in NPU.operations for part in op.made_of}
    assert "npu.exp" in parts
    assert parts <= {op.name for op in NPU.operations}
