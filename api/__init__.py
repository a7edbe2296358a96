"""The Python API. docs/embedding.md is its manual, and `xdsl_npu.dialects.npu` holds the ops."""

from ..devices import Device, device_names, load_device
from ..dialects.npu.core.graphs import entry_function
from ..dialects.npu.core.verify import verify
from ..dialects.npu.rewrite.editor import Editor
from ..dialects.npu.rewrite.pattern import Pattern
from ..dialects.npu.support.errors import NpuError
from ..interop.context import create_context
from ..interop.onnx.importer import from_proto
from ..interpreter.xdsl_functions import NpuFunctions, from_shaped_array, to_shaped_array
from ..passes.base import NpuPass
from ..passes.kernels.memory.plan import Buffer, MemoryPlan, memory_plan
from ..reports.loads import LoadInfo
from ..reports.loads import ranked_loads as analyze_loads
from ..reports.shapes import LostSize, ShapeAnalysis, analyze_shapes
from .files import load, parse, save, save_ascend, save_parts, to_proto, to_text
from .plotting import plot, plot_diff
from .running import apply_patterns, optimize, pipeline, register, run

__all__ = [
    "Buffer",
    "Device",
    "Editor",
    "LoadInfo",
    "LostSize",
    "MemoryPlan",
    "NpuError",
    "NpuFunctions",
    "NpuPass",
    "Pattern",
    "ShapeAnalysis",
    "analyze_loads",
    "analyze_shapes",
    "apply_patterns",
    "create_context",
    "device_names",
    "entry_function",
    "from_proto",
    "from_shaped_array",
    "load",
    "load_device",
    "memory_plan",
    "optimize",
    "parse",
    "pipeline",
    "plot",
    "plot_diff",
    "register",
    "run",
    "save",
    "save_ascend",
    "save_parts",
    "to_proto",
    "to_shaped_array",
    "to_text",
    "verify",
]
