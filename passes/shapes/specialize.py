"""npu-specialize."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, Operation

from ...dialects.npu.core import graphs
from ...dialects.npu.core.fields import StringsProperty
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.core.verify import verify_defaults
from ...dialects.npu.dims import Expr
from ...dialects.npu.dtypes import Array
from ...dialects.npu.inference import Inference
from ...dialects.npu.rewrite.refinement import refine_types
from ...dialects.npu.support.errors import NpuError, OpError
from ...dialects.npu.support.xdsl_private import set_type_in_place
from ...dialects.npu.tensors.types import DeclaredShape, shape_text, spec_of, tensor_type
from .input_sizes import InputSizes, is_number, parse_shape
from .input_values import FixedValue, fixed_values, freeze_inputs
from .interface import InterfacePass, inputs_by_name
from .names import unknown_name
from .substitution import shape_in, substitute_sizes, symbols_in

FIXED_INPUTS = "npu.fixed_inputs"
"""On a module: each `NAME=VALUE` that has been made a constant, so that doing so again is no error."""


@dataclass(frozen=True)
class SpecializePass(InterfacePass):
    """Fixes sizes and values of the public functions' inputs, and infers what follows.

    - `dims`: `NAME=SIZE` pairs, each for a dimension.
    - `shapes`: `INPUT=1,3,H,?` pairs. A size is a number, a name, or `?` to leave it. Other inputs follow
      where they share a dimension's name.
    - `values`: `INPUT=VALUE` pairs, which make inputs constants. A value is JSON, which is broadcast to the
      input's shape, or a `.npy` file.
    - `defaults`: an input that has a default becomes that constant.
    """

    name = "npu-specialize"

    dims: tuple[str, ...] = ()
    defaults: bool = False
    shapes: tuple[str, ...] = ()
    values: tuple[str, ...] = ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        self._check_names(op)
        super().apply(ctx, op)
        # Export takes the first mark to mean that sizes were fixed, in whichever way.
        if self.dims or self.shapes or self.values:
            _note(op, graphs.FIXED_DIMS, [f"{name}={size}" for name, size in self.sizes().items()])
        if self.values:
            _note(op, FIXED_INPUTS, self.values)

    def _check_names(self, module: ModuleOp) -> None:
        """Raise NpuError for an input or a dimension that no public function has, or had."""
        roots = [
            root for root in graphs.graphs_in(module) if isinstance(root, FuncOp) and graphs.is_root(root)
        ]
        inputs = {name: None for root in roots for name in inputs_by_name(root)}
        done, shapes = _noted(module, FIXED_INPUTS), self.input_shapes()
        for name in shapes:
            if name not in inputs and not any(pair.startswith(f"{name}=") for pair in done):
                raise unknown_name(
                    f"there is no input '{name}' to give a shape", name, inputs, "the inputs are"
                )
        for pair in self.values:
            if "=" not in pair:
                raise NpuError(f"{self.name}: '{pair}' must be NAME=VALUE, such as use_cache=true")
            if _input_in(pair, inputs) is None and pair not in done:
                name = pair.rpartition("=")[0]
                raise unknown_name(
                    f"there is no input '{name}' to give a value", name, inputs, "the inputs are"
                )
        known = {part.name for root in roots for part in symbols_in(root.args)}
        known.update(size.name for shape in shapes.values() for size in shape if isinstance(size, Expr))
        for name, size in self.sizes().items():
            if name not in known and f"{name}={size}" not in _noted(module, graphs.FIXED_DIMS):
                problem = f"there is no dimension '{name}' to fix"
                if not known:
                    raise NpuError(f"{problem}; the inputs name none, so fix them with --input-shape")
                raise unknown_name(problem, name, sorted(known), "the inputs have")

    def sizes(self) -> dict[str, int]:
        """The size that `dims` gives each name. Raises NpuError for a bad pair."""
        sizes: dict[str, int] = {}
        for pair in self.dims:
            name, _, size = pair.rpartition("=")
            if not name or not is_number(size):
                raise NpuError(f"{self.name}: '{pair}' must be NAME=SIZE, such as batch=1")
            if sizes.setdefault(name, int(size)) != int(size):
                raise NpuError(f"{self.name}: '{name}' is given two sizes")
        return sizes

    def input_shapes(self) -> dict[str, DeclaredShape]:
        """The shape that `shapes` gives each input. Raises NpuError for a bad pair."""
        shapes: dict[str, DeclaredShape] = {}
        for name, shape in map(parse_shape, self.shapes):
            if shapes.setdefault(name, shape) != shape:
                raise NpuError(f"input '{name}' is given two shapes")
        return shapes

    def fixed_arrays(self, function: FuncOp, others: Mapping[str, Array]) -> dict[str, Array]:
        """By name, the array that `values` gives each input of `function`, when the `others` are as given.

        `function` must be as it was before the pass.
        """
        sizes, values = self._plan(function)
        names = graphs.input_names(function)
        lengths = {
            size: length
            for name, argument in zip(names, function.args)
            if name in others and argument not in values
            for size, length in zip(sizes.shape_of(argument) or (), np.shape(others[name]))
        }
        return {
            names[argument.index]: np.broadcast_to(
                array, [size if isinstance(size, int) else lengths.get(size, 1) for size in shape]
            ).copy()
            for argument, (array, shape) in values.items()
        }

    def _plan(self, function: FuncOp) -> tuple[InputSizes, dict[BlockArgument, FixedValue]]:
        """The sizes and the values that the options give the inputs of `function`."""
        inputs = inputs_by_name(function)
        shapes = {inputs[name]: shape for name, shape in self.input_shapes().items() if name in inputs}
        sizes = InputSizes(function, shapes)
        for name, size in self.sizes().items():
            sizes.fix_name(name, size)
        texts: dict[BlockArgument, str] = {}
        for pair in self.values:
            if (name := _input_in(pair, inputs)) is not None:
                text = pair[len(name) + 1 :]
                if texts.setdefault(inputs[name], text) != text:
                    raise NpuError(f"input '{name}' is given two values")
        return sizes, fixed_values(function, texts, sizes) if texts else {}

    def apply_to_graph(self, graph: Operation) -> None:
        if not isinstance(graph, FuncOp) or not graphs.is_root(graph):
            return
        sizes, values = self._plan(graph)
        bindings, names = sizes.bindings(), graphs.input_names(graph)
        types = sizes.input_types()
        reshaped = [(name, types[a]) for name, a in zip(names, graph.args) if types.get(a, a.type) != a.type]
        given = [f"{name} = {shape_text(shape_in(new))}" for name, new in reshaped]
        given += [f"{part.name} = {size}" for part, size in bindings.items()]
        given += [f"'{names[argument.index]}' as a constant" for argument in values]
        try:
            if bindings or reshaped:
                substitute_sizes(graph, bindings | sizes.displaced(), types)
            if freeze_inputs(graph, values, self.defaults) or given:
                verify_defaults(graph)
                _refine_or_blame(graph)
        except NpuError as error:
            error.message += f" (with {', '.join(given) or 'the defaults as constants'})"
            raise


def _input_in(pair: str, inputs: Collection[str]) -> str | None:
    """The input that `NAME=VALUE` names. Both a name and a file's path may hold `=`."""
    starts = [pair[:end] for end, character in enumerate(pair) if character == "="]
    return next((name for name in reversed(starts) if name in inputs), None)


def _noted(module: ModuleOp, key: str) -> Collection[str]:
    noted = module.attributes.get(key)
    return (None if noted is None else StringsProperty().decode(noted)) or ()


def _note(module: ModuleOp, key: str, pairs: Collection[str]) -> None:
    module.attributes[key] = StringsProperty().encode(sorted({*_noted(module, key), *pairs}))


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
