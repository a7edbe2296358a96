"""The base of the ops that are defined by other ops."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, TypeAlias

from xdsl.ir import Attribute

from ..core.op import NpuOp
from ..dtypes import Array
from ..inference import MAX_TRACKED_ELEMENTS, Fact, Inference
from ..inference.facts import constant_fact
from ..support.errors import OpError, RunError
from ..tensors.data import TensorData
from .common.checks import dtype_of_array
from .terms import Builder, NeedsShape, Term

Watch: TypeAlias = Callable[[NpuOp, Sequence[Array | None], Sequence[Array]], None]
"""Takes an op, its operands and its results."""


class ExpandingOp(NpuOp):
    """An op that writes `expand` alone, and gets its shape rule, its kernel and its spelling from that.

        class SwishOp(ExpandingOp):
            name = "example.swish"
            x = Input(FLOAT)

            def expand(self, build: Builder, x: Term) -> Term:
                return x * build.add(SigmoidOp, x)

    `rewrite.expansion.expand_op` puts the expansion into a graph. The kernel runs it on narrow floats as
    f32 and rounds once, unless `widens` is false. Unless the op declares `numerics`, its ranges are those of
    its expansion.
    """

    lists_absent_inputs: ClassVar[bool] = False
    """Export writes an empty name even for an absent last operand, since the op's runtime looks there."""
    owner_mixes_types: ClassVar[bool] = False
    """The op's runtime lets shared operands differ in element type, so import deduces none from another."""

    @abstractmethod
    def expand(self, build: Builder, *operands: Any, **unused: Any) -> Term | Sequence[Term | None]:
        """The results, built from a Term for each operand, or None for an absent one.

        Raise OpError for a form that is wrong or isn't covered: import then carries the node as
        `npu.opaque`. Surplus results are dropped, and one that `build` doesn't want may be None.
        """

    def infer_roughly(self, facts: Inference, *operands: Any, **unused: Any) -> Sequence[Fact]:
        """The results where `expand` raises NeedsShape: by default unranked, of the first operand's type."""
        return [operands[0].reshaped(None)] * len(self.results)

    def expanded(self, build: Builder, operands: Sequence[Term | None]) -> list[Term | None]:
        """What `expand` gives, as one entry for each result."""
        given = self.expand(build, *self._padded(operands))
        results = [given] if isinstance(given, Term) else list(given[: len(self.results)])
        results += [None] * (len(self.results) - len(results))
        for index, term in enumerate(results):
            if term is None and build.wants(index):
                raise OpError(f"has no result {index} in this form")
        return results

    def infer(self, facts: Inference, *operands: Fact | None) -> Sequence[Fact]:
        build = _FactBuilder(facts, [True] * len(self.results))
        try:
            terms = self.expanded(build, [fact and Term(build, fact) for fact in operands])
        except NeedsShape:
            return self.infer_roughly(facts, *operands)
        # Whether the elements are followed is for the op as a whole to say, through `known_elements`.
        return [term.fact.reshaped(facts.current(term.fact).shape) for term in terms if term]

    def compute(self, *operands: Array | None) -> list[Array]:
        return self.trace(operands, None)

    def runtimes_agree(self, *operands: Array | None) -> bool:
        agreed: list[bool] = []

        def compare(op: NpuOp, arrays: Sequence[Array | None], results: Sequence[Array]) -> None:
            agreed.append(op.runtimes_agree(*op._padded(arrays)))

        self.trace(operands, compare)
        return all(agreed)

    def trace(self, operands: Sequence[Array | None], watch: Watch | None) -> list[Array]:
        """What `compute` gives. `watch` is shown each op of the expansion, once that has run."""
        build = _ArrayBuilder(len(self.results), watch)
        try:
            terms = self.expanded(build, [None if array is None else build.term(array) for array in operands])
        except OpError as error:
            raise RunError(error.message) from None
        return [term.held for term in terms if term]


class _FactBuilder(Builder):
    """Applies each op's shape rule."""

    def add_op(
        self,
        op_class: type[NpuOp],
        operands: Sequence[Term | None],
        properties: Mapping[str, object],
        results: int | Sequence[Attribute] | None = None,
    ) -> list[Term]:
        op = op_class.assemble((), op_class.encode(properties), op_class.placeholders(results))
        try:
            inferred = self.facts.apply(op, [term and self.facts.current(term.fact) for term in operands])
        except OpError as error:
            raise OpError(f"in its {op.name}: {error.message}") from None
        return self._terms(op, operands, inferred)

    def _terms(self, op: NpuOp, operands: Sequence[Term | None], results: Sequence[Fact]) -> list[Term]:
        return [Term(self, fact) for fact in results]

    def add_constant(self, data: TensorData) -> Term:
        return Term(self, constant_fact(data))


class _ArrayBuilder(_FactBuilder):
    """Runs each op's kernel, once its rule has checked the operands and given the results' types."""

    def __init__(self, results: int, watch: Watch | None) -> None:
        super().__init__(Inference(), [True] * results)
        self._watch = watch

    def term(self, array: Array) -> Term:
        dtype = dtype_of_array(array)
        is_tracked = array.size <= MAX_TRACKED_ELEMENTS and dtype.is_native
        return Term(self, Fact(dtype, array.shape, array if is_tracked else None), array)

    def _terms(self, op: NpuOp, operands: Sequence[Term | None], results: Sequence[Fact]) -> list[Term]:
        arrays = [term and term.held for term in operands]
        computed = op.evaluate(arrays, [fact.dtype for fact in results])
        if self._watch is not None:
            self._watch(op, arrays, computed)
        return list(map(self.term, computed))

    def add_constant(self, data: TensorData) -> Term:
        return self.term(data.array())
