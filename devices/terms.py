"""Small patterns of ops that a device file spells as text, such as `mul(x, hard_sigmoid(x, alpha=1/6))`."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from xdsl.ir import Operation, SSAValue

from ..dialects.npu.core.graphs import producer
from ..dialects.npu.core.op import NpuOp
from ..dialects.npu.dtypes import widen
from ..dialects.npu.ops.constant import constant_data
from ..dialects.npu.support.errors import NpuError

Operand: TypeAlias = "Term | str | float"
"""A nested op, a variable, or a constant of one element."""
_CLOSE = 1e-6
"""Numbers that differ by this share are the same, as `1/6` and the f32 that is nearest to it."""


@dataclass(frozen=True)
class Term:
    """An op with its operands. A property that isn't named has its default."""

    op: type[NpuOp]
    operands: tuple[Operand, ...]
    properties: Mapping[str, object]
    text: str

    def __str__(self) -> str:
        return self.text

    def variables(self) -> Iterator[str]:
        """The name of each variable, as often as it occurs."""
        for operand in self.operands:
            if isinstance(operand, Term):
                yield from operand.variables()
            elif isinstance(operand, str):
                yield operand

    def match(self, op: Operation | None) -> dict[str, SSAValue] | None:
        """The value of each variable if `op` and its producers are this term, and otherwise None."""
        bound: dict[str, SSAValue] = {}
        return bound if self.binds(op, bound) else None

    def binds(self, op: Operation | None, bound: dict[str, SSAValue]) -> bool:
        """Whether `op` is this term, given the variables in `bound`, to which it adds its own."""
        if not isinstance(op, NpuOp) or type(op) is not self.op or len(op.inputs) != len(self.operands):
            return False
        for name, declared in op.property_fields.items():
            if not _is_same(getattr(op, name), self.properties.get(name, declared.default)):
                return False
        return all(_operand_binds(operand, value, bound) for operand, value in zip(self.operands, op.inputs))


class Equation(NamedTuple):
    """Two terms that are said to give the same result."""

    left: Term
    right: Term


def _operand_binds(operand: Operand, value: SSAValue | None, bound: dict[str, SSAValue]) -> bool:
    if value is None:
        return False
    if isinstance(operand, Term):
        return operand.binds(producer(value), bound)
    if isinstance(operand, str):
        return bound.setdefault(operand, value) is value
    data = constant_data(value)
    return data is not None and data.shape == () and _is_same(float(widen(data.array())), operand)


def _is_same(found: object, wanted: object) -> bool:
    if isinstance(found, float) and isinstance(wanted, int | float):
        return math.isclose(found, wanted, rel_tol=_CLOSE)
    return found == wanted


def parse_term(text: str, classes: Mapping[str, type[NpuOp]]) -> Term:
    """The term that `text` spells as a Python call. `classes` has the ops by name. Raises NpuError."""
    try:
        term = _operand(ast.parse(text.strip(), mode="eval").body, classes)
    except (SyntaxError, ValueError, TypeError, ArithmeticError, RecursionError, MemoryError):
        term = None
    if not isinstance(term, Term):
        raise NpuError(f"{text!r} is no pattern; write one like 'mul(x, hard_sigmoid(x, alpha=1/6))'")
    return term


def _operand(node: ast.expr, classes: Mapping[str, type[NpuOp]]) -> Operand:
    if isinstance(node, ast.Name):
        return node.id
    if not isinstance(node, ast.Call):
        return _number(node)
    if (op := classes.get(name := ast.unparse(node.func))) is None:
        raise NpuError(f"there is no op {name!r}")
    properties = {str(keyword.arg): _setting(keyword.value) for keyword in node.keywords}
    op.encode(properties)
    operands = tuple(_operand(argument, classes) for argument in node.args)
    return Term(op, operands, properties, ast.unparse(node))


def _number(node: ast.expr) -> float:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        return _number(node.left) / _number(node.right)
    return float(ast.literal_eval(node) + 0)


def _setting(node: ast.expr) -> object:
    if isinstance(node, ast.List):
        return tuple(map(_setting, node.elts))
    return _number(node) if isinstance(node, ast.BinOp) else ast.literal_eval(node)
