"""Runs an ONNX file in onnxruntime, with its optimiser off. This is the only module that imports it."""

import ctypes
import math
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.ir import Attribute

from ...dialects.npu.dtypes import BY_CODE, RUNNABLE, Array, DType, round_to
from ...dialects.npu.support.decoding import decode_text
from ...dialects.npu.support.errors import NpuError, RunError
from ...dialects.npu.tensors.packing import from_bytes, to_bytes
from ..files import reading
from .extraction import Extract
from .protos import pb
from .text_form import parse_text_form
from .value_types import write_type
from .walking import nested

_RANDOM_OPS = ("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
_SAMPLING_OPS = ("Bernoulli", "Multinomial")
_DATA_FOLDER = "session.model_external_initializers_file_folder_path"
_ONLY_FATAL_MESSAGES = 4


def import_onnxruntime() -> Any:
    """The onnxruntime package. Raises NpuError, saying how to install it, if it is missing."""
    try:
        import onnxruntime  # pyright: ignore[reportMissingTypeStubs]
    except ImportError as error:
        raise NpuError(
            f"onnxruntime can't be imported ({error}); install it with: pip install 'xdsl-npu[onnxruntime]'"
        ) from None
    return onnxruntime


@contextmanager
def _as_run_error() -> Generator[None]:
    try:
        yield
    except (NpuError, MemoryError):
        raise
    except Exception as error:  # onnxruntime's errors have no base class of their own.
        raise RunError(str(error).strip()) from None


def _seed_random_nodes(model: pb.ModelProto) -> bool:
    """Give each random node a seed if it has none, and return whether the model has any such node.

    onnxruntime would seed a node by its position, which a rewrite changes.
    """
    found = False
    for node in nested(pb.NodeProto, (*model.graph.node, *model.functions)):
        may_drop = node.op_type == "Dropout" and len(node.input) == 3
        if node.domain in ("", "ai.onnx") and (may_drop or node.op_type in (*_RANDOM_OPS, *_SAMPLING_OPS)):
            found = True
            if any(attribute.name == "seed" for attribute in node.attribute):
                continue
            if may_drop:
                node.attribute.add(name="seed", type=pb.AttributeProto.INT, i=1)
            else:
                node.attribute.add(name="seed", type=pb.AttributeProto.FLOAT, f=1)
    return found


def _dtype(declared: pb.TypeProto) -> DType | None:
    """The element type of a tensor of numbers. None for strings, sequences, maps and optionals."""
    return BY_CODE.get(declared.tensor_type.elem_type)


class Session:
    """One model in onnxruntime. Each method raises RunError with onnxruntime's message.

    `folder` holds the external data, if that isn't beside `path`. With `part`, only that much is run.
    """

    def __init__(
        self, path: Path, is_text: bool = False, folder: Path | None = None, part: Extract | None = None
    ) -> None:
        self._runtime = import_onnxruntime()
        self._folder = folder or path.parent
        with _as_run_error(), reading(path) as file:
            if is_text:
                model = parse_text_form(decode_text(file.read(), str(path)), str(path))
            else:
                model = pb.ModelProto.FromString(file.read())
        if part is not None:
            part.apply(model)
        self._is_random = _seed_random_nodes(model)
        is_as_stored = not (is_text or self._is_random or folder or part)
        self._model = str(path) if is_as_stored else model.SerializeToString()
        # Copies, because a part of the model would keep all of it in memory.
        self.inputs, self.outputs = (
            {value.name: pb.TypeProto.FromString(value.type.SerializeToString()) for value in values}
            for values in (model.graph.input, model.graph.output)
        )
        graph = model.graph
        self.defaults = {t.name for t in (*graph.initializer, *(s.values for s in graph.sparse_initializer))}
        del model, graph
        self._session = self._start()

    def _start(self) -> Any:
        options = self._runtime.SessionOptions()
        options.log_severity_level = _ONLY_FATAL_MESSAGES
        options.graph_optimization_level = self._runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        if isinstance(self._model, bytes):
            options.add_session_config_entry(_DATA_FOLDER, str(self._folder.absolute()))
        with _as_run_error():
            return self._runtime.InferenceSession(
                self._model, options, ["CPUExecutionProvider"], enable_fallback=False
            )

    def redeclare(self, types: Mapping[str, Attribute]) -> None:
        """Have `foreign_inputs` draw values of these types, for the inputs of these names."""
        for name, declared in types.items():
            if name in self.inputs and self.input_dtype(name) is None:
                self.inputs[name] = write_type(declared)

    def input_dtype(self, name: str) -> DType | None:
        """The element type of the input `name`, or None if that is no tensor of numbers."""
        return _dtype(self.inputs[name])

    def foreign_inputs(self, sizes: Mapping[str, int], seed: int) -> dict[str, Any]:
        """A seeded value for each input that is a string tensor, a sequence or an optional."""
        random = np.random.default_rng(seed)
        return {
            name: _draw(name, declared, sizes, 2 + seed, random)
            for name, declared in self.inputs.items()
            if _dtype(declared) is None and name not in self.defaults
        }

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """The outputs by name: arrays, lists for sequences, dictionaries for maps, and None if absent."""
        with _as_run_error():
            # A new session starts each random node from its seed again.
            session = self._start() if self._is_random else self._session
            dtypes = [_dtype(declared) for declared in self.outputs.values()]
            names, needs_bytes = list(self.outputs), any(dtype and not dtype.is_native for dtype in dtypes)
            feed = {name: self._to_runtime(name, value, needs_bytes) for name, value in inputs.items()}
            if not needs_bytes:
                return dict(zip(names, session.run(names, feed)))
            return dict(zip(names, map(_from_runtime, session.run_with_ort_values(names, feed), dtypes)))

    def _to_runtime(self, name: str, value: Any, wraps_all: bool) -> Any:
        """`value` in the form that onnxruntime takes. It needs help with the types that NumPy lacks."""
        dtype = self.input_dtype(name)
        if dtype is None:
            return value
        if dtype.is_native:
            return self._runtime.OrtValue.ortvalue_from_numpy(value) if wraps_all else value
        bits = np.asarray(value, order="C").view(f"u{dtype.numpy.itemsize}")
        if dtype.is_packed:
            wrapped = self._runtime.OrtValue.ortvalue_from_shape_and_type(bits.shape, dtype.code)
            ctypes.memmove(wrapped.data_ptr(), raw := to_bytes(bits, dtype), len(raw))
            return wrapped
        return self._runtime.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, dtype.code)


