"""The npu_ort dialect: onnxruntime's own ops, each defined by its expansion into npu ops.

Text finds this package through xDSL's Universe, and ONNX through an entry point.
"""

from xdsl.ir import Dialect

from . import (
    activations,
    attention,
    grouped_attention,
    low_bit_tables,
    low_bit_weights,
    normalization,
    products,
    qlinear,
    quantization,
    rotary,
)

FAMILIES = (
    activations,
    attention,
    grouped_attention,
    low_bit_tables,
    low_bit_weights,
    normalization,
    products,
    qlinear,
    quantization,
    rotary,
)
"""The modules that hold the ops. Each lists its own in `__all__`."""

NPU_ORT = Dialect("npu_ort", [getattr(family, name) for family in FAMILIES for name in family.__all__])

__all__ = ["NPU_ORT"]
