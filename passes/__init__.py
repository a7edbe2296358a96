"""The passes. Each is imported only when it is asked for, which keeps start-up quick."""

from collections.abc import Callable, Mapping
from functools import partial

from xdsl.passes import ModulePass

_NAMES = (
    "npu-analyze-loads",
    "npu-auto-cast",
    "npu-check-device",
    "npu-cut",
    "npu-fit",
    "npu-fold",
    "npu-form-kernels",
    "npu-form-loads",
    "npu-infer-shapes",
    "npu-inline",
    "npu-keep-in-range",
    "npu-mixed-precision",
    "npu-plan-memory",
    "npu-quantize",
    "npu-set-opset",
    "npu-simplify",
    "npu-specialize",
    "npu-start-of-sequence",
    "npu-to-linalg",
)


def _import_pass(name: str) -> type[ModulePass]:
    match name:
        case "npu-analyze-loads":
            from .loads.analyze import AnalyzeLoadsPass as Pass
        case "npu-auto-cast":
            from .precision.auto_cast import AutoCastPass as Pass
        case "npu-check-device":
            from .precision.check_device import CheckDevicePass as Pass
        case "npu-cut":
            from .shapes.cut import CutPass as Pass
        case "npu-fit":
            from .fit.fit import FitPass as Pass
        case "npu-fold":
            from .fold import FoldPass as Pass
        case "npu-form-kernels":
            from .kernels.form import FormKernelsPass as Pass
        case "npu-form-loads":
            from .loads.form import FormLoadsPass as Pass
        case "npu-infer-shapes":
            from .shapes.infer import InferShapesPass as Pass
        case "npu-inline":
            from .inline import InlinePass as Pass
        case "npu-keep-in-range":
            from .fit.ranges import KeepInRangePass as Pass
        case "npu-mixed-precision":
            from .precision.mixed import MixedPrecisionPass as Pass
        case "npu-plan-memory":
            from .kernels.memory.planner import PlanMemoryPass as Pass
        case "npu-quantize":
            from .precision.int8 import QuantizePass as Pass
        case "npu-set-opset":
            from .fit.opset import SetOpsetPass as Pass
        case "npu-simplify":
            from .simplify import SimplifyPass as Pass
        case "npu-specialize":
            from .shapes.specialize import SpecializePass as Pass
        case "npu-start-of-sequence":
            from .start_of_sequence import StartOfSequencePass as Pass
        case "npu-to-linalg":
            from .lowering import ToLinalgPass as Pass
        case _:
            raise KeyError(name)
    return Pass


PASSES: Mapping[str, Callable[[], type[ModulePass]]] = {name: partial(_import_pass, name) for name in _NAMES}
"""For each pass's name, a function that imports and returns its class, as xDSL lists passes."""
