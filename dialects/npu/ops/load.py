"""The strided load."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self, cast

from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.printer import Printer

from .. import dims
from ..core.fields import AttributeProperty, Input, StringsProperty, VariadicInput
from ..core.op import NpuOp, Runtime
from ..dims import Dim, Expr
from ..dtypes import Array
from ..inference import MAX_TRACKED_ELEMENTS, Fact, Inference
from ..loads.attributes import AccessAttr, LayoutAttr, PlanAttr, SymbolsAttr, SymbolSource
from ..loads.bounds import for_positive_symbols
from ..loads.strided import Layout, reach
from ..support.errors import OpError, RunError
from ..support.lazy_numpy import np
from ..support.locations import source_name
from ..support.text import count
from ..tensors.types import dim_text, shape_text, spec_of

__all__ = ["LoadOp"]

NODES = "npu.nodes"
"""On a load that stands for several ops: their names, in order."""
_MAX_NODES = 16


class LoadOp(NpuOp):
    """Copies a strided view of `source`, which it reads as flat row-major memory.

    The result has the shape `repeats` of the `layout`. Each symbol in the layout is a dimension of a
    function argument or of an operand; the `size_sources` are there for that alone. Once an operand's
    type no longer names such a symbol, `symbols` says which of its sizes is meant.
    `npu-analyze-loads` adds `access` and `plan`.
    """

    name = "npu.load"
    source = Input()
    size_sources = VariadicInput(shared=False, least=0)
    layout = AttributeProperty(LayoutAttr, "#npu.layout<…>")
    symbols = AttributeProperty(SymbolsAttr, "#npu.symbols<…>").optional()
    access = AttributeProperty(AccessAttr, "#npu.access<…>").optional()
    plan = AttributeProperty(PlanAttr, "#npu.plan<…>").optional()
    moves_data = True
    needs_runtime = True

    def set_source_nodes(self, names: Sequence[str]) -> None:
        """Record the names of the ops that this load replaces. A very long chain keeps only its ends."""
        kept = names if len(names) <= _MAX_NODES else (*names[: _MAX_NODES - 2], "...", names[-1])
        if len(kept) > 1:
            self.attributes[NODES] = StringsProperty().encode(kept)

    # Symbols. Where each comes from is noted when the op is made, since passes respell operand types.

    @classmethod
    def create(cls, **parts: Any) -> Self:
        op = super().create(**parts)
        op._note_symbols()
        return op

    def set_operands(self, inputs: Sequence[SSAValue | None], tokens: Sequence[SSAValue]) -> None:
        super().set_operands(inputs, tokens)
        self._note_symbols()

    def _note_symbols(self) -> None:
        """Record in `symbols` which operand and axis each of the layout's symbols comes from."""
        layout, noted = self.properties.get("layout"), self.properties.get("symbols", SymbolsAttr(()))
        if isinstance(layout, LayoutAttr) and isinstance(noted, SymbolsAttr):
            sources = self._named_by_operands() | {entry.symbol: entry for entry in noted.data}
            self.properties.pop("symbols", None)
            if used := tuple(sources[part] for part in layout.data.symbols if part in sources):
                self.properties["symbols"] = SymbolsAttr(used)

    def _named_by_operands(self) -> dict[Expr, SymbolSource]:
        named: dict[Expr, SymbolSource] = {}
        for index, value in enumerate(self.operands):
            for axis, dim in enumerate(_declared_shape(value.type)):
                if isinstance(dim, Expr) and dim.is_symbol:
                    named.setdefault(dim, SymbolSource(dim, index, axis))
        return named

    def _local_symbols(self) -> dict[Expr, SymbolSource | None]:
        """The layout's symbols that no argument of the function names, with their sources."""
        local = dict[Expr, SymbolSource | None].fromkeys(self.layout.data.symbols)
        local.update({s.symbol: s for s in (self.symbols.data if self.symbols else ()) if s.symbol in local})
        parent = self.parent_op() if local else None
        while parent is not None and not isinstance(parent, FuncOp):
            parent = parent.parent_op()
        for argument in parent.args if parent else ():
            for dim in _declared_shape(argument.type):
                if isinstance(dim, Expr):
                    local.pop(dim, None)
            if not local:
                break
        return local

    def _layout_for(self, shapes: Sequence[Sequence[Dim | None] | None]) -> Layout:
        """The layout with each symbol that comes from an operand spelled as in `shapes`, where known."""
        bindings: dict[Expr, Dim] = {}
        for part, source in self._local_symbols().items():
            if source and (shape := shapes[source.operand]) and (size := shape[source.axis]) is not None:
                bindings[part] = size
        return self.layout.data.map(lambda dim: dims.substitute(dim, bindings, strict=False))

    @property
    def declared_layout(self) -> Layout:
        """The layout in the terms in which the operands' types are now spelled."""
        return self._layout_for([_declared_shape(value.type) for value in self.operands])

    def resolved_layout(self, facts: Inference) -> Layout:
        """The layout in the terms in which `facts` knows the operands."""
        return self._resolve(facts, [facts[value] for value in (self.source, *self.size_sources)])

    def _resolve(self, facts: Inference, operands: Sequence[Fact]) -> Layout:
        return self._layout_for([fact.shape for fact in operands]).map(facts.declare)

    def substitute(self, bindings: Mapping[Expr, Dim]) -> None:
        """Rewrite the layout's symbols. If that changes it, the access and the plan are dropped."""
        layout = self.layout.data.map(lambda dim: dims.substitute(dim, bindings, strict=False))
        if layout != self.layout.data:
            self.properties["layout"] = LayoutAttr(layout)
            self.properties.pop("access", None)
            self.properties.pop("plan", None)
            self._note_symbols()

    def print(self, printer: Printer) -> None:
        named, noted = self._named_by_operands(), self.properties.get("symbols")
        is_implied = isinstance(noted, SymbolsAttr) and isinstance(self.properties.get("layout"), LayoutAttr)
        if is_implied:
            is_implied = all(named.get(part) == source for part, source in self._local_symbols().items())
        # Only this op can tell whether the parser would work its symbols out again.
        vars(self)["hidden_properties"] = ("symbols",) if is_implied else ()
        super().print(printer)

    # The rule and the kernel

    def infer(self, facts: Inference, source: Fact, *size_sources: Fact) -> Fact:
        _check_axes(self.layout.data)
        self._check_symbols((source, *size_sources))
        layout = self._resolve(facts, (source, *size_sources))
        if source.size is not None and (problem := _out_of_bounds(layout, source.size)):
            raise OpError(problem)
        return Fact(source.dtype, layout.repeats, _known_elements(source, layout))

    def _check_symbols(self, operands: Sequence[Fact]) -> None:
        for part, source in self._local_symbols().items():
            if source is None:
                # An op that is still being built has no function yet.
                if self.parent is not None:
                    raise OpError(
                        f"the layout's symbol '{part.name}' is no dimension of a function argument or of "
                        "an operand; add an operand that has it"
                    )
            elif source.operand >= len(operands):
                given = count(len(operands), "operand")
                raise OpError(f"'{part.name}' is a size of operand {source.operand}, but the op has {given}")
            elif (shape := operands[source.operand].shape) is not None and source.axis >= len(shape):
                raise OpError(
                    f"'{part.name}' is axis {source.axis} of operand {source.operand}, "
                    f"which has shape {shape_text(shape)}"
                )

    def run(self, runtime: Runtime, operands: Sequence[Any]) -> Sequence[Any]:
        sizes = dict(runtime.sizes)
        for part, operand, axis in self.symbols.data if self.symbols else ():
            if part.name not in sizes:
                sizes[part.name] = operands[operand].shape[axis]

        def number(dim: Dim) -> int:
            if (value := dims.evaluate(dim, sizes)) is None:
                known = all(part.name in sizes for part in dims.symbols_of(dim))
                raise RunError(f"'{dim}' in the layout {'divides by zero' if known else 'has no value here'}")
            return value

        layout = self.layout.data.map(number)
        if any(dims.low(size) < 0 for size in layout.repeats):
            raise RunError(f"the repeats come to {shape_text(layout.repeats)}, but can't be negative")
        if problem := _out_of_bounds(layout, operands[0].size):
            raise RunError(problem)
        return (_read(operands[0], layout),)


