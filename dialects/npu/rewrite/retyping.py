"""Changing a value's type without breaking the ops of other dialects that read it."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from importlib import import_module

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, FunctionType
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Attribute, Block, Operation, SSAValue, Use
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from ..core.graphs import DECLARED_TYPE, result_attributes
from ..inference import ShapeInferenceInterface
from ..support.xdsl_private import freeze_operands, set_type_in_place, thaw_operands
from ..tensors.types import has_foreign_encoding, is_tensor_cast, spec_of, tensor_type

_MANY_OPERANDS = 32
_CALLS = "_npu_calls"


class BatchRewriter(PatternRewriter):
    """Puts off until `finish` the work that would otherwise be redone for each operand of a wide op."""

    def __init__(self, anchor: Operation) -> None:
        super().__init__(anchor)
        self.returns: dict[ReturnOp, None] = {}
        """The returns whose function's signature may be stale."""
        self.wide_ops: set[Operation] = set()

    def __enter__(self) -> "BatchRewriter":
        return self

    def __exit__(self, *exception: object) -> None:
        self.finish()

    def finish(self) -> None:
        """Do the work that was put off."""
        for op in self.wide_ops:
            freeze_operands(op)
        for terminator in self.returns:
            _follow_return(terminator, self)
        self.wide_ops, self.returns = set(), {}


def set_operand(use: Use, value: SSAValue, rewriter: PatternRewriter) -> None:
    """Make `use` read `value`. Under a `BatchRewriter` the cost doesn't grow with the op's width."""
    user = use.operation
    if type(rewriter) is not BatchRewriter or len(user.operands) < _MANY_OPERANDS:
        user.operands[use.index] = value
        return
    rewriter.wide_ops.add(user)
    operands = thaw_operands(user)
    operands[use.index].remove_use(use)
    value.add_use(use)
    operands[use.index] = value


def move_uses(old: Sequence[SSAValue], new: Sequence[SSAValue], rewriter: PatternRewriter) -> None:
    """Make the readers of each of `old` read that of `new`, with `set_operand`. Names go along."""
    for before, after in zip(old, new, strict=True):
        for use in list(before.uses):
            set_operand(use, after, rewriter)
        before.replace_all_uses_with(after)


def tensor_cast(value: SSAValue, to: Attribute, rewriter: PatternRewriter) -> SSAValue:
    """Insert a `tensor.cast` right after the definition of `value`, and return its result."""
    # The tensor dialect is slow to import, and most modules never need it.
    cast: Operation = import_module("xdsl.dialects.tensor").CastOp(value, to)
    owner = value.owner
    if not isinstance(owner, Block):
        cast.location = owner.location
    rewriter.insert(
        cast, InsertPoint.at_start(owner) if isinstance(owner, Block) else InsertPoint.after(owner)
    )
    return cast.results[0]


def takes_any_type(user: Operation) -> bool:
    """Whether `user` stays valid when the type of an operand is refined."""
    if type(user) is ReturnOp:
        function = user.parent_op()
        return isinstance(function, FuncOp) and len(function.body.blocks) == 1
    return isinstance(user, ShapeInferenceInterface) or is_tensor_cast(user)


def set_type(value: SSAValue, new_type: Attribute, rewriter: PatternRewriter) -> None:
    """Give `value` a new type. Signatures and callers follow; other dialects keep the old one by a cast."""
    old_type = value.type
    if old_type is new_type or has_foreign_encoding(old_type):
        return
    set_type_in_place(value, new_type)
    if old_type != new_type:
        rewriter.has_done_action = True
        repair_uses(list(value.uses), value, old_type, rewriter)


def repair_uses(uses: Sequence[Use], value: SSAValue, old_type: Attribute, rewriter: PatternRewriter) -> None:
    """Keep `uses` valid, which were reading something of `old_type` and now read `value`."""
    border: SSAValue | None = None
    for use in uses:
        user = use.operation
        if not takes_any_type(user) or has_foreign_encoding(old_type):
            border = border or tensor_cast(value, old_type, rewriter)
            set_operand(use, border, rewriter)
        elif type(user) is ReturnOp and isinstance(rewriter, BatchRewriter):
            rewriter.returns[user] = None
        elif type(user) is ReturnOp:
            _follow_return(user, rewriter)
        rewriter.handle_operation_modification(user)


def _follow_return(terminator: ReturnOp, rewriter: PatternRewriter) -> None:
    """Give the function of `terminator`, and its calls, the types that it now returns."""
    function = terminator.parent_op()
    assert isinstance(function, FuncOp)
    outputs = [value.type for value in terminator.operands]
    _remember_lost_ranks(function, outputs)
    function.function_type = FunctionType.from_lists(function.function_type.inputs.data, outputs)
    for call in calls_to(function):
        for result, new_type in zip(call.results, outputs):
            # The new type is spelled with the callee's symbols, so it must not reach the caller's signature.
            old_type, uses = result.type, [use for use in result.uses if not is_tensor_cast(use.operation)]
            set_type_in_place(result, new_type)
            if uses and old_type != new_type:
                border = tensor_cast(result, old_type, rewriter)
                for use in uses:
                    set_operand(use, border, rewriter)


def _remember_lost_ranks(function: FuncOp, outputs: Sequence[Attribute]) -> None:
    """Note the rank of each result of a model that `outputs` no longer has. A file must still declare it."""
    if function.res_attrs is None or all(spec_of(new).shape is not None for new in outputs):
        return
    entries = result_attributes(function)
    for index, (entry, old, new) in enumerate(zip(entries, function.function_type.outputs, outputs)):
        dtype, shape = spec_of(old)
        is_noted = DECLARED_TYPE in entry.data and spec_of(entry.data[DECLARED_TYPE]).shape is not None
        if shape is not None and spec_of(new).shape is None and not is_noted:
            numbers = [size if isinstance(size, int) else None for size in shape]
            entries[index] = DictionaryAttr({**entry.data, DECLARED_TYPE: tensor_type(dtype, numbers)})
    function.res_attrs = ArrayAttr(entries)


def _calls_in(module: Operation) -> dict[str, list[CallOp]]:
    calls: dict[str, list[CallOp]] = {}
    for op in module.walk():
        if type(op) is CallOp:
            calls.setdefault(op.callee.string_value(), []).append(op)
    return calls


@contextmanager
def remembering_calls(module: Operation) -> Generator[None]:
    """A context in which `calls_to` searches `module` only once. No call may be added meanwhile."""
    vars(module)[_CALLS] = cache(partial(_calls_in, module))
    try:
        yield
    finally:
        vars(module).pop(_CALLS, None)


def calls_to(function: FuncOp) -> list[CallOp]:
    """The calls of `function` in its module."""
    module = function.parent_op()
    # An imported model is one function with named results. It has no callers, and is too large to search.
    if module is None or (function.res_attrs is not None and function.prev_op is function.next_op):
        return []
    remembered = vars(module).get(_CALLS)
    calls: dict[str, list[CallOp]] = remembered() if remembered else _calls_in(module)
    return [call for call in calls.get(function.sym_name.data, ()) if call.parent is not None]
