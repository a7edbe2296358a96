"""The user's overrides, by op type and by node name."""

from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from xdsl.ir import Operation

from ....dialects.npu import NPU
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.ops.opaque import CompositeOp
from ....dialects.npu.support.errors import NpuError
from ....dialects.npu.support.locations import source_name


class Requests(NamedTuple):
    """The names that the user wants narrow, and those to stay in f32."""

    narrow: frozenset[str]
    wide: frozenset[str]


def op_requests(narrow: Sequence[str], wide: Sequence[str], ops: Sequence[Operation]) -> Requests:
    """The requests as full op names. Each is given with or without its dialect, or as ONNX spells it."""
    if not (narrow or wide):
        return Requests(frozenset(), frozenset())
    classes = dict.fromkeys((*NPU.operations, *map(type, ops)))
    known = {_plain(kind.name): kind.name for kind in classes if issubclass(kind, NpuOp)}
    for kind in classes:
        if issubclass(kind, NpuOp) and kind.onnx_type is not None:
            known.setdefault(_plain(kind.onnx_type[1]), kind.name)
    for op in ops:
        if isinstance(op, CompositeOp):
            known[_plain(op.op_type)] = op.op_type
    for name in (*narrow, *wide):
        if _plain(name) not in known:
            spelled = [full.removeprefix("npu.") for full in known.values()]
            raise NpuError(f"there is no op type {name!r}{_hint(name.lower(), spelled)}")
    return _disjoint(*((known[_plain(name)] for name in names) for names in (narrow, wide)))


def type_names(op: NpuOp) -> set[str]:
    """The names by which `op_requests` may list `op`."""
    return {op.name, op.op_type} if isinstance(op, CompositeOp) else {op.name}


def node_requests(narrow: Sequence[str], wide: Sequence[str], ops: Sequence[Operation]) -> Requests:
    """The requests as the names that `ops` have. An unknown name is an NpuError."""
    known = dict.fromkeys(map(source_name, ops)) if narrow or wide else {}

    def resolve(name: str) -> str:
        if found := next((spelling for spelling in (name, f"%{name}") if spelling in known), None):
            return found
        advice = _hint(name, known) or "; --report precision lists the names, after any -O passes"
        raise NpuError(f"there is no node {name!r}{advice}")

    return _disjoint(map(resolve, narrow), map(resolve, wide))


def _disjoint(narrow: Iterable[str], wide: Iterable[str]) -> Requests:
    requests = Requests(frozenset(narrow), frozenset(wide))
    if both := requests.narrow & requests.wide:
        raise NpuError(f"{min(both)!r} is asked to be both narrow and wide; leave one out")
    return requests


def _plain(op_type: str) -> str:
    """`op_type` in a form in which our spelling and ONNX's are equal."""
    return op_type.removeprefix("npu.").replace("_", "").lower()


def _hint(word: str, known: Collection[str]) -> str:
    """A "did you mean" for the end of a message, or "" if nothing is close to `word`."""
    return "".join(f"; did you mean {close!r}?" for close in get_close_matches(word, known, 1, 0.7))
