import itertools
import math
from dataclasses import replace
from random import Random

import numpy as np
import pytest
from support.loads import numpy_view, random_layout

from xdsl_npu.devices import device_names, load_device
from xdsl_npu.dialects.npu import OpError, RunError, dims, dtypes
from xdsl_npu.dialects.npu.loads import Layout
from xdsl_npu.passes.loads.analyze import plan_copy

ASCEND_910B, ASCEND_950 = load_device("ascend910b"), load_device("ascend950")
# Limits this tight are met by layouts small enough to try by the hundred.
TINY = replace(ASCEND_910B, name="tiny", vector_buffer_bytes=300, max_block_count=5, max_block_bytes=41)
WITH_MEMORY = [name for name in device_names() if load_device(name).vector_buffer_bytes]
DEVICES = [
    *map(load_device, WITH_MEMORY),
    TINY,
    replace(TINY, name="tiny-nddma", copy_dimensions=3, nddma_dimensions=2, alignment_bytes=16),
    replace(TINY, name="tiny-linear", copy_dimensions=1, vector_buffer_bytes=24),
]
WIDTHS = [dtypes.I8, dtypes.I16, dtypes.I32, dtypes.I64]


def assert_within_limits(transfer, plan, device):
    assert all(stride >= 0 for stride in transfer.source_strides)
    assert transfer.block_bytes >= 1 and all(count >= 1 for count in transfer.counts)
    if plan.copy == "nddma":
        assert len(transfer.counts) <= device.nddma_dimensions
    else:
        assert 1 + len(transfer.counts) <= device.copy_dimensions
        assert transfer.block_bytes <= device.max_block_bytes
        assert all(count <= device.max_block_count for count in transfer.counts)
        assert all(stride >= transfer.block_bytes for stride in transfer.source_strides)


def byte_addresses(start, counts, strides, block_bytes):
    steps = np.ix_(*(np.arange(count) * stride for count, stride in zip(counts, strides)), range(block_bytes))
    return (start + sum(steps)).ravel()


def execute(plan, memory, device, sizes):
    """Runs each descriptor on a byte buffer, and collects each tile from where the plan says it lies."""
    source = memory.view(np.uint8)
    result = np.zeros([dims.evaluate(size, sizes) for size in plan.sizes], memory.dtype)
    transfers = padding = 0
    for tile in plan.tiles(sizes):
        buffer, writes = np.zeros(device.vector_buffer_bytes, np.uint8), 0
        for transfer in tile.transfers:
            assert_within_limits(transfer, plan, device)
            read = byte_addresses(
                transfer.source, transfer.counts, transfer.source_strides, transfer.block_bytes
            )
            write = byte_addresses(
                transfer.buffer, transfer.counts, transfer.buffer_strides, transfer.block_bytes
            )
            assert read.min() >= 0 and write.min() >= 0
            buffer[write] = source[read]
            writes += len(write)
        held = np.ndarray(tile.shape, memory.dtype, buffer, 0, plan.buffer_strides)
        assert writes == held.nbytes
        result[tuple(slice(at, at + size) for at, size in zip(tile.origin, tile.shape))] = held
        transfers += len(tile.transfers)
        if plan.copy in ("aligned", "loops", "transposed"):
            row, outer = tile.shape[plan.block_axis], np.delete(plan.buffer_strides, plan.block_axis)
            assert not (outer % device.alignment_bytes).any()
            padding += math.prod(tile.shape) // row * (-row * memory.itemsize % device.alignment_bytes)
        if plan.copy == "transposed":
            assert 2 * (write.max() + 1) <= device.vector_buffer_bytes
    assert transfers == dims.evaluate(plan.transfers, sizes)
    assert padding == dims.evaluate(plan.padding_bytes, sizes)
    return result


