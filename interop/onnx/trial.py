"""Exports one op at a time, to learn which nodes it becomes and whether an opset has them."""

from collections.abc import Iterator
from importlib.metadata import entry_points

from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Dialect, Operation, Region

from ...dialects.npu import ops
from ...dialects.npu.core.fields import int_attr
from ...dialects.npu.core.graphs import CONSTANT_NODE, OPSET, blocks_of, graphs_in, ops_in, opset_of
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import F64
from ...dialects.npu.inference import Inference
from ...dialects.npu.ops.constant import constant_data
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.support.errors import NpuError
from ...dialects.npu.tensors.types import dtype_of
from .catalog import DOMAINS_GROUP
from .exporter import DEFAULT_OPSET
from .graph_export import GraphExporter
from .moving import read_opset_of
from .nodes import Inexpressible
from .opsets import FIRST_RUNNABLE_F64_CLIP
from .protos import pb
from .schemas import OLDEST_OPSET


class _OneOpExporter(GraphExporter):
    """Writes the nodes of one op, without its constants and without the ops in its regions."""

    def export_alone(self, op: NpuOp) -> None:
        for value in dict.fromkeys(op.operands):
            name = self._bind(value, self._value_names.unique("operand"))
            if (data := constant_data(value)) is not None:
                self._hold_constant(name, data)
        self._export_op(op)

    def _use(self, name: str) -> str:
        return name

    def _export_region(self, block: Block) -> pb.GraphProto:
        return pb.GraphProto()


class Trial:
    """Tells what export at `opset` makes of single ops. The carried ops are in the terms of `read_opset`."""

    def __init__(self, opset: int, read_opset: int | None) -> None:
        self.opset = opset
        self._read_opset = read_opset

    @staticmethod
    def of(module: Operation) -> "Trial":
        """The trial at the opset that `module` is exported at: its own, or a higher one that an op needs."""
        trial = Trial(max(opset_of(module) or DEFAULT_OPSET, OLDEST_OPSET), read_opset_of(module))
        for op in all_ops(module):
            while (lack := trial._lack(op)) is not None and (lack.opset or 0) > trial.opset:
                trial.opset = lack.opset or 0
        return trial

    def node_types(self, op: Operation) -> frozenset[str]:
        """The op types of the nodes that `op` is written as, a vendor's after their domain and a dot.

        Ops in regions count only for a carried op or a kernel, where passes can't reach them. An op that
        has no ONNX form has no nodes. Raises Inexpressible if the opset lacks one of the nodes.
        """
        if not isinstance(op, NpuOp) or isinstance(op, ops.YieldOp):
            return frozenset()
        if isinstance(op, ops.ConstantOp):
            return frozenset(["Constant"] if CONSTANT_NODE in op.attributes else ())
        if isinstance(op, ops.LoadOp):
            return frozenset[str]().union(*map(self.node_types, self._decomposed(op)))
        if isinstance(op, ops.KernelOp):
            return frozenset[str]().union(*map(self.node_types, ops_in(op)))
        graph = pb.GraphProto()
        try:
            _OneOpExporter(graph, self.opset, self._read_opset, True).export_alone(op)
        except Inexpressible:
            raise
        except NpuError:
            return frozenset()
        own = frozenset(f"{node.domain}.{node.op_type}".removeprefix(".") for node in graph.node)
        carried = blocks_of(op) if isinstance(op, ops.OpaqueOp) else ()
        return own.union(*(self.node_types(inner) for block in carried for inner in ops_in(block)))

    def lack(self, op: Operation) -> str | None:
        """Why the opset has no form for `op`, or None if it has one, or if `op` is nothing that ONNX has."""
        lack = self._lack(op)
        return self.runtime_gap(op) if lack is None else f"opset {self.opset} lacks it ({lack.message})"

    def runtime_gap(self, op: Operation) -> str | None:
        """Why onnxruntime runs `op` only at a higher opset, though this one has a form for it. Else None."""
        is_f64_clip = isinstance(op, ops.ClipOp) and dtype_of(op.result) is F64
        if is_f64_clip and self.opset < FIRST_RUNNABLE_F64_CLIP:
            return f"onnxruntime lacks it in f64 at opset {self.opset}"
        return None

    def _lack(self, op: Operation) -> Inexpressible | None:
        try:
            self.node_types(op)
        except Inexpressible as error:
            return error
        return None

    def _decomposed(self, load: ops.LoadOp) -> Iterator[Operation]:
        """The ops that export puts in the place of `load`, built in a function of their own."""
        from .loads import spell_load

        block = Block(arg_types=load.operand_types)
        block.add_ops([copy := load.clone(dict(zip(load.operands, block.args))), ReturnOp()])
        function = FuncOp("load", (block.arg_types, ()), Region(block))
        function.attributes[OPSET] = int_attr(self.opset)
        spell_load(copy, edit := Editor(copy, Inference.of(function)))
        return (op for op in edit.added if op.parent is not None)


def vendor_types() -> set[str]:
    """The op types that installed dialects define, each after its domain if it has one."""
    dialects: list[Dialect] = [point.load() for point in entry_points(group=DOMAINS_GROUP)]
    classes = (op for dialect in dialects for op in dialect.operations if issubclass(op, NpuOp))
    return {".".join(op.onnx_type).removeprefix(".") for op in classes if op.onnx_type is not None}


def all_ops(module: Operation) -> Iterator[Operation]:
    """The ops of every graph in `module`, those in kernels included."""
    for op in (op for graph in graphs_in(module) for op in ops_in(graph)):
        yield from (op, *ops_in(op)) if isinstance(op, ops.KernelOp) else (op,)
