"""Writes docs/onnx-support.md from a run of ONNX's node cases."""

from collections import Counter, defaultdict
from pathlib import Path

import onnx

from xdsl_npu.interop.onnx.catalog import standard_ops
from xdsl_npu.interop.onnx.schemas import history, newest_opset

from .node_cases import outcomes

PAGE = Path(__file__).parents[2] / "docs" / "onnx-support.md"
COMMAND = "make docs"

VERDICTS = {
    "passed": "Every output has the expected type, shape and values, within the case's own tolerance.",
    "random": "The type and shape are right. The values are the interpreter's own draws.",
    "refused": "An error names the op or input that can't run: an opaque op, strings, or "
    "elements that the dialect only carries, such as complex ones. One AveragePool is refused "
    "because ONNX and onnxruntime divide its overhanging dilated windows differently.",
    "unattainable": "The result differs from the expected one, and `onnx.reference` gives the same result. "
    "These spell LogSoftmax as `x - log(sum(exp(x)))` on inputs whose sum rounds to 1, so the graph gives "
    "0 where the case expects a tiny negative number. `npu.log_softmax` passes on the same inputs.",
    "stepwise": "The result is outside the tolerance, because the case rounds each step of an f16 Softmax "
    "and `npu.softmax` rounds once. With Softmax replaced by its function body, the case passes.",
    "wrong": "A result that differs from the expected one for any other reason.",
}

INTRODUCTION = """\
# ONNX support

Import reads opsets {oldest} to {newest}, each with its own meaning. An ONNX op becomes one of three things:

| Becomes | Shapes | `npu-run` | Passes | Export |
|---|---|---|---|---|
| A dialect op | From its own rule | Runs it | May rewrite it | The matching node |
| `npu.composite` | Through ONNX's function body | Runs the body | Leave the body alone | The same node |
| `npu.opaque` | Only what ONNX infers | Refuses it by name | Leave it alone | The same node |

A node on strings, maps or an element type that the dialect can't compute with is opaque whatever its op.
So are Scan at opset 8, BatchNormalization before opset 14 when it trains or has `spatial = 0`, Dropout before
opset 12 when its mask is read, and a nearest Resize at opset 10 whose scales are computed or go both ways.

## Node cases

These are the {total:,} node cases of onnx {version}, run through `xdsl_npu.interop.onnx.backend`. For
each case that imports, the test suite also checks the inferred shapes against its outputs, with the inputs'
sizes as numbers and as names, and that import and then export keep its result.

This page is generated, and a test fails when it is stale:

```sh
{command}
```

| Verdict | Cases | Meaning |
|---|---|---|
"""

OPS = """
## Ops

A case counts for each op in its graph. A case that expands an op's function body counts for that op.

| ONNX op | Becomes | Cases passed | Other cases |
|---|---|---|---|
"""


def becomes(op_type):
    successor = {"Scatter": "ScatterElements", "Upsample": "Resize"}.get(op_type, op_type)
    if (op := standard_ops().get(successor)) is not None:
        return f"`{op.name}`"
    has_body = any(schema.has_body and "body" not in schema.attributes for schema in history(op_type))
    return "function body" if has_body else "opaque"


def page(results):
    by_op = defaultdict(Counter, {s.name: Counter() for s in onnx.defs.get_all_schemas() if not s.domain})
    for outcome in results:
        for op_type in outcome.op_types:
            by_op[op_type][outcome.verdict] += 1
    totals = Counter(outcome.verdict for outcome in results)
    version = ".".join(onnx.__version__.split(".")[:2])
    text = INTRODUCTION.format(
        oldest=1, newest=newest_opset(), total=len(results), version=version, command=COMMAND
    )
    text += "".join(f"| {name} | {totals[name]:,} | {meaning} |\n" for name, meaning in VERDICTS.items())
    text += OPS
    for op_type, counts in sorted(by_op.items()):
        others = ", ".join(f"{counts[name]} {name}" for name in VERDICTS if counts[name] and name != "passed")
        passed = f"{counts['passed']} of {counts.total()}" if counts else "no cases"
        text += f"| {op_type} | {becomes(op_type)} | {passed} | {others} |\n"
    return text


if __name__ == "__main__":
    PAGE.write_text(page(outcomes()))
