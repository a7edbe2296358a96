"""The traps in tests/cases. The fp16 ones are also in tests/precision."""

import numpy as np
import pytest
from support.cases import CASES, load_case
from support.oracle import optimised, run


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
    assert interface(result) == interface(model)
    for feed in feeds:
        for got, want in zip(run(result, feed), run(model, feed), strict=True):
            np.testing.assert_allclose(got, want, 1e-5, 1e-5, strict=True)
