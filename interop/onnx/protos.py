"""ONNX's protobuf classes, without the third of a second that `import onnx` takes."""

import sys
from importlib import import_module, machinery, util
from types import ModuleType
from typing import TYPE_CHECKING


def _load() -> ModuleType:
    """ONNX's generated module, run alone. Protobuf gives the very same classes to a later `import onnx`."""
    package = None if "onnx" in sys.modules else util.find_spec("onnx")
    spec = package and machinery.PathFinder.find_spec("onnx_ml_pb2", package.submodule_search_locations)
    if spec is None or spec.loader is None:
        return import_module("onnx")
    module = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if TYPE_CHECKING:
    from onnx import onnx_ml_pb2 as pb
else:
    pb = _load()

__all__ = ["pb"]
