"""For each pass, graphs on which it has real work. scaling.py times these, and a test counts their calls."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from graphs import function_text
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import PassPipeline

from xdsl_npu import api

_INFER = "npu-infer-shapes"
_FIX = 'npu-specialize{dims="batch=1","seq=8"}'
_FIX_VALUES = 'npu-specialize{shapes="arg0=1,8,16" values="arg0=1"}'
_BF16 = "npu-mixed-precision{precision=bf16}"
_KERNELS = "npu-form-kernels{device=ascend910b}"


class Workload(NamedTuple):
    """A pass with its options, a kind of graph, and the passes that prepare the graph.

    `ops` is the size of the smaller graph that is timed. SAMPLES in `spec` stands for a file of inputs.
    """

    spec: str
    kind: str
    before: str = _INFER
    ops: int = 1000

    @property
    def name(self) -> str:
        return self.spec.partition("{")[0]

    def graph(self, ops: int) -> ModuleOp:
        module = api.parse(function_text(self.kind, ops))
        if self.before:
            _applying(self.before)(module)
        return module

    def job(self, folder: Path) -> Callable[[ModuleOp], None]:
        """The function that applies the pass. It keeps a sample in `folder`."""
        samples = folder / "samples.npz"
        np.savez(samples, arg0=np.random.default_rng(0).normal(size=(1, 8, 16)).astype(np.float32))
        return _applying(self.spec.replace("SAMPLES", f'"{samples.as_posix()}"'))


def _applying(spec: str) -> Callable[[ModuleOp], None]:
    passes = PassPipeline.parse_spec(api.register(context := api.create_context()), spec)
    return lambda module: passes.apply(context, module)


WORKLOADS = (
    Workload("npu-inline", "calls", ""),
    Workload('npu-cut{inputs="v1" outputs="result"}', "transformer"),
    Workload(_FIX, "transformer"),
    Workload(_FIX_VALUES, "outputs"),
    Workload(_INFER, "transformer", ""),
    Workload(_INFER, "fan-out", ""),
    Workload("npu-fold", "transformer"),
    Workload("npu-fold", "chain", _FIX_VALUES, 500),
    Workload("npu-simplify{fuse=true}", "transformer"),
    Workload("npu-simplify{fuse=true}", "joined heads"),
    Workload("npu-simplify{fuse=true}", "casts"),
    Workload("npu-set-opset{version=13}", "transformer"),
    Workload(_BF16, "transformer", ops=500),
    Workload("npu-mixed-precision{calibrate=SAMPLES keep-io=false}", "outputs", ops=500),
    Workload("npu-quantize{calibrate=SAMPLES}", "transformer", ops=500),
    Workload("npu-quantize{calibrate=SAMPLES device=hexagon-v75}", "joined heads", ops=300),
    Workload("npu-auto-cast{device=ascend910b}", "joined heads", _BF16, 500),
    Workload("npu-check-device{device=ascend950}", "transformer"),
    Workload("npu-fit{without=Softmax}", "transformer", ops=500),
    Workload("npu-fit{device=kirin9030}", "transformer", _FIX, 500),
    Workload("npu-keep-in-range{calibrate=SAMPLES}", "large squares", ops=300),
    Workload("npu-form-loads", "transformer"),
    Workload("npu-analyze-loads{device=ascend950}", "transformer", f"{_INFER},npu-form-loads"),
    Workload(_KERNELS, "transformer", f"{_FIX},npu-fold"),
    Workload(_KERNELS, "chain", _FIX),
    Workload(_KERNELS, "outputs", _FIX),
    Workload("npu-plan-memory{device=ascend910b}", "transformer", f"{_FIX},npu-fold,{_KERNELS}"),
    Workload("npu-plan-memory", "fan-out", _FIX),
    Workload("npu-start-of-sequence", "fan-out"),
    Workload("npu-to-linalg", "transformer", ops=100),
    Workload("npu-to-linalg", "fan-out", ops=100),
)
