"""Spells out an op that is defined by its expansion."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager

from xdsl.ir import Attribute, Block, Operation, SSAValue

from ..core.op import NpuOp
from ..inference import Inference
from ..ops.constant import constant_data
from ..ops.control import YieldOp
from ..ops.expansion import ExpandingOp
from ..ops.terms import Builder, Term
from ..support.errors import NpuError
from ..tensors.data import TensorData
from .editor import Editor, is_dead


def expand_op(op: ExpandingOp, edit: Editor) -> list[SSAValue | None]:
    """The values that can replace the results of `op`, computed by its expansion, which this inserts.

    They go before the anchor, and `op` stays: `edit.replace(op, expand_op(op, edit))`. An unused result
    may get None. Raises NeedsShape, with the graph unchanged, if the expansion depends on a rank or a size
    that isn't known. The new ops may be expanding ops in their turn.
    """
    build = GraphBuilder(edit, [result.first_use is not None for result in op.results])
    values: list[SSAValue | None] = []
    try:
        terms = op.expanded(build, [value and build.term(value) for value in op.inputs])
        values = [term.held if term and build.wants(index) else None for index, term in enumerate(terms)]
    except NpuError as error:
        raise error.at(op) from None
    finally:
        build.erase_all_but(values)
    return values


@contextmanager
def expansion_aside(op: ExpandingOp) -> Generator[tuple[Block, list[SSAValue | None]]]:
    """A block outside the graph that holds the expansion of `op`, and the values for its results.

    This is for an analysis. The block reads the operands of `op` until the context ends. Raises NeedsShape.
    """
    block = Block([end := YieldOp.assemble((), {}, ())])
    try:
        yield block, expand_op(op, Editor(end, Inference()))
    finally:
        block.drop_all_references()


class GraphBuilder(Builder):
    """Inserts each op before the editor's anchor."""

    def __init__(self, edit: Editor, wanted: Sequence[bool]) -> None:
        super().__init__(edit.facts, wanted)
        self._edit = edit
        self._earlier = len(edit.added)

    def term(self, value: SSAValue) -> Term:
        """The term that stands for `value`."""
        return Term(self, self.facts[value], value)

    def add_op(
        self,
        op_class: type[NpuOp],
        operands: Sequence[Term | None],
        properties: Mapping[str, object],
        results: int | Sequence[Attribute] | None = None,
    ) -> list[Term]:
        op = self._edit.add_op(op_class, [term and term.held for term in operands], properties, results)
        return list(map(self.term, op.results))

    def add_constant(self, data: TensorData) -> Term:
        return self.term(self._edit.constant(data))

    def data_of(self, term: Term) -> TensorData | None:
        return constant_data(term.held)

    def erase_all_but(self, kept: Sequence[SSAValue | None]) -> None:
        """Erase the new ops that `kept` doesn't need."""
        added: list[Operation] = list(self._edit.added)[self._earlier :]
        for op in reversed(added):
            if is_dead(op) and not any(result in kept for result in op.results):
                del self._edit.added[op]
                self._edit.rewriter.erase(op)
