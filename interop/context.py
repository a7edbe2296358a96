"""Contexts that know the dialect."""

from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.ir import Dialect
from xdsl.universe import Universe

from ..dialects.npu import NPU

# What our text and our passes use.
_COMPANIONS = ("builtin", "func", "tensor", "arith", "linalg", "math")


def _ort_dialect() -> Dialect:
    from ..dialects.npu_ort import NPU_ORT

    return NPU_ORT


def register_dialects(context: Context) -> None:
    """Register our dialects and those of xDSL that they work with, where `context` lacks them."""
    stock = get_all_dialects()
    wanted = {NPU.name: lambda: NPU, "npu_ort": _ort_dialect} | {name: stock[name] for name in _COMPANIONS}
    known = {*context.registered_dialect_names, *(dialect.name for dialect in context.loaded_dialects)}
    for name in wanted.keys() - known:
        context.register_dialect(name, wanted[name])


def create_context(*, allow_unregistered: bool = False) -> Context:
    """A new context with every dialect that `npu-opt` has: xDSL's, ours, and those of installed plugins."""
    context = Context(allow_unregistered=allow_unregistered)
    for name, factory in Universe.get_multiverse().all_dialects.items():
        context.register_dialect(name, factory)
    register_dialects(context)
    return context
