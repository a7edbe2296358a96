"""What the cast passes share: weighing a value, building a cast, and walking a graph."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import TypeVar

from xdsl.dialects.builtin import ArrayAttr, DenseArrayBase
from xdsl.ir import Attribute, Operation, SSAValue

from ....dialects.npu.dims import Dim
from ....dialects.npu.dims.typical import TYPICAL_SIZE, typical
from ....dialects.npu.inference import Inference
from ....dialects.npu.ops.cast import CastOp
from ....dialects.npu.rewrite.driver import sweep
from ....dialects.npu.rewrite.pattern import Pattern
from ....dialects.npu.support.locations import Origin
from ....dialects.npu.tensors.types import DeclaredShape, spec_of

_TYPICAL_RANK = 3
_SCOPE, _TILE_SHAPE = "npu.scope", "npu.tile_shape"

_Node = TypeVar("_Node")


def reachable(start: Iterable[_Node | None], step: Callable[[_Node], Iterable[_Node | None]]) -> set[_Node]:
    """`start`, and all that `step` leads to from there, however often it is taken. None is skipped."""
    found: set[_Node] = set()
    pending = list(start)
    while pending:
        if (node := pending.pop()) is not None and node not in found:
            found.add(node)
            pending += step(node)
    return found


def elements_of(value: SSAValue) -> int:
    """How many elements `value` has, with a typical size for each one that isn't known."""
    return _elements(spec_of(value.type).shape)


@lru_cache(maxsize=4096)
def _elements(shape: DeclaredShape | None) -> int:
    sizes = (None,) * _TYPICAL_RANK if shape is None else shape
    return math.prod(map(_typical_size, sizes))


def _typical_size(dim: Dim | None) -> int:
    if isinstance(dim, int):
        return dim
    return TYPICAL_SIZE if dim is None else max(typical(dim), 1)


def bytes_converted(op: CastOp) -> int:
    """The bytes that a cast reads and writes."""
    return elements_of(op.result) * (op.source.bits + op.target.bits) // 8


def new_cast(
    value: SSAValue, to: Attribute, cause: Operation, properties: Mapping[str, Attribute] | None = None
) -> CastOp:
    """A cast with the location, the scope and the tile shape of the op that causes it."""
    location = Origin.of(cause.location)._replace(values=()).location()
    op = CastOp.assemble((value,), dict(properties or {}), (to,), location=location)
    if (scope := cause.attributes.get(_SCOPE)) is not None:
        op.attributes[_SCOPE] = scope
    if (tile := cause.attributes.get(_TILE_SHAPE)) is not None:
        shape = spec_of(to).shape
        op.attributes[_TILE_SHAPE] = tile if shape is None else _last_entries(tile, len(shape))
    return op


def _last_entries(entries: Attribute, count: int) -> Attribute:
    """The last `count` entries of an array attribute. Any other attribute is returned as it is."""
    if type(entries) is ArrayAttr:
        items = entries.data
        return ArrayAttr(items[max(len(items) - count, 0) :])
    if type(entries) is DenseArrayBase:
        kept = entries.data.data[max(len(entries) - count, 0) * entries.elt_type.size :]
        return DenseArrayBase(entries.elt_type, type(entries.data)(kept))
    return entries


def sweep_every_branch(graph: Operation, pattern: Pattern) -> bool:
    """Offer each op to `pattern` once, and return whether anything changed.

    Branches that can't run are included, since element types must agree there too.
    """
    return sweep(graph, (pattern,), Inference(), enters_unreachable=True)
