"""public_names.txt is what released programs may rely on. A line may be added to it, and never removed."""

import dataclasses
import inspect
from pathlib import Path

import numpy as np

from xdsl_npu import api
from xdsl_npu.dialects import npu
from xdsl_npu.interop.onnx import backend
from xdsl_npu.passes import PASSES
from xdsl_npu.tools import differ, runner
from xdsl_npu.tools.optimizer import NpuOptMain

PINNED = Path(__file__).with_name("public_names.txt")

# What a back end reads. The rest of these classes is the package's own.
BACK_END_MEMBERS = {
    npu.ConstantOp: ["data"],
    npu.KernelOp: ["body", "nodes", "yielded"],
    npu.LoadOp: ["declared_layout"],
    npu.Plan: ["tiles"],
    npu.TensorData: ["array", "chunks", "dtype", "nbytes", "shape", "splat", "write_to"],
}
RECORDS = (npu.Access, npu.Layout, npu.Plan, npu.Tile, npu.Transfer)


def back_end_lines():
    for kind, members in BACK_END_MEMBERS.items():
        holder = kind.of(np.zeros(1)) if kind is npu.TensorData else kind
        yield from (f"dialects.npu.{kind.__name__}.{name}" for name in members if hasattr(holder, name))
    for kind in RECORDS:
        yield from (f"dialects.npu.{kind.__name__}.{name}" for name in inspect.get_annotations(kind))


def lines_for(name, thing):
    yield name
    if inspect.isfunction(thing):
        for index, parameter in enumerate(inspect.signature(thing).parameters.values()):
            place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else index
            yield f"{name}({place}: {parameter.name})"
    elif inspect.isclass(thing) and issubclass(thing, npu.NpuOp) and hasattr(thing, "name"):
        operands = ", ".join(field.name for field in thing.input_fields)
        yield f"{name} is {thing.name}({operands})"
        yield from (f"{name}.{field}" for field in thing.property_fields)
    elif dataclasses.is_dataclass(thing) and (name.startswith("api.") or thing is npu.Numerics):
        yield from (f"{name}.{field.name}" for field in dataclasses.fields(thing))


def surface():
    yield from back_end_lines()
    for module in (api, npu, npu.dims, npu.intervals, backend):
        prefix = module.__name__.removeprefix("xdsl_npu.").replace(".core.", ".")
        for name in module.__all__:
            yield from lines_for(f"{prefix}.{name}", getattr(module, name))
    for name, factory in PASSES.items():
        yield name
        yield from (f"{name}{{{field.name}}}" for field in dataclasses.fields(factory()) if field.init)
    for parser in (NpuOptMain(args=[])._parser, runner.argument_parser(), differ.argument_parser()):
        yield from (f"{parser.prog} {flag}" for action in parser._actions for flag in action.option_strings)


def test_the_public_surface_is_the_pinned_one():
    current, pinned = set(surface()), set(PINNED.read_text().splitlines())
    assert sorted(pinned - current) == [], "these are gone, which breaks released programs"
    assert sorted(current - pinned) == [], (
        f"these are new; add them to {PINNED.name} if they are to stay for good"
    )
