"""ONNX to npu and back. No other code knows protobuf or how opsets differ."""

from .exporter import to_proto
from .importer import from_proto
from .storage import load_onnx, save_onnx

__all__ = ["from_proto", "load_onnx", "save_onnx", "to_proto"]
