"""Makes samples of a model's inputs fit the model after it was cut or specialised."""

from collections.abc import Callable, Collection, Mapping
from typing import TypeAlias

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from ...dialects.npu.core.graphs import entry_function, input_names, is_root
from ...dialects.npu.dtypes import Array
from ...dialects.npu.support.errors import RunError
from ...interpreter import Interpreter
from ...interpreter.containers import gathered, sequence_inputs
from .cut import CutPass
from .interface import InterfacePass
from .names import listed

Sample: TypeAlias = Mapping[str, Array]
Computer: TypeAlias = Callable[[CutPass, Sample], Sample]
"""Returns the outputs of a cut of the original model, for a sample that may hold more than the cut reads."""


class SampleConverter:
    """Is told of each pass that changes a module's inputs, and then takes samples for the old or the new."""

    def __init__(self) -> None:
        self.uncut: ModuleOp | None = None
        """The module before the first cut that made new inputs."""
        self._old_inputs: set[str] = set()
        self._sequences: list[str] = []
        self._cut_at: list[str] = []
        self._leading_parts: dict[CutPass, FuncOp] = {}

    def before(self, applied: InterfacePass, module: ModuleOp) -> None:
        """Call before `applied` changes `module`."""
        for root in (op for op in module.ops if isinstance(op, FuncOp) and is_root(op)):
            self._old_inputs.update(input_names(root))
            self._sequences += sequence_inputs(root)
        if isinstance(applied, CutPass) and (new := [n for n in applied.inputs if n not in self._old_inputs]):
            self.uncut = self.uncut or module.clone()
            self._cut_at += new

    def convert(
        self, sample: Sample, inputs: Collection[str], compute: Computer | None = None
    ) -> dict[str, Array]:
        """`sample` without the old inputs that aren't among `inputs`, and with the values at any cut.

        The interpreter gives those values, unless there is a `compute`. Raises RunError if that fails.
        """
        sample = gathered(sample, (*self._sequences, *self._cut_at))
        if missing := [name for name in self._cut_at if name in inputs and name not in sample]:
            part = CutPass(tuple(name for name in self._cut_at if name in sample), tuple(missing))
            try:
                sample = {**sample, **(compute or self._interpret)(part, sample)}
            except RunError as error:
                error.message += f"; without {listed(missing)} in the sample, the model is run up to the cut"
                raise
        return {
            name: array for name, array in sample.items() if name in inputs or name not in self._old_inputs
        }

    def _interpret(self, part: CutPass, sample: Sample) -> Sample:
        if part not in self._leading_parts:
            assert self.uncut is not None
            part.apply(Context(), module := self.uncut.clone())
            self._leading_parts[part] = entry_function(module)
        function = self._leading_parts[part]
        return Interpreter(function).run(only(sample, input_names(function)))


def only(sample: Sample, names: Collection[str]) -> dict[str, Array]:
    """The arrays of `sample` that have one of `names`."""
    return {name: sample[name] for name in names if name in sample}
