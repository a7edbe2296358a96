"""Writes the op and pass references from the classes themselves. `make docs` runs it."""

import dataclasses
import inspect
import sys
from itertools import groupby
from pathlib import Path

from xdsl_npu.dialects.npu import NPU, OptionalInput, VariadicInput
from xdsl_npu.dialects.npu.core.fields import REQUIRED
from xdsl_npu.dialects.npu.core.signature import describe_dtypes
from xdsl_npu.interop.onnx.catalog import onnx_type_of
from xdsl_npu.passes import PASSES
from xdsl_npu.passes.pipelines import pipeline_passes

DOCS = Path(__file__).parents[2] / "docs"
GENERATED = "Generated from the docstrings by `make docs`."


def _operand(field):
    mark = "…" if isinstance(field, VariadicInput) else "?" if isinstance(field, OptionalInput) else ""
    return f"`{field.name}{mark}` ({describe_dtypes(field.dtypes).removeprefix('a tensor of ')})"


def _property(field):
    if field.default is REQUIRED:
        return f"`{field.name}` (required: {field.description})"
    choices = " or ".join(map(field.text, field.choices))
    if field.default is None:
        return f"`{field.name}` ({choices or field.description})"
    return f"`{field.name} = {field.text(field.default)}`{choices and f' ({choices})'}"


def _op(op):
    least, most = op.result_range
    facts = {
        "Operands": ", ".join(map(_operand, op.input_fields)),
        "Properties": ", ".join(map(_property, op.property_fields.values())),
        "Results": ""
        if most == 1
        else str(least)
        if least == most
        else f"{least} to {most if most < 99 else 'any'}",
        "Regions": "any" if op.region_names is None else ", ".join(f"`{name}`" for name in op.region_names),
        "Python": f"`{op.__name__}`",
        "ONNX": (onnx_type_of(op) or ("", ""))[1],
    }
    listed = "\n".join(f"- {label}: {text}" for label, text in facts.items() if text)
    return f"### `{op.name}`\n\n{inspect.cleandoc(op.__doc__)}\n\n{listed}\n"


def ops_page():
    parts = [
        f"# Ops\n\n{GENERATED} An operand marked `?` is optional, and one marked `…` repeats.\n"
        "A property is shown with its default. An op with an ONNX name follows the newest ONNX definition.\n"
        "[The IR](ir.md) has the syntax.\n"
    ]
    for family, ops in groupby(
        sorted(NPU.operations, key=lambda op: (op.__module__, op.name)), lambda op: op.__module__
    ):
        title = family.rpartition(".")[2].replace("_", " ").capitalize()
        parts += [f"## {title}\n\n{sys.modules[family].__doc__.splitlines()[0]}\n", *map(_op, ops)]
    return "\n".join(parts)


def _when_it_runs(kind):
    every_flag = {"freeze_defaults": True, "precision": {}, "device": "ascend950", "profile": True}
    for level in range(4):
        if kind in map(type, pipeline_passes(level, **every_flag)):
            return f"from -O{level}"
    return "only with `-p`"


def _pass(kind):
    def default(field):
        value = field.default
        return "" if value in (dataclasses.MISSING, None, (), "") else f"={str(value).lower()}"

    names = [
        f"`{field.name.replace('_', '-')}{default(field)}`"
        for field in dataclasses.fields(kind)
        if field.init
    ]
    options = f"- Options: {', '.join(names)}\n" if names else ""
    return f"## `{kind.name}`\n\n{inspect.cleandoc(kind.__doc__)}\n\n{options}- Runs: {_when_it_runs(kind)}\n"


def passes_page():
    head = (
        f"# Passes\n\n{GENERATED} Each pass works under `npu-opt` and stock `xdsl-opt`, as in\n"
        "`-p 'npu-fold{budget=0},npu-simplify'`, and changes nothing when run twice. One that runs from -O0\n"
        "also needs its flag. All keep results exactly, except that `npu-simplify{fuse=true}`,\n"
        "`npu-mixed-precision`, `npu-auto-cast` and `npu-to-linalg` may change rounding.\n"
    )
    return "\n".join([head, *(_pass(factory()) for factory in PASSES.values())])


PAGES = {DOCS / "ops.md": ops_page, DOCS / "passes.md": passes_page}

if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page())
