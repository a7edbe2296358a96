"""One op for each distinct constant and each distinct computation."""

from collections.abc import Hashable
from hashlib import blake2b

from xdsl.ir import Operation

from ...dialects.npu import ops
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.rewrite.block_table import BlockTable
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.pattern import Pattern
from ...dialects.npu.rewrite.units import may_be_shared, tells_quantizers_apart
from ...dialects.npu.support.xdsl_private import operands_of
from ...dialects.npu.tensors.containers import ContainerType
from ...dialects.npu.tensors.data import FileData, InlineData, TensorData
from ...dialects.npu.tensors.types import OpaqueType, spec_of

_HEAD_BYTES = 256
_MAX_COMPUTED_BYTES = 1 << 20
# Not min and max, which choose between 0.0 and -0.0 by position.
_COMMUTATIVE = (ops.AddOp, ops.MulOp, ops.AndOp, ops.OrOp, ops.XorOp, ops.EqualOp)


class _Sharing(Pattern):
    """The base of the patterns that replace an op with an earlier one that has the same key."""

    def start_sweep(self) -> None:
        self._seen = BlockTable[tuple[NpuOp, Hashable]]()

    def earlier(self, op: NpuOp, key: Hashable) -> NpuOp | None:
        """The op before `op` that had this key. If there is none, `op` is that op from now on."""
        for other, operands in self._seen.find(op.parent, key):
            if other is not op and other.parent is not None and operands == operands_of(other):
                return other
        self.remember(op, key)
        return None

    def remember(self, op: NpuOp, key: Hashable) -> None:
        """Make `op` the one that later ops with this key are offered."""
        self._seen.of(op.parent)[key] = op, operands_of(op)


def _meaningful_attributes(op: Operation) -> Hashable:
    """The attributes of `op` as a key, without the notes from the ONNX file, which change no result."""
    kept = [(name, value) for name, value in op.attributes.items() if not name.startswith("onnx.")]
    return frozenset(kept) if kept else None


class ShareConstants(_Sharing):
    """constant(a), constant(a) -> constant(a)

    The two have the same type, bytes and control edges. Two Q ops that make i8 of one tensor keep their own
    zero points.
    """

    roots = (ops.ConstantOp,)

    def __init__(self) -> None:
        self._heads: dict[TensorData, Hashable] = {}
        self._digests: dict[TensorData, bytes] = {}

    def rewrite(self, op: ops.ConstantOp, edit: Editor) -> None:
        data = op.data
        key = self._head(data), op.tokens, _meaningful_attributes(op) if op.attributes else None
        if (other := self.earlier(op, key)) is None:
            return
        assert isinstance(other, ops.ConstantOp)
        # Weights are read only if they begin alike.
        if other.data != data and self._digest(other.data) != self._digest(data):
            other = self.earlier(op, (key, self._digest(data)))
        if other is not None and not tells_quantizers_apart(op.result):
            edit.replace(op, other.result)

    def _head(self, data: TensorData) -> Hashable:
        """A key that equal constants share, made without reading a whole weight."""
        if isinstance(data, InlineData):
            return data
        if data not in self._heads:
            if isinstance(data, FileData):
                head = data.head(_HEAD_BYTES)
            else:
                is_cheap = data.nbytes <= _MAX_COMPUTED_BYTES
                head = next(data.chunks(), b"")[:_HEAD_BYTES] if is_cheap else data
            self._heads[data] = data.dtype, data.shape, head
        return self._heads[data]

    def _digest(self, data: TensorData) -> bytes:
        if data not in self._digests:
            digest = blake2b()
            for chunk in data.chunks():
                digest.update(chunk)
            self._digests[data] = digest.digest()
        return self._digests[data]


class ShareSubexpressions(_Sharing):
    """f(x, y), f(x, y) -> f(x, y)

    `f` is pure, and has the same properties both times. The operands of add, mul, and, or, xor and equal
    may be in either order. A sequence isn't shared, since a loop in onnxruntime may take its tensors away.
    Nor is the DQ or the op of a Q/DQ unit.
    """

    revealed = False
    """Whether two values turned out to be one, though inference had told their sizes apart."""

    def rewrite(self, op: NpuOp, edit: Editor) -> None:
        if op.is_constant or not op.results or (op.regions and not isinstance(op, ops.CompositeOp)):
            return
        dtypes = [spec_of(result.type).dtype for result in op.results]
        for dtype in dtypes:
            if dtype.kind == "foreign" and isinstance(dtype.attribute, ContainerType | OpaqueType):
                return
        operands = operands_of(op)
        if isinstance(op, _COMMUTATIVE) and len(operands) == 2:
            operands = frozenset(operands)
        key = (
            type(op),
            operands,
            _properties(op) if op.properties else None,
            _meaningful_attributes(op) if op.attributes else None,
            *dtypes,
        )
        if (other := self.earlier(op, key)) is None or not op.is_pure or not may_be_shared(op):
            return
        if not may_be_shared(other):
            self.remember(op, key)
        else:
            pairs = zip(op.results, other.results)
            differ = any(edit.facts[a].shape != edit.facts[b].shape for a, b in pairs)
            self.revealed |= edit.replace(op, other.results) and differ


def _properties(op: NpuOp) -> Hashable:
    """The properties of `op` as a key, without those that only spell their default."""
    found: list[tuple[str, object]] = []
    for name, attribute in op.properties.items():
        field = op.property_fields.get(name)
        value = attribute if field is None else field.read(attribute)
        if field is None or value != field.default:
            # 0.0 == -0.0, and their texts tell them apart.
            found.append((name, repr(value) if type(value) in (float, tuple) else value))
    return frozenset(found) or None
