"""An `onnx.backend.base.Backend` that runs models with the interpreter.

The module itself can stand in for the class, as ONNX's test runner expects.
"""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, cast

import onnx
from onnx.backend import base

from ...dialects.npu import ops
from ...dialects.npu.core.graphs import entry_function, input_defaults, input_names, output_names
from ...dialects.npu.support.errors import RunError
from ...interpreter import Interpreter
from .importer import from_proto
from .schemas import newest_opset

__all__ = ["Backend", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]


class BackendRep(base.BackendRep):
    """A model that is ready to run, as often as wanted."""

    def __init__(self, interpreter: Interpreter) -> None:
        self._interpreter = interpreter

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """The outputs. `inputs` go by name or in order; a short list skips the inputs that have defaults."""
        function = self._interpreter.function
        if not isinstance(inputs, Mapping):
            arrays = cast("Sequence[Any]", inputs if isinstance(inputs, list | tuple) else [inputs])
            names = input_names(function)
            if len(arrays) < len(names):
                names = [name for name, default in zip(names, input_defaults(function)) if default is None]
            if len(arrays) > len(names):
                raise RunError(f"{len(arrays)} arrays are given for the inputs: {', '.join(names)}")
            inputs = dict(zip(names, arrays))
        outputs = self._interpreter.run_in_order(cast("Mapping[str, Any]", inputs))
        return base.namedtupledict("Outputs", output_names(function))(*map(deepcopy, outputs))


class Backend(base.Backend):
    """Runs ONNX models and single nodes on the CPU, with the NumPy interpreter."""

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """The model, ready to run. Raises RunError, naming the op, if it has one that can't be run."""
        if not cls.supports_device(device):
            raise RunError(f"the interpreter runs on the CPU, not on {device}")
        function = entry_function(from_proto(model))
        for op in function.walk():
            if isinstance(op, ops.OpaqueOp) and op.parent is function.body.block:
                raise op.refusal().at(op)
        return BackendRep(Interpreter(function, keep_weights=True))

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        helper = onnx.helper
        arrays = dict(zip(filter(None, node.input), inputs))
        described = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in arrays.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = helper.make_opsetid(node.domain, kwargs.get("opset_version", newest_opset()))
        model = helper.make_model(
            helper.make_graph([node], "node", described, outputs), opset_imports=[opset]
        )
        return cls.prepare(model, device).run(arrays)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"


prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
is_compatible = Backend.is_compatible
