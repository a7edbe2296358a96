"""Contexts that know the dialect."""

from collections.abc import Callable

from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.passes import ModulePass
from xdsl.universe import Universe

from ..dialects.npu import NPU
from ..passes import PASSES

# What our text and our passes use.
_COMPANIONS = ("builtin", "func", "tensor", "arith", "linalg", "math")


def register(context: Context) -> dict[str, Callable[[], type[ModulePass]]]:
    """Register `npu`, and those of xDSL's dialects that it works with. Doing so twice does no harm.

    A Context holds no passes, so ours are returned, in the form that `PassPipeline.parse_spec` takes.
    """
    stock = get_all_dialects()
    wanted = {NPU.name: lambda: NPU} | {name: stock[name] for name in _COMPANIONS}
    known = {*context.registered_dialect_names, *(dialect.name for dialect in context.loaded_dialects)}
    for name in wanted.keys() - known:
        context.register_dialect(name, wanted[name])
    return dict(PASSES)


def create_context(*, allow_unregistered: bool = False) -> Context:
    """A new context with every dialect that `npu-opt` has: xDSL's, ours, and those of installed plugins."""
    context = Context(allow_unregistered=allow_unregistered)
    for name, factory in Universe.get_multiverse().all_dialects.items():
        context.register_dialect(name, factory)
    register(context)
    return context