def _from_runtime(value: Any, dtype: DType | None) -> Array:
    """An OrtValue's elements, or its bytes for a type that can't be computed with, such as a complex one."""
    if dtype is None or dtype.is_native:
        return value.numpy()
    raw = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    if dtype not in RUNNABLE:
        return np.frombuffer(raw, np.uint8)
    return from_bytes(raw, dtype, math.prod(value.shape())).reshape(value.shape())


def _draw(
    name: str, declared: pb.TypeProto, sizes: Mapping[str, int], size: int, random: np.random.Generator
) -> Any:
    """A value of the `declared` type. A length that neither the type nor `sizes` gives is `size`."""
    if declared.HasField("optional_type"):
        return _draw(name, declared.optional_type.elem_type, sizes, size, random)
    if declared.HasField("sequence_type"):
        return [_draw(name, declared.sequence_type.elem_type, sizes, size, random) for _ in range(size)]
    tensor = declared.tensor_type
    dims = [
        dim.dim_value if dim.dim_value > 0 else sizes.get(dim.dim_param, size) for dim in tensor.shape.dim
    ]
    shape, dtype = dims if tensor.HasField("shape") else [size], _dtype(declared)
    if tensor.elem_type == pb.TensorProto.STRING:
        return np.asarray(random.choice(["a", "B", "cat", "two words"], shape), object)
    if dtype is None or not dtype.is_native:
        raise RunError(f"input '{name}' has a type for which no value can be made up")
    return round_to(random.standard_normal(shape) if dtype.is_float else random.integers(0, 2, shape), dtype)
