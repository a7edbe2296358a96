"""Works out what the sizes that the user gives mean for all the inputs of a function."""

from collections.abc import Mapping, Sequence
from itertools import count

from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, BlockArgument, SSAValue

from ...dialects.npu import dims
from ...dialects.npu.core.graphs import input_names
from ...dialects.npu.dims import Dim, Expr
from ...dialects.npu.inference import Inference
from ...dialects.npu.support.errors import NpuError
from ...dialects.npu.support.text import count as counted
from ...dialects.npu.tensors.types import DeclaredShape, check_shape, shape_text
from .substitution import defined_values, shape_in, symbols_in, with_shape

MAX_DIGITS = 18
_KEPT = ("?", "-1", "None")


def is_number(text: str) -> bool:
    """Whether `text` is a size in digits that fits 64 bits."""
    return text.isascii() and text.isdigit() and len(text) <= MAX_DIGITS


def parse_shape(pair: str) -> tuple[str, DeclaredShape]:
    """The name and the sizes in `NAME=1,3,H,?`, with None for a size that stays. Raises NpuError."""
    name, _, text = pair.rpartition("=")
    if not name:
        raise NpuError(f"'{pair}' must be NAME=SIZES, such as x=1,3,H,W")
    sizes: list[Dim | None] = []
    for word in map(str.strip, text.split(",") if text.strip() else ()):
        if word in _KEPT or is_number(word):
            sizes.append(None if word in _KEPT else int(word))
        elif word[:1].isalpha() or word.startswith("_"):
            sizes.append(dims.symbol(word))
        else:
            raise NpuError(
                f"'{word}' in '{pair}' is no size; give a number of up to {MAX_DIGITS} digits, a name, or ?"
            )
    check_shape(sizes)
    return name, tuple(sizes)


