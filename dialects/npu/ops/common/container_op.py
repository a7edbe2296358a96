"""What the ops on sequences and optionals share."""

from abc import ABC
from collections.abc import Sequence
from typing import Any

from ...core.op import NpuOp
from ...dtypes import DType
from ...inference import Contents, Fact, Inference


class ContainerOp(NpuOp, ABC):
    """An op with one result that puts tensors into a container or takes them out, and rounds nothing."""

    def evaluate(self, operands: Sequence[Any], dtypes: Sequence[DType] | None = None) -> list[Any]:
        return [self.compute(*self._padded(operands))]


def one_held(facts: Inference, dtype: DType, contents: Contents) -> Fact:
    """The fact of any one of the tensors of `dtype` that `contents` describes."""
    if contents.shape is None:
        return Fact(dtype, None)
    reason = "it depends on the tensors in a sequence"
    return Fact(dtype, [facts.fresh(reason) if size is None else size for size in contents.shape])
