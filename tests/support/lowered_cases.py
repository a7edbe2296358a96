"""Lowers ONNX's node cases to older opsets, and runs them in onnxruntime."""

import os
import zlib

import numpy as np
import onnx
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, NotImplemented

from xdsl_npu import api

from .sessions import session

OPSETS = (11, 13, 17)
EVERY = int(os.environ.get("NPU_LOWER_EVERY", "12"))
"""One in so many pairs of a case and an opset is tried. 1 tries all."""
# Some cases allow no absolute error near 0, where onnxruntime's own kernels have one.
_FLOOR = 1e-6


def _is_plain(value):
    """Whether onnxruntime takes and gives `value` as an array of numbers."""
    return (
        isinstance(value, np.ndarray | np.generic)
        and value.dtype.kind in "biuf"
        and value.dtype.isbuiltin == 1
    )


def _run(model, inputs):
    return session(model).run(None, {name: np.asarray(value) for name, value in inputs.items()})


def _match(case, outputs, expected):
    for got, want in zip(outputs, expected, strict=True):
        rtol, atol = (case.rtol, max(case.atol, _FLOOR)) if want.dtype.kind == "f" else (0, 0)
        is_like = (got.dtype, got.shape) == (want.dtype, want.shape)
        if not (is_like and np.allclose(got, want, rtol, atol, equal_nan=True)):
            return False
    return True


def lowering_problems(case, inputs, expected):
    """A lowered case is refused by naming its node, or else is valid and gives the `expected` results.

    None for `expected` stands for results that are random, or that nothing here computes.
    """
    own = next((entry.version for entry in case.model.opset_import if not entry.domain), 0)
    for opset in OPSETS:
        if opset >= own or zlib.crc32(f"{case.name} {opset}".encode()) % EVERY:
            continue
        try:
            lowered = api.to_proto(api.from_proto(case.model), opset=opset)
        except api.NpuError as error:
            if error.op is None:
                yield f"opset {opset} is refused without a node: {error}"
            continue
        onnx.checker.check_model(lowered, full_check=True)
        if expected is None or not all(map(_is_plain, (*inputs.values(), *expected))):
            continue
        try:
            outputs = _run(lowered, inputs)
        except (Fail, InvalidArgument, NotImplemented):
            # onnxruntime lacks some ops and types at every opset, so the interpreter runs what was written.
            outputs = api.run(api.from_proto(lowered), inputs).values()
        # Some of onnxruntime's kernels are less exact than the case asks, at any opset.
        if not _match(case, outputs, expected) and not _match(case, outputs, _run(case.model, inputs)):
            yield f"opset {opset} changed the result"
