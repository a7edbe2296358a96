"""Forming keeps results and order on random graphs, changes nothing the second time, and scales."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from support.kernel_graphs import KernelGraph
from support.oracle import run
from support.random_checks import assert_same, graph_of, runs_of
from xdsl.context import Context

from xdsl_npu import api
from xdsl_npu.devices.abilities import Abilities, Form
from xdsl_npu.devices.kernel_rules import KernelRules, Kind
from xdsl_npu.dialects.npu import dtypes, ops
from xdsl_npu.dialects.npu.support.locations import Origin
from xdsl_npu.passes.base import map_graphs
from xdsl_npu.passes.kernels.form import form_kernels
from xdsl_npu.passes.kernels.steps import Role, role_of
from xdsl_npu.passes.start_of_sequence import StartOfSequencePass
from xdsl_npu.reports.kernels import kernels_report

ASCEND, EVERY_KIND = api.load_device("ascend910b"), frozenset(Kind)
# The graphs have splits too, which --fit would turn into slices for this chip.
SPLITS = dict.fromkeys(["npu.split", "npu.unpack"], (Form(),))
ASCEND = replace(ASCEND, abilities=replace(ASCEND.abilities, ops={**ASCEND.abilities.ops, **SPLITS}))
GENEROUS = KernelRules(
    64, 64, 64, 3, EVERY_KIND, EVERY_KIND, EVERY_KIND, EVERY_KIND, False, dtypes.NUMERIC, least_block_bytes=1
)
DEVICES = [
    ASCEND,
    replace(ASCEND, abilities=Abilities(), kernels=GENEROUS),
    replace(ASCEND, kernels=replace(GENEROUS, max_ops=4, max_inputs=3, max_outputs=2)),
]


def form(module, device):
    map_graphs(module, lambda graph: form_kernels(graph, device))
    api.verify(module)
    return api.to_text(module)


def computed_names(op):
    """The node names in `op`, but for views: those may be copied, and so run more than once."""
    inner = op.nodes if isinstance(op, ops.KernelOp) else [op]
    return {Origin.of(node.location).node for node in inner if role_of(node) is Role.HOST}


def predecessors(module):
    """For each node's name, the names of the nodes that data and control edges put no later than it."""
    reached = {}
    for op in api.entry_function(module).body.ops:
        own = {"start"} if isinstance(op, ops.StartOfSequenceOp) else computed_names(op)
        reached[op] = own.union(*(reached.get(value.owner, ()) for value in op.operands))
    return {name: before for op, before in reached.items() for name in computed_names(op)}


@pytest.mark.parametrize("seed", range(60))
def test_forming_keeps_results_and_order(seed):
    graph, device = KernelGraph(seed), DEVICES[seed % 3]
    module = api.parse(api.to_text(graph.module))
    if seed % 2:
        StartOfSequencePass().apply(Context(), module)
    order = predecessors(module)
    text = form(module, device)
    assert form(module, device) == text == api.to_text(api.parse(text))

    new_order = predecessors(module)
    assert new_order.keys() == order.keys() and all(order[name] <= new_order[name] for name in order)
    for results in (api.run(module, graph.feed).values(), run(api.to_proto(module), graph.feed)):
        for got, want in zip(results, graph.expected, strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4)

    rules = device.kernels
    for op in api.entry_function(module).body.ops:
        assert role_of(op) is not Role.HOST or isinstance(op, ops.GatherOp)
        if isinstance(op, ops.KernelOp):
            assert len(op.nodes) <= rules.max_ops and len(op.values) <= rules.max_inputs
            assert len(op.results) <= rules.max_outputs
            assert sum(isinstance(node, ops.MatMulOp) for node in op.nodes) <= rules.max_products
    # No pair is left that the rules would have let fuse.
    assert "the rules allow it" not in kernels_report(module, device).text


@pytest.mark.parametrize("seed", range(16))
def test_forming_keeps_what_onnxruntime_gives_at_any_size(seed):
    """These graphs have symbolic sizes, branches, sequences and carried ops."""
    graph = graph_of(seed)
    module = api.from_proto(graph.model)
    text = form(module, DEVICES[1])
    assert form(module, DEVICES[1]) == text
    exported = api.to_proto(api.parse(text))
    for _, feed, values in runs_of(graph):
        for output, got in zip(exported.graph.output, run(exported, feed), strict=True):
            assert_same(output.name, got, values[output.name], 1e-6 if graph.is_rounded(output.name) else 0)


def chain(size):
    return [f"%v{i + 1} = npu.neg %v{i}" for i in range(size)]


def fan(size):
    """One value that every layer reads, as an attention mask is."""
    layers = [f"%p{i} = npu.mat_mul %v{i}, %v0|%v{i + 1} = npu.add %p{i}, %mask" for i in range(size)]
    return ["%mask = npu.neg %v0", *"|".join(layers).split("|")]


def skips(size):
    """Each op of the second half reads one of the first, across a long run of steps, as in a U-Net."""
    down = [f"%p{i} = npu.mat_mul %v{i}, %v0|%v{i + 1} = npu.neg %p{i}" for i in range(size // 2)]
    up = [f"%p{i} = npu.mat_mul %v{i}, %v0|%s{i} = npu.neg %v{size - i}" for i in range(size // 2, size)]
    up = [f"{pair}|%v{i + 1} = npu.add %p{i}, %s{i}" for i, pair in enumerate(up, size // 2)]
    return "|".join(down + up).split("|")


def calls_to_form(lines, size):
    matrix = "tensor<8x8xf32>"
    body = "\n".join(f"{line} : {matrix}" for line in [*lines, f"func.return %v{size}"])
    function = api.entry_function(api.parse(f"func.func @main(%v0: {matrix}) -> {matrix} {{\n{body}\n}}"))
    calls = 0

    def count(frame, event, argument):
        nonlocal calls
        calls += 1

    sys.setprofile(count)
    try:
        form_kernels(function, ASCEND)
    finally:
        sys.setprofile(None)
    return calls


@pytest.mark.parametrize("shape", [chain, fan, skips])
def test_four_times_the_ops_take_about_four_times_the_calls(shape, monkeypatch):
    # A low limit lets small graphs reach the size from which it holds.
    monkeypatch.setattr("xdsl_npu.passes.kernels.forming.order.SEARCH_LIMIT", 32)
    small, large = (calls_to_form(shape(size), size) for size in (128, 512))
    assert large < 4.6 * small
