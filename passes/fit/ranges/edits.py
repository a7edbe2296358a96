"""The small edits that scales, masks and guards are made of."""

from collections.abc import Callable, Mapping

from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ....dialects.npu.core.graphs import producer
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dtypes import Array, round_to, widen
from ....dialects.npu.inference import Inference
from ....dialects.npu.ops import ConstantOfShapeOp, ConstantOp
from ....dialects.npu.rewrite.editor import Editor
from ....dialects.npu.support.xdsl_private import set_type_in_place
from ....dialects.npu.tensors.attributes import TensorAttr
from ....dialects.npu.tensors.data import TensorData
from ....dialects.npu.tensors.types import dtype_of
from .laws import inputs_of
from .magnitudes import data_of


class Edits:
    """Derives values from others. Each stands right after its source, so any reader of that may read it."""

    def __init__(self, any_op: Operation) -> None:
        self._edit = Editor(any_op, Inference())

    def mapped(self, constant: SSAValue, function: Callable[[Array], Array]) -> SSAValue:
        """A constant with `function` of each element of `constant`. A weight is mapped when it is read."""
        data, source = data_of(constant), producer(constant)
        assert data is not None and source is not None
        dtype = data.dtype
        data = data.converted(dtype, lambda elements: round_to(function(widen(elements)), dtype))
        if isinstance(source, ConstantOfShapeOp):
            made = source.assemble(
                source.inputs, source.encode({"value": TensorAttr.of(data)}), [constant.type]
            )
        else:
            made = ConstantOp.of(data)
        return self._insert(made, constant)

    def combined(self, op_class: type[NpuOp], value: SSAValue, number: float) -> SSAValue:
        """The result of an elementwise op on `value` and a new scalar constant."""
        constant = ConstantOp.of(TensorData.of(round_to(number, dtype_of(value))))
        made = op_class.assemble((value, self._insert(constant, value)), {}, [value.type])
        return self._insert(made, value, InsertPoint.after(constant))

    def set_operands(self, op: Operation, changes: Mapping[int, SSAValue]) -> None:
        """Make `op` read other values at some positions of its inputs, and erase what is then unread."""
        inputs = inputs_of(op)
        if isinstance(op, NpuOp):
            op.set_operands([changes.get(i, value) for i, value in enumerate(inputs)], op.tokens)
        else:
            op.operands = [changes.get(i, value) for i, value in enumerate(op.operands)]
        self._edit.erase_unused(producer(inputs[position]) for position in changes)

    def _insert(self, op: NpuOp, source: SSAValue, point: InsertPoint | None = None) -> SSAValue:
        owner, type = source.owner, op.result.type
        if isinstance(owner, Block):
            assert owner.first_op is not None
            owner, after = owner.first_op, InsertPoint.at_start(owner)
        else:
            after = InsertPoint.after(owner)
            if isinstance(owner, NpuOp) and data_of(source) is not None and owner.tokens:
                op.add_tokens(owner.tokens)
        self._edit.move_to(owner)
        self._edit.insert(op, point or after)
        set_type_in_place(op.result, type)
        return op.result
