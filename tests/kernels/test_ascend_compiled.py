"""Emitted kernels are accepted by Huawei's compiler, and the launcher gives onnxruntime's results."""

import json

import numpy as np
import pytest
from support.ascend import GRAPHS, model_and_inputs, refusal
from support.numpy_launcher import EXAMPLE
from support.oracle import run

from xdsl_npu import api

pytestmark = pytest.mark.ascend


@pytest.mark.parametrize(("name", "precision"), [*((name, None) for name in GRAPHS), ("layer", "fp16")])
def test_accepted_and_right(name, precision, tmp_path):
    pytest.importorskip("ascendnpuir", reason="Huawei's compiler has no wheel for this platform")
    model, inputs = model_and_inputs(name)
    module, folder = api.from_proto(model), tmp_path / "out"
    api.optimize(module, api.pipeline(3, precision=precision, device="ascend910b", fit=True))
    api.save_ascend(module, api.load_device("ascend910b"), folder)
    program = json.loads((folder / "program.json").read_text())
    for kernel, flags in {
        step["kernel"]: step["flags"] for step in program["steps"] if step["kernel"]
    }.items():
        assert refusal(folder / kernel, [*program["compiler_flags"], *flags], tmp_path / kernel) is None
    assert sum(not step["kernel"] for step in program["steps"]) == (name in ("layer", "host_in_the_middle"))
    outputs = EXAMPLE["Launcher"](folder).run(inputs)
    for value, want in zip(model.graph.output, run(model, inputs), strict=True):
        got = outputs[value.name]
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        share = 1e-2 if precision else 1e-5
        np.testing.assert_allclose(got.astype(float), want, rtol=0, atol=share * np.abs(want).max())
