"""The ONNX op types that the user wants a model to be without."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from ...dialects.npu import ops
from ...dialects.npu.core.graphs import inner_blocks, input_names, ops_in, output_names, producer
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import ANY
from ...dialects.npu.inference import Inference
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.support.errors import NpuError
from ...interop.onnx.catalog import onnx_type_of
from ...interop.onnx.exporter import exported_nodes
from ...interop.onnx.moving import allow_initializers
from ...interop.onnx.nodes import Inexpressible
from ...interop.onnx.schemas import standard_types
from ...interop.onnx.trial import Trial, all_ops, vendor_types

_COPY, _CONSTANT = "Identity", "Constant"
"""The nodes that export writes where no op asks for them."""


class Exclusion:
    """Refuses the ops of `module` that are exported as one of the `op_types`.

    A new op that the opset lacks is refused too. A type without a domain also stands for a vendor's op of
    that name. Raises NpuError for an unknown type.
    """

    def __init__(self, module: ModuleOp, op_types: Sequence[str], trial: Trial) -> None:
        self._module = module
        self._excluded = dict.fromkeys(op_types)
        self._trial = trial
        self._beyond_opsets: set[Operation] = set()
        self._present: set[str] = set()
        for op in all_ops(module):
            try:
                self._present |= trial.node_types(op)
            except Inexpressible:
                self._beyond_opsets.add(op)
            if trial.runtime_gap(op):
                self._beyond_opsets.add(op)
        self._present |= {name for full in self._present for name in _names_of(full)}
        for name in self._excluded:
            _check_known(name, self._present)

    def refusal(self, op: Operation) -> str | None:
        """Why `op` can't stay, or None if it can."""
        try:
            written = self._trial.node_types(op)
        except Inexpressible:
            return None if op in self._beyond_opsets else self._trial.lack(op)
        gap = None if op in self._beyond_opsets else self._trial.runtime_gap(op)
        return self._excluded_among(written) or gap

    def excluded_type(self, op: Operation) -> str | None:
        """`refusal`, for an op that a later opset than the module's may have."""
        try:
            return self._excluded_among(self._trial.node_types(op))
        except Inexpressible:
            onnx_type = onnx_type_of(type(op)) if isinstance(op, NpuOp) else None
            return self._excluded_among(onnx_type[1:] if onnx_type else ())

    def _excluded_among(self, written: Iterable[str]) -> str | None:
        names = (name for full in sorted(written) for name in _names_of(full))
        return next((f"{name} is excluded by --without-op" for name in names if name in self._excluded), None)

    def absent(self) -> list[str]:
        """The excluded types that the model never had."""
        return [name for name in self._excluded if name not in self._present]

    def prepare(self, graph: Operation, facts: Inference) -> None:
        """Give an op of its own to each excluded node that export would add to `graph` by itself."""
        if _CONSTANT in self._excluded and allow_initializers(self._module):
            self._present.add(_CONSTANT)
        if _COPY in self._excluded and isinstance(graph, FuncOp):
            for end, index in list(_copied_outputs(graph)):
                if facts[end.operands[index]].dtype in ANY:
                    end.operands[index] = Editor(end, facts).add(ops.IdentityOp, end.operands[index])
                    self._present.add(_COPY)

    def check_export(self) -> None:
        """Raise NpuError if export still adds an excluded node by itself."""
        if own := self._excluded.keys() & {_COPY, _CONSTANT}:
            for node in exported_nodes(self._module):
                if node.op_type in own:
                    message = f"{node.op_type} is excluded by --without-op, but ONNX needs one here"
                    raise NpuError(message).at_node(node)


def _names_of(full_type: str) -> tuple[str, str]:
    return full_type, full_type.rpartition(".")[2]


def _check_known(name: str, present: set[str]) -> None:
    if name in present or name in standard_types():
        return
    known = present.union(standard_types(), *map(_names_of, vendor_types()))
    if name not in known:
        by_lower_case = {other.lower(): other for other in sorted(known)}
        closest = get_close_matches(name.lower().replace("_", ""), by_lower_case, 1)
        hint = "".join(f"; did you mean '{by_lower_case[close]}'?" for close in closest)
        raise NpuError(f"--without-op: there is no ONNX op type '{name}'{hint}")


def _copied_outputs(function: FuncOp) -> Iterator[tuple[Operation, int]]:
    """Each terminator in `function`, with a position at which it yields a value that has no node there."""
    arguments = function.body.blocks[0].args if function.body.blocks else ()
    names: dict[SSAValue, str] = dict(zip(arguments, input_names(function)))
    blocks: list[Block] = [*function.body.blocks, *(b for op in ops_in(function) for b in inner_blocks(op))]
    for block in blocks:
        assert block.last_op is not None
        is_main, seen = block.parent is function.body, set[object]()
        for index, value in enumerate(block.last_op.operands):
            source = producer(value)
            if source is None:
                is_own = is_main and names.get(value) == output_names(function)[index]
            else:
                is_own = source.parent is block and (is_main or not isinstance(source, ops.ConstantOp))
            if not is_own or value in seen:
                yield block.last_op, index
            seen.add(value)