def source_nodes(op: Operation) -> tuple[str, ...]:
    """The names of the ops that `op` stands for."""
    listed = op.attributes.get(NODES)
    return (None if listed is None else StringsProperty().decode(listed)) or (source_name(op),)


def _declared_shape(declared: Attribute) -> Sequence[Dim | None]:
    try:
        return spec_of(declared).shape or ()
    except OpError:
        # The verifier reports a malformed type where it is defined.
        return ()


def _check_axes(layout: Layout) -> None:
    lengths = len(layout.axes), len(layout.repeats), len(layout.strides)
    if len(set(lengths)) > 1:
        raise OpError(
            "axes, repeats and strides must have one length, but have {}, {} and {}".format(*lengths)
        )
    for name, ids in (("axes", layout.axes), ("vectorized", layout.vectorized)):
        if len(set(ids)) < len(ids):
            raise OpError(f"{name} {list(ids)} lists an id twice")
    if unknown := set(layout.vectorized).difference(layout.axes):
        raise OpError(f"the vectorized id {min(unknown)} is not in axes {list(layout.axes)}")


def _out_of_bounds(layout: Layout, elements: Dim) -> str | None:
    """The complaint, if a read is out of bounds whenever no symbol is 0."""

    def always(nonnegative: Dim) -> bool:
        return dims.is_nonnegative(for_positive_symbols(nonnegative))

    if not all(always(size - 1) for size in layout.repeats):
        return None
    # An axis whose direction is unknown can stay at index 0, which is read too.
    spans = [span for axis in layout.extents if (span := reach([axis], layout.symbols))]
    first, last = (layout.offset + sum(span[end] for span in spans) for end in (0, 1))
    starts_before = always(-1 - first)
    if not (starts_before or always(last - elements)):
        return None
    index = first if starts_before else last
    return f"reads out of bounds: element {dim_text(index)} of an operand that has {dim_text(elements)}"


def _read(source: Array, layout: Layout) -> Array:
    """A copy of the elements that `layout` selects. `layout` holds only numbers, and is in bounds."""
    repeats, strides = cast("Sequence[int]", layout.repeats), cast("Sequence[int]", layout.strides)
    if not math.prod(repeats):
        return np.empty(repeats, source.dtype)
    memory, width = np.ascontiguousarray(source).reshape(-1), source.itemsize
    steps = [0 if size == 1 else stride * width for size, stride in zip(repeats, strides)]
    start = cast("int", layout.offset) * width
    return np.ndarray(repeats, source.dtype, memory.view(np.uint8), start, steps).copy()


def _known_elements(source: Fact, layout: Layout) -> Array | None:
    """The loaded elements if those of `source` are known, so inference follows sizes through a load."""
    if source.value is None or layout.symbols:
        return None
    if not 0 < math.prod(cast("Sequence[int]", layout.repeats)) <= MAX_TRACKED_ELEMENTS:
        return None
    indices = _read(np.arange(source.value.size), layout)
    return source.value.ravel()[indices.ravel()].reshape(indices.shape)