class InputSizes:
    """The sizes of a function's inputs once `shapes` hold, and then whatever `fix` adds.

    A name that one input's shape renames or fixes follows in every input. Each contradiction is an NpuError.
    """

    def __init__(self, function: FuncOp, shapes: Mapping[BlockArgument, DeclaredShape]) -> None:
        self._function = function
        self._names = input_names(function)
        self._given = shapes
        self._symbols = symbols_in(function.args)
        self._renamed: dict[Expr, tuple[Expr, str]] = {}
        self._numbers: dict[Expr, tuple[int, str]] = {}
        """By a symbol's new name: its size, and what gave that."""
        axes = [
            (old, new, f"the shape of '{self._names[argument.index]}'")
            for argument, shape in shapes.items()
            for old, new in zip(self._declared(argument, shape), shape)
            if isinstance(old, Expr)
        ]
        for old, new, source in axes:
            if old.is_symbol and isinstance(new, Expr):
                first, first_source = self._renamed.setdefault(old, (new, source))
                if first is not new:
                    raise NpuError(
                        f"'{old.name}' is one size, but {first_source} calls it '{first.name}' and {source} "
                        f"calls it '{new.name}'"
                    )
        for old, new, source in axes:
            if isinstance(new, int):
                self.fix(dims.substitute(old, self._renaming(), strict=False), new, source)

    def _declared(self, argument: BlockArgument, given: DeclaredShape) -> DeclaredShape:
        """The declared shape of `argument`. Raises NpuError if `given` has another rank."""
        declared = shape_in(argument.type)
        if with_shape(argument.type, lambda _: [None] * (len(declared or ()) + 1)) == argument.type:
            name = self._names[argument.index]
            raise NpuError(f"input '{name}' has type {argument.type}, whose shape can't be set")
        if declared is not None and len(declared) != len(given):
            axes = counted(len(declared), "size")
            raise self._misfit(argument, f"give {axes}")
        return (None,) * len(given) if declared is None else declared

    def _misfit(self, argument: BlockArgument, reason: str) -> NpuError:
        declared, given = shape_text(shape_in(argument.type)), shape_text(self._given[argument])
        name = self._names[argument.index]
        return NpuError(f"input '{name}' has shape {declared}, so it can't be {given}: {reason}")

    def _renaming(self) -> dict[Expr, Dim]:
        return {old: new for old, (new, _) in self._renamed.items()}

    def new_symbols(self) -> set[Expr]:
        """The names in the given shapes."""
        return {size for shape in self._given.values() for size in shape if isinstance(size, Expr)}

    def fix_name(self, name: str, size: int) -> None:
        """Fix the dimension that is called `name`, before or after renaming, if there is one."""
        part = dims.symbol(name)
        if part in self.new_symbols():
            self.fix(part, size, f"{name}={size}")
        elif part in self._symbols:
            self.fix(self._renaming().get(part, part), size, f"{name}={size}")

    def fix(self, size: Dim, number: int, source: str) -> None:
        """Make `size`, which is spelled with the new names, `number`. Solves an expression if it can."""
        solved: dict[Expr, Dim] = {}
        if isinstance(size, Expr) and size.is_symbol:
            solved[size] = number
        elif isinstance(size, Expr):
            solver = Inference()
            solver.learns = True
            solver.unify(solver.declare(size), number)
            solved = {part: solver.resolve(part) for part in size.symbols}
        for part, value in solved.items():
            if isinstance(value, int) and value >= 0:
                first, first_source = self._numbers.setdefault(part, (value, source))
                if first != value:
                    raise NpuError(
                        f"'{part.name}' is one size, but {first_source} makes it {first} and {source} "
                        f"makes it {value}"
                    )

    def _fixed(self, size: Dim) -> Dim:
        return dims.substitute(size, {part: n for part, (n, _) in self._numbers.items()}, strict=False)

    def shape_of(self, argument: BlockArgument) -> DeclaredShape | None:
        """The shape that `argument` has with all that is fixed so far."""
        given = self._given.get(argument)
        declared = shape_in(argument.type) if given is None else self._declared(argument, given)
        if declared is None:
            return None
        renaming = self._renaming()
        sizes: list[Dim | None] = []
        for axis, (old, new) in enumerate(zip(declared, given or (None,) * len(declared))):
            follows = old and self._fixed(dims.substitute(old, renaming, strict=False))
            wanted = new and self._fixed(new)
            if isinstance(old, int) and wanted not in (None, old):
                raise self._misfit(argument, f"axis {axis} is fixed at {old}, which the model may rely on")
            if follows is not None and wanted is not None and Inference().differ(follows, wanted):
                raise self._misfit(argument, f"axis {axis} is {follows}")
            if isinstance(follows, int) and follows < 0:
                raise NpuError(f"{argument.type} would have a negative size")
            sizes.append(follows if wanted is None else wanted)
        return tuple(sizes)

    def input_types(self) -> dict[SSAValue, Attribute]:
        """The new type of each input whose shape was given."""
        shapes = {argument: self.shape_of(argument) for argument in self._given}
        return {
            argument: with_shape(argument.type, lambda _, shape=shape: shape)
            for argument, shape in shapes.items()
        }

    def bindings(self) -> dict[Expr, Dim]:
        """What each symbol of the inputs becomes, if it changes."""
        renaming = self._renaming()
        after = {part: self._fixed(renaming.get(part, part)) for part in self._symbols}
        return {part: size for part, size in after.items() if size is not part}

    def displaced(self) -> dict[Expr, Dim]:
        """Another name for each size inside the function whose name a given shape now uses."""
        if not (new := self.new_symbols().difference(self._symbols)):
            return {}
        values: Sequence[SSAValue] = [value for op in self._function.walk() for value in defined_values(op)]
        inner = symbols_in(values)
        taken = {*inner, *new}
        free = (part for number in count() if (part := dims.symbol(f"n{number}")) not in taken)
        return {part: next(free) for part in inner if part in new}
