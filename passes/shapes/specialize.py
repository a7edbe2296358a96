"""npu-specialize."""

from collections.abc import Mapping
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, FunctionType, ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects.npu import dims, ops
from ...dialects.npu.core import graphs
from ...dialects.npu.core.fields import StringsProperty
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dims import Dim, Expr
from ...dialects.npu.inference import Inference
from ...dialects.npu.ops.common.hints import change_hints
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.refinement import refine_types
from ...dialects.npu.rewrite.retyping import calls_to, repair_uses, tensor_cast
from ...dialects.npu.support.errors import NpuError, OpError
from ...dialects.npu.support.locations import Origin
from ...dialects.npu.support.xdsl_private import set_type_in_place
from ...dialects.npu.tensors.types import has_foreign_encoding, is_tensor_cast, spec_of, tensor_type
from ..base import NpuPass


@dataclass(frozen=True)
class SpecializePass(NpuPass):
    """Fixes dimensions of the public functions' inputs, and infers what follows.

    `dims` lists `NAME=SIZE` pairs. With `defaults`, an input that has a default becomes that constant.
    """

    name = "npu-specialize"

    dims: tuple[str, ...] = ()
    defaults: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        known = sorted({part.name for root in graphs.graphs_in(op) for part in _input_symbols(root)})
        noted = op.attributes.get(graphs.FIXED_DIMS)
        fixed = (None if noted is None else StringsProperty().decode(noted)) or ()
        pairs = [f"{name}={size}" for name, size in self.sizes().items()]
        for name, pair in zip(self.sizes(), pairs):
            if name not in known and pair not in fixed:
                valid = f"the inputs have: {', '.join(known)}" if known else "the inputs name none"
                raise NpuError(f"there is no dimension '{name}' to fix; {valid}")
        super().apply(ctx, op)
        if pairs:
            op.attributes[graphs.FIXED_DIMS] = StringsProperty().encode(sorted({*fixed, *pairs}))

    def sizes(self) -> dict[str, int]:
        """The size that `dims` gives each name. Raises NpuError for a bad pair."""
        sizes: dict[str, int] = {}
        for pair in self.dims:
            name, _, size = pair.rpartition("=")
            if not name or not (size.isascii() and size.isdigit()) or len(size) > 18:
                raise NpuError(f"{self.name}: '{pair}' must be NAME=SIZE, such as batch=1")
            if sizes.setdefault(name, int(size)) != int(size):
                raise NpuError(f"{self.name}: '{name}' is given two sizes")
        return sizes

    def apply_to_graph(self, graph: Operation) -> None:
        if not isinstance(graph, FuncOp) or not graphs.is_root(graph):
            return
        sizes = self.sizes()
        bindings = {part: sizes[part.name] for part in _input_symbols(graph) if part.name in sizes}
        froze = self.defaults and _freeze_defaults(graph)
        if bindings or froze:
            try:
                _substitute(graph, bindings)
                _refine_or_blame(graph)
            except NpuError as error:
                given = ", ".join(f"{part.name} = {size}" for part, size in bindings.items())
                error.message += f" (with {given or 'the defaults as constants'})"
                raise


def _refine_or_blame(function: FuncOp) -> None:
    """Infer the types of `function`. If the sizes conflict, raise the error of the op at fault."""
    try:
        refine_types(function)
    except OpError:
        # A type may hold what a later op forced. Without the types, it is that op which fails.
        bare = function.clone()
        for op in graphs.ops_in(bare):
            for result in op.results if isinstance(op, NpuOp) and not op.sealed else ():
                set_type_in_place(result, tensor_type(spec_of(result.type).dtype, None))
        Inference.of(bare)
        raise


def _input_symbols(graph: Operation) -> list[Expr]:
    """The symbols in the inputs' sizes, if `graph` is a public function."""
    arguments = graph.args if isinstance(graph, FuncOp) and graphs.is_root(graph) else ()
    sizes = [size for argument in arguments for size in spec_of(argument.type).shape or ()]
    return sorted({part for size in sizes for part in dims.symbols_of(size)}, key=str)


