"""Which op class stands for which ONNX op. For ours it follows from the name: AddOp is Add."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import entry_points

from xdsl.context import Context
from xdsl.ir import Dialect, Operation

from ...dialects.npu import NPU, NpuOp
from .schemas import history

DOMAINS_GROUP = "xdsl_npu.onnx_domains"
"""An entry point named after an ONNX domain gives the dialect that defines its ops.

For an op that a runtime puts in ONNX's own domain, the name is `ai.onnx.` and then the op type.
"""

# ONNX's Pack and Unpack work on bits, and have nothing to do with ours.
_NOT_ONNX = ("Pack", "Unpack")


@cache
def standard_ops() -> Mapping[str, type[NpuOp]]:
    """The dialect's op class for each standard ONNX op type that has one."""
    classes = {op.__name__.removesuffix("Op"): op for op in NPU.operations if issubclass(op, NpuOp)}
    return {name: op for name, op in classes.items() if history(name) and name not in _NOT_ONNX}


@cache
def onnx_type_of(op_class: type[NpuOp]) -> tuple[str, str] | None:
    """The ONNX domain and op type that `op_class` stands for, or None if it stands for none."""
    name = op_class.__name__.removesuffix("Op")
    return ("", name) if standard_ops().get(name) is op_class else op_class.onnx_type


class Catalog:
    """The standard ops, and those of other packages: in the context, or behind an entry point."""

    def __init__(self, context: Context | None) -> None:
        self._custom: dict[tuple[str, str], type[NpuOp]] = {}
        self._searched: set[str] = set()
        for op in context.loaded_ops if context else ():
            self._add(op)

    def _add(self, op: type[Operation]) -> None:
        if issubclass(op, NpuOp) and op.onnx_type is not None:
            self._custom.setdefault(op.onnx_type, op)

    def find(self, domain: str, op_type: str) -> type[NpuOp] | None:
        """The op class for an ONNX op, or None. The first search in a domain loads its entry points."""
        if not domain and (op := standard_ops().get(op_type)) is not None:
            return op
        if domain:
            self._load(domain)
        return self._custom.get((domain, op_type))

    def find_unofficial(self, op_type: str) -> type[NpuOp] | None:
        """The op class for a node in ONNX's own domain that its opset doesn't define, or None."""
        self._load(f"ai.onnx.{op_type}")
        return self._custom.get(("", op_type))

    def _load(self, name: str) -> None:
        """Add the ops of the dialects behind the entry points called `name`."""
        if name not in self._searched:
            self._searched.add(name)
            for point in entry_points(group=DOMAINS_GROUP, name=name):
                dialect: Dialect = point.load()
                for op in dialect.operations:
                    self._add(op)
