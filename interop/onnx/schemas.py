"""What each opset allows, from the table that `schema_table` generates.

Asking `onnx.defs` instead would cost more than optimising most models does.
"""

import json
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ...dialects.npu.dtypes import COMPACT, FLOAT8, DType

OLDEST_OPSET = 7
FIRST_IR_WITH_CONSTANT_INITIALIZERS = 4
"""Before this IR version, every initializer must be listed as an input."""
TABLE = Path(__file__).with_name("schemas.json")


class Schema(NamedTuple):
    """What an op takes and gives, from opset `since` until its next schema."""

    since: int
    inputs: Sequence[int]
    """For each, a mask of the allowed tensor element types by ONNX's number."""
    outputs: Sequence[int]
    variadic: bool
    attributes: dict[str, Any]
    """Each with its default, or None."""
    has_body: bool

    def takes(self, inputs: Sequence[DType | None], outputs: Sequence[DType | None] = ()) -> bool:
        """Whether the op allows these element types. None is a skipped value; a non-tensor always passes.

        So does an element type that is unknown.
        """
        if len(inputs) > len(self.inputs) and not self.variadic:
            return False
        pairs = (*zip(_extended(self.inputs), inputs), *zip(_extended(self.outputs), outputs))
        return all(
            dtype is None or dtype.kind in ("foreign", "unknown") or mask >> dtype.code & 1
            for mask, dtype in pairs
        )


def _extended(masks: Sequence[int]) -> Iterator[int]:
    """`masks`, and then the last of them without end, as for a variadic parameter."""
    yield from masks
    while masks:
        yield masks[-1]


@cache
def _table() -> dict[str, Any]:
    return json.loads(TABLE.read_text())


def newest_opset() -> int:
    """The newest opset that the table knows, which the dialect follows."""
    return _table()["newest"]


def least_ir_version(opset: int) -> int:
    """The IR version of the first ONNX release that had `opset`."""
    return _table()["ir_versions"][opset - OLDEST_OPSET]


def ir_version_for(dtype: DType) -> int:
    """The IR version that brought in an 8-bit float or a compact type. 0 for any other type."""
    if dtype not in FLOAT8 and dtype not in COMPACT:
        return 0
    return least_ir_version(next(schema.since for schema in history("Cast") if schema.takes([dtype])))


def standard_types() -> list[str]:
    """The names of the ops that any opset defines."""
    return list(_table()["ops"])


@cache
def history(op_type: str) -> list[Schema]:
    """The schemas of a standard op, oldest first. Empty for any other op."""
    return [Schema(*row) for row in _table()["ops"].get(op_type, ())]


@cache
def schema_at(op_type: str, opset: int) -> Schema | None:
    """The schema that `opset` gives a standard op, or None if it has no such op."""
    return next((schema for schema in reversed(history(op_type)) if schema.since <= opset), None)
