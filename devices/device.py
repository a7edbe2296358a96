"""What a device file says."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

from xdsl.ir import Operation

from ..dialects.npu.core.op import NpuOp
from ..dialects.npu.dtypes import DType
from .abilities import Abilities
from .kernel_rules import KernelRules

CastPairs: TypeAlias = tuple[tuple[DType, DType], ...]
Condition: TypeAlias = tuple[str, bool | int | str]
"""A property's name, and the value that the property must have."""


@dataclass(frozen=True)
class Promotion:
    """The op called `op` computes in f32 rather than in `dtype`, if its properties are as in `when`."""

    dtype: DType
    op: str
    """The full name, such as "npu.add"."""
    when: tuple[Condition, ...] = ()


@dataclass(frozen=True)
class KernelCompiler:
    """The table `compiler`: what `bishengir-compile` is told about the chip."""

    target: str
    blocks: int
    """The number of blocks that a kernel's work is spread over."""


@dataclass(frozen=True)
class Device:
    """A chip, as the passes see it. `load_device` makes one."""

    name: str
    description: str
    vector_buffer_bytes: int
    """This and the other limits of copies are 0 if the file describes no memory."""
    alignment_bytes: int
    copy_dimensions: int
    """Dimensions in one plain copy."""
    nddma_dimensions: int
    """Dimensions in one NDDMA copy; 0 if the chip has no NDDMA."""
    max_block_count: int
    max_block_bytes: int
    promotions: tuple[Promotion, ...]
    native_casts: CastPairs
    """The casts that the chip has, from source to target."""
    shortening_casts: CastPairs
    """The native casts that may stand for a chain of casts."""
    abilities: Abilities = field(default_factory=Abilities, hash=False)
    transposes_on_chip: bool = False
    """Whether the chip loads a transposed tensor by rows, and then turns it in the vector buffer."""
    kernels: KernelRules = field(default_factory=KernelRules)
    compiler: KernelCompiler | None = None

    def promotes(self, op: Operation, dtype: DType) -> bool:
        """Whether `op`, or a primitive that it is made of, computes in f32 rather than in `dtype`."""
        if not isinstance(op, NpuOp):
            return False
        listed = self._conditions
        for when in listed.get((dtype, op.name), ()):
            if all(name in op.property_fields and getattr(op, name) == value for name, value in when):
                return True
        # A primitive counts only where it is listed without conditions.
        return any(() in listed.get((dtype, full_name(part)), ()) for part in op.made_of)

    @cached_property
    def _conditions(self) -> dict[tuple[DType, str], list[tuple[Condition, ...]]]:
        """For each element type and op name, the `when` of each promotion that lists them."""
        listed: dict[tuple[DType, str], list[tuple[Condition, ...]]] = {}
        for promotion in self.promotions:
            listed.setdefault((promotion.dtype, promotion.op), []).append(promotion.when)
        return listed


def full_name(op_name: str) -> str:
    """The op's name with its dialect, which is `npu` if the name gives none."""
    return op_name if "." in op_name else f"npu.{op_name}"
