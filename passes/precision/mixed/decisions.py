"""What mixed precision decides about an op, and why."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

Cause: TypeAlias = Literal[
    "matrix",
    "requested",
    "placement",
    "sensitive",
    "overflow",
    "underflow",
    "integers",
    "device",
    "unsupported",
    "quantized",
    "fixed",
]


class Reason(NamedTuple):
    """Why an op or a value gets its type: a keyword, and the words for the report."""

    cause: Cause
    detail: str


@dataclass(frozen=True)
class Decision:
    """The type in which one op that was in f32 computes."""

    node: str
    """The name by which `narrow-nodes` and `wide-nodes` know the op."""
    op: str
    dtype: str
    """"f32", "f16" or "bf16"."""
    cause: Cause
    detail: str
    range: tuple[float, float] | None
    """The least and the greatest finite result on the samples, if any reached the op."""