def assert_copies(layout, elements, dtype, device, sizes=None):
    plan, sizes = plan_copy(layout, dtype, device), sizes or {}
    layout = layout.map(lambda dim: dims.evaluate(dim, sizes))
    memory = np.frombuffer(np.random.default_rng(0).bytes(elements * dtype.bits // 8), dtype.numpy)
    copied = execute(plan, memory, device, sizes)
    if 0 in layout.repeats:
        assert copied.size == 0
    else:
        once = [1 if axis in plan.broadcast else size for axis, size in zip(layout.axes, layout.repeats)]
        assert np.array_equal(
            np.broadcast_to(copied.reshape(once), layout.repeats), numpy_view(memory, layout)
        )
    return plan


@pytest.mark.parametrize("device", DEVICES, ids=lambda device: device.name)
def test_descriptors_copy_what_numpy_views(device):
    random, kinds = Random(device.name), set()
    for _ in range(120):
        kinds.add(assert_copies(*random_layout(random, 12), random.choice(WIDTHS), device).copy)
    if device.vector_buffer_bytes >= 2 * device.alignment_bytes:
        strided = {"loops", "transposed"} if device.transposes_on_chip else {"loops"}
        assert kinds == {"compact", "aligned", *({"nddma"} if device.nddma_dimensions else strided)}


@pytest.mark.parametrize("name", WITH_MEMORY)
def test_layouts_past_the_real_limits(name):
    for repeats, strides in [
        ([70_000], [1]),
        ([9000], [3]),
        ([9000, 3], [5, 1]),
        ([2, 5000, 3], [3, 6, 1]),
        ([3, 30_001], [1, 3]),
        ([40, 50, 33], [33, 1320, 1]),
    ]:
        elements = 1 + sum((size - 1) * stride for size, stride in zip(repeats, strides))
        assert (
            assert_copies(Layout.strided(repeats, strides), elements, dtypes.I32, load_device(name)).transfers
            > 1
        )


@pytest.mark.parametrize("device", [ASCEND_910B, ASCEND_950, TINY], ids=lambda device: device.name)
def test_a_symbolic_plan_is_right_at_every_size(device):
    m, n = dims.symbol("m"), dims.symbol("n")
    for layout in [
        Layout.strided([m, n], [n, 1]),
        Layout.strided([m, n], [2 * n, 1], n),
        Layout.strided([n, m], [1, n]),
        Layout.strided([m, 2, n], [n, m * n, 1]),
        Layout.strided([m, n], [-n, 1], m * n),
        Layout.strided([3, n], [m, 1]),
    ]:
        for rows, columns in itertools.product([0, 1, 3], [0, 1, 130]):
            plan = assert_copies(layout, 800, dtypes.I16, device, {"m": rows, "n": columns})
            assert plan.depends_on == ("m", "n")
    with pytest.raises(RunError, match="needs a value for each of: m, n"):
        next(plan.tiles({"m": 1}))


@pytest.mark.parametrize(
    ("repeats", "strides", "on_910b", "on_950"),
    [
        pytest.param([8, 64, 96], [6144, 96, 1], 1, 1, id="contiguous, filling the smaller buffer"),
        pytest.param([49153], [1], 2, 1, id="one element more"),
        pytest.param([100, 50], [999, 1], 1, 1, id="block of rows"),
        pytest.param([4, 25, 1, 50], [2500, 100, 7, 1], 1, 1, id="rows that merge"),
        pytest.param([4095, 2], [3, 1], 1, 1, id="most rows in a descriptor"),
        pytest.param([4096, 2], [3, 1], 2, 2, id="one row more"),
        pytest.param([12, 128, 32], [32, 384, 1], 12, 1, id="attention heads"),
        pytest.param([12, 32, 128], [32, 1, 384], 2, 1, id="transposed heads"),
        pytest.param([1000, 2, 8], [8, 9000, 1], 2, 1, id="the longer axis is the block count"),
        pytest.param([2] * 6, [1, 2, 4, 8, 16, 32], 16, 2, id="more axes than NDDMA has"),
        pytest.param([500, 64], [0, 1], 1, 1, id="broadcast"),
        pytest.param([10, 64], [-64, 1], 10, 10, id="rows in reverse"),
        pytest.param([10, 64], [8, 1], 10, 10, id="overlapping rows"),
        pytest.param([3, 0], [1, 5], 0, 0, id="empty"),
        pytest.param([], [], 1, 1, id="scalar"),
    ],
)
def test_transfer_counts(repeats, strides, on_910b, on_950):
    layout = Layout.strided(repeats, strides, 1000)
    assert [plan_copy(layout, dtypes.F32, chip).transfers for chip in (ASCEND_910B, ASCEND_950)] == [
        on_910b,
        on_950,
    ]


def test_a_transposed_load_is_by_rows_only_on_a_chip_that_can_turn_them():
    keys = Layout.strided([12, 32, 128], [32, 1, 384])
    turned = assert_copies(keys, 49152, dtypes.I16, ASCEND_910B)
    assert (turned.copy, turned.transfers, turned.block_bytes) == ("transposed", 1, 768)
    picked = assert_copies(keys, 49152, dtypes.I16, replace(ASCEND_910B, transposes_on_chip=False))
    assert (picked.copy, picked.transfers, picked.block_bytes) == ("loops", 384, 2)


def test_an_element_that_no_block_holds():
    with pytest.raises(OpError, match="one f32 element is more than tiny can copy or hold"):
        plan_copy(Layout.contiguous([4]), dtypes.F32, replace(TINY, max_block_bytes=2))
