"""Ops that the dialect carries without defining them."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import DictionaryAttr

from ..core.fields import AttributeProperty, StringProperty, StringsProperty, VariadicInput
from ..core.graphs import blocks_of
from ..core.op import Runtime
from ..dims import symbols_of
from ..inference import Fact, Inference
from ..support.errors import OpError, RunError
from ..tensors.types import spec_of
from .common.hints import hints_on
from .control import RegionOp

__all__ = ["CompositeOp", "OpaqueOp"]

STANDARD_DOMAINS = ("", "ai.onnx.ml")
"""The domains that ONNX itself defines. Any other is a vendor's."""
PROVEN_SHAPES = "npu.proven_shapes"
"""On an opaque op: the shapes of its results and of its regions' arguments hold on every input."""


class CarriedOp(RegionOp):
    """An ONNX node that export writes back as it was read."""

    values = VariadicInput(None, least=0, skippable=True)
    op_type = StringProperty()
    domain = StringProperty("")
    overload = StringProperty("")
    parameters = AttributeProperty(DictionaryAttr, "a dictionary of the node's attributes").optional()
    sealed = True

    @property
    def full_type(self) -> str:
        """The ONNX op type, after its domain if it has one."""
        return f"{self.domain}.{self.op_type}" if self.domain else self.op_type


class OpaqueOp(CarriedOp):
    """An ONNX op that the dialect doesn't define. Its element types are taken as declared.

    Its shapes are only hints, unless the unit attribute `npu.proven_shapes` vouches for them.
    `parameters` holds its attributes, and `graphs` names the attribute that each region stands for, as
    `NAME[0]` and so on for a list of graphs.
    """

    name = "npu.opaque"
    graphs = StringsProperty(())
    region_names = None

    @property
    def is_pure(self) -> bool:
        draws = self.op_type.startswith("Random") or self.op_type in ("Bernoulli", "Dropout", "Multinomial")
        return self.domain in STANDARD_DOMAINS and not draws and super().is_pure

    def infer(self, facts: Inference, *values: Fact | None) -> Sequence[Fact]:
        if len(self.graphs) != len(self.regions):
            raise OpError(f"'graphs' has {len(self.graphs)} names for {len(self.regions)} regions")
        for block in blocks_of(self):
            facts.region_facts(block)
        # Export writes the hints, so a fresh size must not be given one of their names.
        for hint in hints_on(self):
            facts.names.update(part.name for size in spec_of(hint).shape or () for part in symbols_of(size))
        reason = f"the dialect doesn't define {self.full_type}"
        return [facts.declared(result.type, reason) for result in self.results]

    def refusal(self) -> RunError:
        """The error that says why this op can't be run."""
        types = ", ".join(str(value.type) for value in self.inputs if value is not None)
        return RunError(f"can't run {self.full_type}: the dialect doesn't define it{types and ' on '}{types}")

    def run(self, runtime: Runtime, operands: Sequence[Any]) -> Sequence[Any]:
        raise self.refusal()


class CompositeOp(CarriedOp):
    """A standard ONNX op that is defined by a function. It is inferred and run through its region.

    The region takes the operands that are present. Export writes the one node, not the region.
    """

    name = "npu.composite"
    region_names = ("body",)

    def infer(self, facts: Inference, *values: Fact | None) -> Sequence[Fact]:
        present = [value for value in values if value is not None]
        self.check_block(self.regions[0].block, "the body", len(present), len(self.results))
        return facts.region_facts(self.regions[0].block, present)

    def run(self, runtime: Runtime, operands: Sequence[Any]) -> Sequence[Any]:
        return runtime.run_block(self.regions[0].block, [array for array in operands if array is not None])
