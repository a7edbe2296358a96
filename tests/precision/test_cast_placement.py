"""The minimum cut against trying every assignment."""

import math
import random
from itertools import product

import pytest
from support.float_graphs import PLAIN, after, casts, random_graph

from xdsl_npu.dialects.npu.core.graphs import entry_function
from xdsl_npu.passes.precision.auto_cast import AutoCastPass
from xdsl_npu.passes.precision.casts.min_cut import NARROW, Net, narrow_nodes
from xdsl_npu.passes.precision.mixed import MixedPrecisionPass


def size(value):
    return math.prod(value.type.get_shape())


def is_float(value):
    return "f" in str(value.type.element_type)


def float_ops(module):
    return [op for op in entry_function(module).body.ops if op.results and is_float(op.results[0])]


def cost(module, sides, outside):
    """The elements converted when each op is on its side, and arguments and results are on `outside`."""
    values = [*entry_function(module).args, *(op.results[0] for op in sides)]
    return sum(
        size(value)
        for value in filter(is_float, values)
        if any(sides.get(use.operation, outside) != sides.get(value.owner, outside) for use in value.uses)
    )


def least_cost(module, sides, outside):
    """None among `sides` is free."""
    free = [op for op, side in sides.items() if side is None]
    choices = product(("narrow", "wide"), repeat=len(free))
    return min(cost(module, sides | dict(zip(free, choice)), outside) for choice in choices)


def cost_of_casting_around(ops):
    return sum(size(value) for op in ops for value in (*op.operands, *op.results) if is_float(value))


def converted(module):
    return sum(size(cast.result) for cast in casts(entry_function(module)))


def test_mixed_precision_converts_the_least():
    gains = 0
    for seed in range(40):
        module, conversion = random_graph(seed, "f32", (*PLAIN, "mat_mul"), length=9), MixedPrecisionPass()
        sides = {
            op: None if decision.cause == "placement" else "narrow" if decision.dtype == "f16" else "wide"
            for op, decision in zip(float_ops(module), conversion.decisions(module))
        }
        actual = converted(after(conversion, module))
        assert actual == least_cost(module, sides, "wide"), seed
        assert actual <= cost_of_casting_around(op for op, side in sides.items() if side == "narrow")
        uniform = ({op: side or free for op, side in sides.items()} for free in ("narrow", "wide"))
        gains += all(actual < cost(module, choice, "wide") for choice in uniform)
    assert gains > 4


def test_auto_cast_converts_the_least():
    kinds = {"npu.tanh": "narrow", "npu.mat_mul": "narrow", "npu.neg": "wide", "npu.max": "wide"}
    kinds["npu.softmax"], gains = "wide", 0
    for seed in range(50):
        module = random_graph(seed, "bf16", PLAIN)
        sides = {op: kinds.get(op.name) for op in float_ops(module)}
        actual = converted(after(AutoCastPass("ascend910b"), module))
        assert actual == least_cost(module, sides, "narrow"), seed
        assert actual <= cost_of_casting_around(op for op, side in sides.items() if side == "wide")
        gains += actual < cost(module, {op: side or "narrow" for op, side in sides.items()}, "narrow")
    assert gains > 10


@pytest.mark.parametrize("base", [0, 2**45])
def test_the_cut_is_exact_past_32_bits(base):
    draw = random.Random(base)
    for _ in range(60):
        nodes = range(draw.randint(4, 9))
        nets = [
            Net(frozenset(draw.sample(nodes, draw.randint(2, 4))), base + draw.randint(0, 9))
            for _ in range(9)
        ]

        def split(narrow, nets=nets):
            return sum(net.size for net in nets if net.nodes & narrow and net.nodes - narrow)

        choices = product(*((NARROW, node) for node in nodes[2:]))
        best = min(split({NARROW, *choice}) for choice in choices)
        assert split(narrow_nodes(len(nodes), nets, nodes[2::2])) == best
