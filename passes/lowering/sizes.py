"""Turns the symbolic sizes that inference found into `index` values."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterable
from functools import partial, reduce

import numpy as np
from xdsl.dialects import arith, tensor
from xdsl.ir import Block, Operation, SSAValue

from ...dialects.npu.dims import Dim, Expr
from ...dialects.npu.dims.expr import split_constant
from ...dialects.npu.dtypes import INDEX
from ...dialects.npu.inference import Fact, Inference
from ...dialects.npu.tensors.types import spec_of
from .scalars import POSITION, Emit, Scalar, Unsupported, add, constant, multiply


class Facts(Inference):
    """A sweep of one graph that also keeps what each size read from a tensor's elements stands for."""

    def __init__(self, graph: Operation) -> None:
        super().__init__()
        self.readings: list[tuple[Dim, Dim]] = []
        self.sweep(graph)

    def as_size(self, dim: Dim) -> Dim:
        if (size := super().as_size(dim)) is not dim:
            self.readings.append((size, dim))
        return size

    def merge(self, value: SSAValue, inferred: Fact) -> Fact:
        """A declared `2 * n0` must not displace the rule's spelling, the only one that says what `n0` is."""
        declared, inferred = spec_of(value.type).shape, self.current(inferred)
        if declared is None or inferred.shape is None or len(declared) != len(inferred.shape):
            return super().merge(value, inferred)
        shape = [
            self.equal(dim, self.declare(said), "the inferred and the declared size")
            if isinstance(said, int) or (said is not None and said.is_symbol and self._can_name(dim))
            else dim
            for dim, said in zip(inferred.shape, declared)
        ]
        return self.intern(Fact(inferred.dtype, shape, inferred.value))

    def _can_name(self, dim: Dim) -> bool:
        return isinstance(dim, int) or dim.is_symbol or dim.symbols.isdisjoint(self.losses)


class SizeValues:
    """Computes each size once, from the first values that show its symbols.

    Equal sizes thus share a value, and shape arithmetic never waits for the tensors it was read from.
    """

    def __init__(self, facts: Facts, emit: Emit) -> None:
        self._facts = facts
        self._emit = emit
        self._meanings: dict[Dim, Dim] = {}
        for size, meaning in facts.readings:
            self._meanings.setdefault(facts.resolve(size), facts.resolve(meaning))
        self._scopes: dict[Block, ChainMap[Dim, Scalar | Callable[[], Scalar]]] = {}
        self._known = ChainMap[Dim, Scalar | Callable[[], Scalar]]()

    def enter(self, block: Block) -> None:
        """Continue in `block`, which sees what was computed in the blocks that dominate it."""
        is_new = block not in self._scopes
        if is_new:
            entry = block.parent and block.parent.first_block
            outer = block.parent_block() if entry is block else entry
            self._scopes[block] = self._scopes.get(outer or block, ChainMap()).new_child()
        self._known = self._scopes[block]
        if is_new:
            self.learn_from(block.args)

    def learn_from(self, values: Iterable[SSAValue]) -> None:
        """Note that the sizes and the tracked elements of `values` can be read from them from here on."""
        for value in values:
            fact = self._facts[value]
            for axis, dim in enumerate(fact.shape or ()):
                self._offer(dim, partial(self._read_size, value, axis))
            if fact.value is not None and fact.dtype in INDEX and fact.constant is None:
                for place in np.ndindex(fact.value.shape):
                    self._offer(fact.value.item(place), partial(self._read_element, value, place))

    def _offer(self, dim: Dim, read: Callable[[], Scalar]) -> None:
        """Note that `read` gives `dim`, unless that size can be had already."""
        if not isinstance(dim, Expr) or dim in self._known:
            return
        if all(part in self._known for part in dim.symbols):
            return
        self._known[dim] = read
        # A type that says only `2 * n + 1` still tells `n`.
        varying, offset = split_constant(dim)
        if isinstance(varying, Expr) and len(varying.terms) == 1:
            ((atoms, factor),) = varying.terms
            if len(atoms) == 1:
                self._known.setdefault(atoms[0], lambda: (read() - offset) / factor)

    def _read_size(self, value: SSAValue, axis: int) -> Scalar:
        return Scalar(self._emit, self._emit(tensor.DimOp(value, self[axis].value)), POSITION)

    def _read_element(self, value: SSAValue, place: tuple[int, ...]) -> Scalar:
        dtype = self._facts[value].dtype
        op = tensor.ExtractOp(value, [self[index].value for index in place], dtype.attribute)
        return Scalar(self._emit, self._emit(op), dtype).to(POSITION)

    def define(self, dim: Dim, value: Scalar) -> None:
        """Say that `value` is the size `dim`, which a lowering has computed by itself."""
        if isinstance(dim, Expr):
            self._known[dim] = value

    def has(self, dim: Dim) -> bool:
        """Whether `dim` can be computed here. If so, its ops are emitted."""
        try:
            self[dim]
        except Unsupported:
            return False
        return True

    def __getitem__(self, dim: Dim) -> Scalar:
        dim = self._facts.resolve(dim)
        known = self._known.get(dim)
        if not isinstance(known, Scalar):
            known = self._known[dim] = self._compute(dim) if known is None else known()
        return known

    def _compute(self, dim: Dim) -> Scalar:
        if isinstance(dim, int):
            return constant(self._emit, dim, POSITION)
        if dim.kind == "sum":
            terms = [atoms if factor == 1 and atoms else (*atoms, factor) for atoms, factor in dim.terms]
            return reduce(add, [reduce(multiply, [self[part] for part in term]) for term in terms])
        if dim.args:
            return self._function(dim)
        # Taking the meaning out keeps a circle of equalities from being followed for ever.
        if (meaning := self._meanings.pop(dim, None)) is None:
            loss = self._facts.losses.get(dim)
            raise Unsupported(f"one of its sizes is unknown{f', because {loss.reason}' if loss else ''}")
        try:
            return self[meaning]
        finally:
            self._meanings[dim] = meaning

    def _function(self, dim: Expr) -> Scalar:
        a, b = (self[arg] for arg in dim.args)
        if dim.kind in ("min", "max"):
            return a.minimum(b) if dim.kind == "min" else a.maximum(b)
        if dim.kind == "broadcast":
            return a.equals(1).choose(b, a)
        if all(self._facts.at_least(arg, 0) for arg in dim.args):
            return a / b if dim.kind == "floordiv" else a.remainder(b)
        quotient = a.apply(arith.FloorDivSIOp, b)
        return quotient if dim.kind == "floordiv" else a - quotient * b
