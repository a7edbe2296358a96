"""The table `kernels` of a device file: which ops may share a kernel."""

from dataclasses import dataclass
from enum import Enum

from ..dialects.npu.dtypes import ANY, DType


class Kind(Enum):
    """A family of ops, as the rules name it."""

    ELEMENTWISE = "elementwise"
    BROADCAST = "broadcast"
    REDUCTION = "reduction"
    NORM = "norm"
    SOFTMAX = "softmax"
    RESHAPE = "reshape"
    TRANSPOSE = "transpose"
    SLICE = "slice"
    CONCAT = "concat"


@dataclass(frozen=True)
class KernelRules:
    """What one kernel may hold. The defaults stand for a key, or the whole table, that a file leaves out."""

    max_ops: int = 64
    max_inputs: int = 8
    max_outputs: int = 8
    max_products: int = 1
    """Several products in one kernel must have the same left operand, and a matrix on the right."""
    fuses: frozenset[Kind] = frozenset(Kind)
    """What may share a kernel at all."""
    after_product: frozenset[Kind] = frozenset({Kind.ELEMENTWISE})
    """What may read a product's result, directly or not."""
    before_product: frozenset[Kind] = frozenset()
    """What may compute a product's operand."""
    beside_product: frozenset[Kind] = frozenset()
    """What may compute another operand for an op that follows a product, such as the cast of a bias."""
    last_axis_only: bool = True
    """Whether a reduction, a norm or a softmax may follow a product only along the last axis."""
    transposed_right: frozenset[DType] = frozenset()
    """The element types in which a product can read its right operand with the last two axes swapped."""
    transposed_types: frozenset[DType] = ANY
    """The element types that a kernel may hold if it transposes anything else."""
    stored_after_product: frozenset[DType] = ANY
    """The element types in which an op after a product may give a result of their kernel."""
    apart: frozenset[frozenset[Kind]] = frozenset()
    """Pairs of kinds that never share a kernel."""
    equal_rows: bool = False
    """Whether two reductions, norms or softmaxes share a kernel only along the last axis of one shape."""
    equal_outputs: bool = False
    """Whether a kernel's results must have equally many elements, unless they depend on a reduction in it."""
    least_block_bytes: int = 32
    """A view is cheap enough to fuse if its copy moves blocks of at least this size."""
    alone: frozenset[str] = frozenset()
    """The full names of the ops that always get a kernel of their own."""