def _substitute(function: FuncOp, bindings: Mapping[Expr, Dim]) -> None:
    """Put the sizes in `bindings` into the arguments, loads and hints of `function`, and repair its calls.

    Our other ops forget those symbols, so that their own rules find any conflict.
    """
    body, entry = graphs.ops_in(function), function.body.blocks[0]
    assert entry.first_op is not None
    rewriter = Editor(entry.first_op, Inference()).rewriter
    for op in function.walk():
        if isinstance(op, ops.LoadOp):
            op.substitute(bindings)
        change_hints(op, lambda hint: _substituted_hint(hint, bindings))
    sealed = [inner for op in body if isinstance(op, ops.CompositeOp | ops.OpaqueOp) for inner in op.walk()]
    for op in dict.fromkeys((function, *body, *sealed)):
        if op is function or is_tensor_cast(op) or isinstance(op, NpuOp):
            for value in (*op.results, *(a for block in graphs.blocks_of(op) for a in block.args)):
                is_given = op is function or isinstance(op, ops.OpaqueOp) or is_tensor_cast(op)
                old, new = value.type, _substituted(value.type, bindings, is_given)
                if new is not old:
                    set_type_in_place(value, new)
                    repair_uses(list(value.uses), value, old, rewriter)
    function.function_type = FunctionType.from_lists(entry.arg_types, function.function_type.outputs.data)
    for call in calls_to(function):
        call.operands = [
            operand if operand.type == wanted else tensor_cast(operand, wanted, rewriter)
            for operand, wanted in zip(call.operands, entry.arg_types)
        ]


def _substituted(declared: Attribute, bindings: Mapping[Expr, Dim], keeps_sizes: bool) -> Attribute:
    """`declared`, with each size that has a bound symbol worked out if `keeps_sizes`, or else unknown."""
    dtype, shape = spec_of(declared)
    changed = [not dims.symbols_of(size).isdisjoint(bindings) for size in shape or ()]
    if shape is None or not any(changed) or has_foreign_encoding(declared):
        return declared
    sizes = [size and dims.substitute(size, bindings, strict=False) for size in shape]
    if any(isinstance(size, int) and size < 0 for size in sizes) and keeps_sizes:
        raise NpuError(f"{declared} would have a negative size")
    return tensor_type(dtype, [None if moved and not keeps_sizes else s for s, moved in zip(sizes, changed)])


def _substituted_hint(hint: Attribute, bindings: Mapping[Expr, Dim]) -> Attribute:
    """`hint` with the sizes in `bindings`. A hint may be wrong, so an impossible size is only dropped."""
    try:
        return _substituted(hint, bindings, True)
    except NpuError:
        return _substituted(hint, bindings, False)


def _freeze_defaults(function: FuncOp) -> bool:
    """Turn each input that has a default into that constant. Returns whether there was any."""
    block, attributes = function.body.blocks[0], graphs.argument_attributes(function)
    entries = list(zip(block.args, graphs.input_names(function), graphs.input_defaults(function)))
    if not any(default for _, _, default in entries):
        return False
    if calls_to(function):
        raise NpuError("its defaults can't become constants, because it is called", function)
    for argument, name, default in reversed(entries):
        if default is not None:
            constant = ops.ConstantOp.of(default)
            constant.location = Origin("", [name]).location()
            Rewriter.insert_op(constant, InsertPoint.at_start(block))
            uses = list(argument.uses)
            argument.replace_all_uses_with(constant.result)
            if argument.type != constant.result.type:
                repair_uses(uses, constant.result, argument.type, Editor(constant, Inference()).rewriter)
            del attributes[argument.index]
            block.erase_arg(argument)
    function.arg_attrs = ArrayAttr(attributes) if attributes else None
    function.function_type = FunctionType.from_lists(block.arg_types, function.function_type.outputs.data)
    return True
