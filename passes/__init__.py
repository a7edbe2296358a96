"""The passes. Each is imported only when it is asked for."""

from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module

from xdsl.passes import ModulePass

_CLASSES = {
    "npu-analyze-loads": "analyze_loads:AnalyzeLoadsPass",
    "npu-auto-cast": "auto_cast:AutoCastPass",
    "npu-check-device": "check_device:CheckDevicePass",
    "npu-fold": "fold:FoldPass",
    "npu-form-loads": "form_loads:FormLoadsPass",
    "npu-infer-shapes": "infer_shapes:InferShapesPass",
    "npu-mixed-precision": "mixed_precision:MixedPrecisionPass",
    "npu-simplify": "simplify:SimplifyPass",
    "npu-specialize": "specialize:SpecializePass",
    "npu-start-of-sequence": "start_of_sequence:StartOfSequencePass",
    "npu-to-linalg": "to_linalg:ToLinalgPass",
}


def _load(place: str) -> type[ModulePass]:
    module, name = place.split(":")
    return getattr(import_module(f".{module}", __name__), name)


PASSES: Mapping[str, Callable[[], type[ModulePass]]] = {
    name: partial(_load, place) for name, place in _CLASSES.items()
}
