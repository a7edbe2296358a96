"""Narrows a function's inputs and outputs, with casts that the placement then absorbs."""

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, FunctionType
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ....analysis.ranges import Range
from ....dialects.npu.core.graphs import (
    DEFAULT,
    argument_attributes,
    input_defaults,
    input_names,
    output_names,
)
from ....dialects.npu.dtypes import F32, DType
from ....dialects.npu.rewrite.retyping import BatchRewriter, set_operand
from ....dialects.npu.support.xdsl_private import set_type_in_place
from ....dialects.npu.tensors.attributes import TensorAttr
from ....dialects.npu.tensors.types import dtype_of, has_foreign_encoding, retyped
from ..casts.values import new_cast
from .decisions import Reason
from .hazards import Hazards


class Interface:
    """A function's f32 inputs and outputs. Those that the narrow type would spoil are listed in `kept`."""

    def __init__(self, function: FuncOp, hazards: Hazards) -> None:
        self.kept: list[tuple[str, str, Reason]] = []
        """Name, "input" or "output", and the reason."""
        self._function = function
        self._positions: dict[str, list[int]] = {"input": [], "output": []}
        self._end = function.get_return_op()
        defaults = input_defaults(function)
        inputs = zip(input_names(function), function.args)
        outputs = zip(output_names(function), self._returned())
        for side, named_values in (("input", inputs), ("output", outputs)):
            for index, (name, value) in enumerate(named_values):
                if dtype_of(value) is not F32 or has_foreign_encoding(value.type):
                    continue
                reason = hazards.of(value)
                if reason is None and side == "input" and (default := defaults[index]) is not None:
                    reason = hazards.of_range(Range.of(default), "has a default that reaches")
                if reason is None:
                    self._positions[side].append(index)
                else:
                    self.kept.append((name, side, reason._replace(detail=f"it {reason.detail}")))

    @property
    def narrows_any(self) -> bool:
        """Whether any input or output goes narrow."""
        return any(self._positions.values())

    def _returned(self) -> tuple[SSAValue, ...]:
        return tuple(self._end.operands) if self._end else ()

    def narrow(self, dtype: DType) -> None:
        """Give `dtype` to the inputs and outputs that aren't `kept`, with a cast for each."""
        function, end = self._function, self._end
        attributes, defaults = argument_attributes(function), input_defaults(function)
        rewriter = BatchRewriter(function)
        for index in self._positions["input"]:
            argument = function.args[index]
            uses = list(argument.uses)
            widened = new_cast(argument, argument.type, function)
            set_type_in_place(argument, retyped(argument.type, dtype))
            Rewriter.insert_op(widened, InsertPoint.at_start(function.body.block))
            for use in uses:
                set_operand(use, widened.result, rewriter)
            if (default := defaults[index]) is not None:
                narrowed = TensorAttr.of(default.converted(dtype))
                attributes[index] = DictionaryAttr({**attributes[index].data, DEFAULT: narrowed})
        if any(defaults[index] is not None for index in self._positions["input"]):
            function.arg_attrs = ArrayAttr(attributes)
        rewriter.finish()
        returned = list(self._returned())
        for index in self._positions["output"]:
            assert end is not None
            rounded = new_cast(returned[index], retyped(returned[index].type, dtype), end)
            Rewriter.insert_op(rounded, InsertPoint.before(end))
            returned[index] = rounded.result
        if end is not None:
            end.operands = returned
        function.function_type = FunctionType.from_lists(
            [value.type for value in function.args], [value.type for value in self._returned()]
        )
