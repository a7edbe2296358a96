"""The `npu-dot` target: the graph, for Graphviz."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.target import Target

from ..dialects.npu import dtypes
from ..dialects.npu.core.graphs import blocks_of, input_names, output_names
from ..dialects.npu.core.op import NpuOp
from ..dialects.npu.dims.typical import typical
from ..dialects.npu.loads import access_of
from ..dialects.npu.ops import CastOp, ConstantOp, LoadOp
from ..dialects.npu.support.locations import Origin
from ..dialects.npu.support.text import count, printable
from ..dialects.npu.tensors.types import TokenType, shape_text, spec_of

_MAX_LINE = 200
"""Graphviz refuses to lay out a very wide label."""

# Each is a line colour and a fill.
_BY_TYPE = {
    dtypes.F64: ("#1a3e72", "#c3cfe6"),
    dtypes.F32: ("#1f6fb2", "#dbeafa"),
    dtypes.F16: ("#1d8348", "#d9f2e1"),
    dtypes.BF16: ("#b9660e", "#fde8cd"),
    dtypes.BOOL: ("#857a00", "#f7f3c6"),
    **dict.fromkeys(dtypes.FLOAT8, ("#b03a7a", "#f9dcec")),
    **dict.fromkeys(dtypes.INTEGER, ("#6c4aa3", "#e9e1f6")),
}
_NEUTRAL = ("#666666", "#eeeeee")
_SLOW = "#d01c1c"

_PREAMBLE = (
    "digraph npu {",
    'graph [fontname="Helvetica", fontsize=12, labeljust=l, color="#bbbbbb", ranksep=0.3]',
    'node [fontname="Helvetica", fontsize=11, shape=box, style="filled,rounded", height=0.3]',
    'edge [fontname="Helvetica", fontsize=9, arrowsize=0.7]',
)


@dataclass(frozen=True)
class DotTarget(Target):
    """Draws shapes on edges, a colour for each element type, and control edges dashed.

    A cast that a pass inserted is a hexagon, and a slow load has a thick red border.
    """

    name = "npu-dot"

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        output.writelines(f"{line}\n" for line in _Drawing(module).lines())


class _Drawing:
    """The lines of Graphviz text for one module."""

    def __init__(self, module: ModuleOp) -> None:
        self._module = module
        self._numbers = itertools.count()
        self._inserted = _inserted_casts(module)
        self._last = ""
        self._makers: dict[SSAValue, str] = {}
        self._reads: list[tuple[SSAValue, str]] = []

    def lines(self) -> Iterator[str]:
        yield from _PREAMBLE
        yield from self._block(self._module.body.block, ())
        # An edge inside a cluster would pull both its ends in.
        for value, reader in self._reads:
            colour = _colours(value)[0]
            if isinstance(value.type, TokenType):
                look = "style=dashed"
            else:
                look = f'label={_label(f" {_type_text(value)}")}, fontcolor="{colour}"'
            yield f'{self._makers[value]} -> {reader} [{look}, color="{colour}"]'
        yield "}"

    def _block(self, block: Block, names: Sequence[str]) -> Iterator[str]:
        for index, argument in enumerate(block.args):
            name = names[index] if index < len(names) else argument.name_hint or f"arg{index}"
            yield self._node([name], (), [argument], _colours(argument), "shape=ellipse")
        for op in block.ops:
            function = block.parent_op()
            if isinstance(op, ReturnOp) and isinstance(function, FuncOp):
                for name, value in zip(output_names(function), op.operands):
                    yield self._node([name], [value], (), _colours(value), "shape=ellipse", "penwidth=2")
            elif not isinstance(op, FuncOp | ModuleOp):
                yield self._op(op)
            yield from self._regions(op)

    def _regions(self, op: Operation) -> Iterator[str]:
        names = (op.region_names or ()) if isinstance(op, NpuOp) else ()
        for index, block in enumerate(blocks_of(op)):
            title = f"@{op.sym_name.data}" if isinstance(op, FuncOp) else op.name
            yield f"subgraph cluster_{next(self._numbers)} {{"
            yield "margin=18"
            yield f"label={_label(f'{title} {names[index]}' if index < len(names) else title)}"
            yield from self._block(block, self._input_names(op))
            yield "}"
            # What a region yields becomes the results of its op.
            if op.results and block.last_op is not None:
                yield f'{self._last} -> {self._makers[op.results[0]]} [style=dotted, color="{_NEUTRAL[0]}"]'

    @staticmethod
    def _input_names(op: Operation) -> Sequence[str]:
        if not isinstance(op, FuncOp):
            return ()
        return [
            argument.name_hint if name == f"arg{index}" and argument.name_hint else name
            for index, (name, argument) in enumerate(zip(input_names(op), op.args))
        ]

    def _op(self, op: Operation) -> str:
        node, values, _ = Origin.of(op.location)
        name = node or next(filter(None, values), "")
        text = [op.name.removeprefix("npu."), *([name] if name else [])]
        colours = _colours(op.results[0]) if op.results else _NEUTRAL
        look: list[str] = []
        if op in self._inserted:
            text, look = ["inserted cast"], ["shape=hexagon", "style=filled", "margin=0"]
        elif isinstance(op, ConstantOp):
            look = ["shape=note", "style=filled", "fontsize=9"]
        elif isinstance(op, LoadOp):
            text.append(f"strides {shape_text(op.layout.data.strides)}")
            if reason := _slowness(op):
                text.append(f"slow: {reason}")
                colours, look = (_SLOW, colours[1]), ["penwidth=3"]
        return self._node(text, op.operands, op.results, colours, *look)

    def _node(
        self,
        text: Sequence[str],
        reads: Sequence[SSAValue],
        makes: Sequence[SSAValue],
        colours: tuple[str, str],
        *look: str,
    ) -> str:
        """The line for a new node. The edges for what it `reads` are noted, to be drawn last."""
        node = self._last = f"n{next(self._numbers)}"
        self._makers.update(dict.fromkeys(makes, node))
        self._reads += [(value, node) for value in reads]
        settings = (f"label={_label(*text)}", f'color="{colours[0]}"', f'fillcolor="{colours[1]}"', *look)
        return f"{node} [{', '.join(settings)}]"


def _label(*lines: str) -> str:
    """A quoted label of these lines, with the quotes, backslashes and HTML entities escaped."""
    half = _MAX_LINE // 2
    short = (line if len(line) <= _MAX_LINE else f"{line[:half]}...{line[-half:]}" for line in lines)
    escaped = (
        printable(line).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in short
    )
    return '"' + "\\n".join(escaped) + '"'


def _type_text(value: SSAValue) -> str:
    dtype, shape = spec_of(value.type)
    if dtype.kind == "foreign":
        return dtype.name
    return f"{dtype}{'[*]' if shape is None else shape_text(shape)}"


def _colours(value: SSAValue) -> tuple[str, str]:
    return _BY_TYPE.get(spec_of(value.type).dtype, _NEUTRAL)


def _slowness(op: LoadOp) -> str | None:
    """Why a load is slow, or None if it isn't.

    A planned load is slow if it moves single elements or needs several transfers for a tile. A load without a
    plan is slow unless it is compact.
    """
    if op.plan is None:
        access = access_of(op.declared_layout)
        return None if access.copy == "compact" else f"{access.copy}, {count(access.breaks, 'break')}"
    plan = op.plan.data
    moves_elements = plan.block_bytes == plan.element_bytes and plan.block_count > 1
    if typical(plan.transfers) and (moves_elements or plan.transfer_shape != plan.tile):
        amount = count(plan.transfers, "transfer") if isinstance(plan.transfers, int) else "transfers"
        return f"{amount} of {plan.block_bytes}-byte blocks"
    return None


def _inserted_casts(module: ModuleOp) -> set[Operation]:
    """The casts that a pass inserted: each names no value, and has the node or line of its cause."""
    by_origin: dict[object, list[Operation]] = {}
    for op in module.walk():
        node, _, line = Origin.of(op.location)
        if node is not None or line is not None:
            by_origin.setdefault(line if node is None else node, []).append(op)
    inserted: set[Operation] = set()
    for ops in by_origin.values():
        casts = [op for op in ops if isinstance(op, CastOp) and not Origin.of(op.location).values]
        # Where all are casts, the last is the one that was written, and the rest are its route.
        inserted.update(casts[:-1] if len(casts) == len(ops) else casts)
    return inserted
