"""Verifies a module op by op, so that an error names one op instead of printing them all."""

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import IsolatedFromAbove, IsTerminator, NoTerminator, SymbolTable
from xdsl.utils.exceptions import VerifyException

from ..inference import Inference, ShapeInferenceInterface
from ..support.errors import LimitError, NpuError, OpError
from ..support.limits import MAX_NESTING
from ..support.text import text_of
from ..tensors.types import shape_text, spec_of
from .graphs import blocks_of, input_defaults, input_names
from .op import NpuOp, is_unreachable


def verify(root: Operation) -> None:
    """Raise OpError, naming one op, if anything in `root` is invalid.

    Unlike xDSL's `verify`, this also refuses a use before its definition.
    """
    _verify_op(root, Inference(evaluates=False), set(), 0)


def _verify_op(op: Operation, facts: Inference, visible: set[SSAValue], depth: int) -> None:
    try:
        if op.regions:
            _verify_regions(op, facts, visible, depth + 1)
        if isinstance(op, NpuOp):
            op.verify_with(facts)
        else:
            _verify_foreign(op)
            if isinstance(op, ShapeInferenceInterface) and not is_unreachable(op):
                facts.check(op)
    except NpuError as error:
        raise error.at(op) from None
    except VerifyException as error:
        raise OpError(str(error), op) from None


def _verify_regions(op: Operation, facts: Inference, visible: set[SSAValue], depth: int) -> None:
    if depth > MAX_NESTING:
        raise LimitError(f"regions nest deeper than the limit of {MAX_NESTING}")
    if op.has_trait(IsolatedFromAbove, value_if_unregistered=False):
        facts, visible = Inference(evaluates=False), set()
    for region in op.regions:
        defined = [value for block in region.blocks for value in _values_of(block)]
        for block in region.blocks:
            # Between blocks the order is a matter of dominance, which is the owning dialect's to check.
            if len(region.blocks) > 1:
                visible.update(defined)
            visible.difference_update(_values_of(block))
            _verify_block(op, block, facts, visible, depth)
        visible.difference_update(defined)


def _values_of(block: Block) -> list[SSAValue]:
    return [*block.args, *(result for op in block.ops for result in op.results)]


def _verify_block(
    parent: Operation, block: Block, facts: Inference, visible: set[SSAValue], depth: int
) -> None:
    if parent.has_trait(SymbolTable, value_if_unregistered=False):
        _verify_function_names(block)
    visible.update(block.args)
    for argument in block.args:
        spec_of(argument.type)
    for op in block.ops:
        if not visible.issuperset(op.operands):
            index = next(index for index, value in enumerate(op.operands) if value not in visible)
            raise OpError(f"operand {index} is used before it is defined, or outside its scope", op)
        _verify_op(op, facts, visible, depth)
        visible.update(op.results)
    last = block.last_op
    if (last is None or not last.has_trait(IsTerminator)) and not parent.has_trait(NoTerminator):
        raise OpError("a block of it doesn't end in a terminator, such as func.return or npu.yield", parent)


def _verify_function_names(block: Block) -> None:
    """Refuse a name that is defined twice, for which xDSL would blame the whole module."""
    first: dict[str, Operation] = {}
    for op in block.ops:
        if (name := text_of(op.properties.get("sym_name"))) and first.setdefault(name, op) is not op:
            raise OpError(f"'{name}' is already defined; rename one of the two", op)


def _verify_foreign(op: Operation) -> None:
    for result in op.results:
        spec_of(result.type)
    try:
        # `verify` would print the whole module into its exception; `verify_` holds the op's own checks.
        op.verify_()
        if op.successors:
            op.verify(verify_nested_ops=False)
    except (LookupError, AssertionError, AttributeError, TypeError, ValueError) as error:
        # An op's checks may take for granted that the op around it, which comes later, is well formed.
        raise OpError(f"it, or the op around it, is malformed: {error!r}") from None
    if isinstance(op, FuncOp) and next(blocks_of(op), None):
        verify_defaults(op)


def verify_defaults(function: FuncOp) -> None:
    """Raise OpError if the default of an input doesn't have the input's type."""
    for name, argument, default in zip(input_names(function), function.args, input_defaults(function)):
        dtype, shape = spec_of(argument.type)
        if default is None:
            continue
        fits = shape is None or (
            len(shape) == len(default.shape)
            and all(size == dim for size, dim in zip(default.shape, shape) if isinstance(dim, int))
        )
        if default.dtype is not dtype or not fits:
            given = f"{default.dtype}{shape_text(default.shape)}"
            raise OpError(f"the default of input '{name}' is {given}, which doesn't fit {argument.type}")
