"""Generates schemas.json from the installed onnx. Run it with `python -m` when ONNX gains an opset."""

import json
import re
from importlib import import_module
from typing import Any

from .schemas import OLDEST_OPSET, TABLE, Schema


def generate() -> str:
    """The text of schemas.json, for the installed onnx."""
    onnx = import_module("onnx")
    newest = onnx.defs.onnx_opset_version()
    codes = {name.lower(): code for name, code in onnx.TensorProto.DataType.items()}

    def mask(parameter: Any) -> int:
        matches = (re.fullmatch(r"tensor\((\w+)\)", kind) for kind in parameter.types)
        return sum(1 << codes[match[1]] for match in matches if match)

    def default(attribute: Any) -> str | float | None:
        proto = attribute.default_value
        value = onnx.helper.get_attribute_value(proto) if proto.type else None
        if isinstance(value, bytes):
            return value.decode()
        return value if isinstance(value, int | float) else None

    ops: dict[str, list[Schema]] = {}
    for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda s: (s.name, s.since_version)):
        if schema.domain == "":
            row = Schema(
                schema.since_version,
                [mask(parameter) for parameter in schema.inputs],
                [mask(parameter) for parameter in schema.outputs],
                schema.max_input > len(schema.inputs),
                {name: default(attribute) for name, attribute in sorted(schema.attributes.items())},
                schema.has_function or schema.has_context_dependent_function,
            )
            ops[schema.name] = [*(ops.get(schema.name, ()) if row.since > OLDEST_OPSET else ()), row]
    releases = onnx.helper.VERSION_TABLE
    ir_versions = [
        min(row[1] for row in releases if row[2] >= opset) for opset in range(OLDEST_OPSET, newest + 1)
    ]
    rows = ",\n".join(
        f"{json.dumps(name)}:{json.dumps(rows, separators=(',', ':'))}" for name, rows in ops.items()
    )
    return f'{{"newest":{newest},"ir_versions":{json.dumps(ir_versions)},"ops":{{\n{rows}\n}}}}\n'


if __name__ == "__main__":
    TABLE.write_text(generate())
