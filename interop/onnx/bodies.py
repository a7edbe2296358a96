"""The body that ONNX gives a composite op for other element types."""

from collections.abc import Sequence
from functools import lru_cache

from xdsl.dialects.builtin import DictionaryAttr
from xdsl.ir import Attribute, Block

from ...dialects.npu.core.graphs import opset_of
from ...dialects.npu.dtypes import DType
from ...dialects.npu.ops.opaque import CompositeOp
from ...dialects.npu.rewrite.refinement import forget_symbols
from ...dialects.npu.support.errors import NpuError
from ...dialects.npu.support.locations import Origin
from ...dialects.npu.tensors.types import spec_of, tensor_type
from .importer import from_proto
from .nodes import from_parameter, write_attribute
from .protos import pb
from .schemas import least_ir_version, newest_opset
from .value_types import write_type


def body_for(op: CompositeOp, dtypes: Sequence[DType]) -> Block | None:
    """The body of `op` if the operands that it is given had `dtypes`, or None if ONNX defines none.

    Equal ops share the block, so clone it before use.
    """
    remaining = iter(dtypes)
    types = tuple(value and _numbers_alone(value.type, next(remaining)) for value in op.inputs)
    names = Origin.of(op.location).values
    skipped = {index for index, name in enumerate(names) if not name}
    given = tuple(result.index not in skipped or result.first_use is not None for result in op.results)
    opset = opset_of(op) or newest_opset()
    return None if op.domain else _body(op.op_type, op.parameters, opset, types, given)


def _numbers_alone(declared: Attribute, dtype: DType) -> Attribute:
    shape = spec_of(declared).shape
    return tensor_type(dtype, shape and [size if isinstance(size, int) else None for size in shape])


@lru_cache(maxsize=256)
def _body(
    op_type: str,
    parameters: DictionaryAttr | None,
    opset: int,
    types: tuple[Attribute | None, ...],
    given_outputs: tuple[bool, ...],
) -> Block | None:
    """The body that import gives a model of this one node."""
    model = pb.ModelProto(ir_version=least_ir_version(opset))
    model.opset_import.add(domain="", version=opset)
    node = model.graph.node.add(op_type=op_type)
    node.output.extend(f"output{index}" if is_given else "" for index, is_given in enumerate(given_outputs))
    try:
        for index, declared in enumerate(types):
            node.input.append("" if declared is None else f"input{index}")
            if declared is not None:
                model.graph.input.add(name=node.input[-1], type=write_type(declared))
        for name, value in parameters.data.items() if parameters else ():
            write_attribute(node.attribute.add(), name, from_parameter(name, value))
        module = from_proto(model)
    except NpuError:
        return None
    if (composite := next((op for op in module.walk() if isinstance(op, CompositeOp)), None)) is None:
        return None
    forget_symbols(composite.walk())
    return composite.regions[0].block
