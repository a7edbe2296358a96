"""The stages of a partition, against trying every assignment."""

from itertools import product

import numpy as np
import pytest

from xdsl_npu.passes.fit.partition.stages import Net, assign_stages


def random_problem(seed):
    random = np.random.default_rng(seed)
    count = int(random.integers(1, 9))
    on_host = (random.random(count) < 0.4).tolist()
    sources = [np.flatnonzero(random.random(node) < 0.35).tolist() for node in range(count)]
    readers = ({node, *(r for r in range(count) if node in sources[r])} for node in range(count))
    return on_host, sources, [Net(frozenset(nodes), int(random.integers(1, 100))) for nodes in readers]


def is_valid(stages, on_host, sources):
    is_ordered = all(stages[s] <= stages[node] for node, read in enumerate(sources) for s in read)
    return is_ordered and len({(stage + host) % 2 for stage, host in zip(stages, on_host)}) == 1


def parts_and_bytes(stages, nets):
    spans = [[stages[node] for node in net.nodes] for net in nets]
    return max(stages) + 1, sum(net.size * np.ptp(span) for net, span in zip(nets, spans))


@pytest.mark.parametrize("seed", range(150))
def test_no_assignment_has_fewer_parts_or_then_fewer_bytes(seed):
    on_host, sources, nets = random_problem(seed)
    found = assign_stages(on_host, sources, nets)
    assert is_valid(found, on_host, sources) and set(found) == set(range(max(found) + 1))
    every = (
        stages
        for shift in (0, 1)
        for stages in product(*(range((host + shift) % 2, max(found) + 2, 2) for host in on_host))
        if is_valid(stages, on_host, sources)
    )
    assert parts_and_bytes(found, nets) == min(parts_and_bytes(stages, nets) for stages in every)


def test_a_node_that_grows_its_data_waits_for_its_reader():
    # 0 feeds the host's 1 and also 2, which makes it 100 times as large. 3 reads both.
    nets = [Net(frozenset({0, 1, 2}), 4), Net(frozenset({1, 3}), 4), Net(frozenset({2, 3}), 400)]
    assert assign_stages([False, True, False, False], [[], [0], [0], [1, 2]], nets) == [0, 1, 2, 2]
