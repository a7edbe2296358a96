"""The passes. Each is imported only when it is asked for."""

from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module

from xdsl.passes import ModulePass

_CLASSES = {
    "npu-analyze-loads": "loads.analyze:AnalyzeLoadsPass",
    "npu-auto-cast": "precision.auto_cast:AutoCastPass",
    "npu-check-device": "precision.check_device:CheckDevicePass",
    "npu-fold": "fold:FoldPass",
    "npu-form-loads": "loads.form:FormLoadsPass",
    "npu-infer-shapes": "shapes.infer:InferShapesPass",
    "npu-mixed-precision": "precision.mixed:MixedPrecisionPass",
    "npu-simplify": "simplify:SimplifyPass",
    "npu-specialize": "shapes.specialize:SpecializePass",
    "npu-start-of-sequence": "start_of_sequence:StartOfSequencePass",
    "npu-to-linalg": "lowering:ToLinalgPass",
}


def _load(place: str) -> type[ModulePass]:
    module, name = place.split(":")
    return getattr(import_module(f".{module}", __name__), name)


PASSES: Mapping[str, Callable[[], type[ModulePass]]] = {
    name: partial(_load, place) for name, place in _CLASSES.items()
}
