"""Writes the op and pass references from the classes themselves. `make docs` runs it."""

import dataclasses
import importlib
import inspect
import sys
import textwrap
import tomllib
from functools import cache
from itertools import groupby
from pathlib import Path

from xdsl.pattern_rewriter import RewritePattern

from xdsl_npu.devices import load_device
from xdsl_npu.dialects.npu import NPU, OptionalInput, VariadicInput
from xdsl_npu.dialects.npu.canonical import stock
from xdsl_npu.dialects.npu.core.fields import REQUIRED
from xdsl_npu.dialects.npu.core.signature import describe_dtypes
from xdsl_npu.dialects.npu.rewrite.features import Feature
from xdsl_npu.dialects.npu_ort import FAMILIES as ORT_FAMILIES
from xdsl_npu.interop.onnx.catalog import onnx_type_of
from xdsl_npu.passes import PASSES, fold, fusion, simplify
from xdsl_npu.passes.fit import spellings
from xdsl_npu.passes.fit.device_spellings import device_spellings
from xdsl_npu.passes.fit.premises import Prover
from xdsl_npu.passes.pipelines import pipeline_passes

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
GENERATED = "Generated from the docstrings by `make docs`."
OPS = "xdsl_npu.dialects.npu.ops"
FAMILIES = {"math": "Math", "nn": "Neural networks", "tensor": "Tensors", "quantized": "Quantized"}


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
        "ONNX": ".".join(filter(None, onnx_type_of(op) or ())),
    }
    listed = "\n".join(f"- {label}: {text}" for label, text in facts.items() if text)
    return f"#### `{op.name}`\n\n{inspect.cleandoc(op.__doc__)}\n\n{listed}\n"


def ops_page():
    parts = [
        f"# Ops\n\n{GENERATED} An operand marked `?` is optional, and one marked `…` repeats.\n"
        "A property is shown with its default. An op with an ONNX name follows the newest ONNX definition.\n"
        "[The IR](ir.md) has the syntax.\n"
    ]
    by_module = sorted(NPU.operations, key=lambda op: (op.__module__, op.name))
    families = {OPS: [], **{f"{OPS}.{name}": [] for name in FAMILIES}}
    for module, ops in groupby(by_module, lambda op: op.__module__):
        package, _, name = module.rpartition(".")
        title = name.replace("_", " ").capitalize()
        families[package] += [f"### {title}\n\n{_summary(module)}\n", *map(_op, ops)]
    for title, (package, sections) in zip(("Core", *FAMILIES.values()), families.items()):
        summary = "The dialect's own ops, and control flow." if package == OPS else _summary(package)
        parts += [f"## {title}\n\n{summary}\n", *sections]
    parts.append(
        "## onnxruntime\n\nThe `npu_ort` dialect, which has [an overview](onnx.md#onnxruntimes-ops).\n"
    )
    for family in ORT_FAMILIES:
        title = family.__name__.rpartition(".")[2].replace("_", " ").capitalize()
        parts.append(f"### {title}\n\n{_summary(family.__name__)}\n")
        parts += [_op(getattr(family, name)) for name in family.__all__]
    return "\n".join(parts)


def _summary(module):
    return sys.modules[module].__doc__.splitlines()[0]


@cache
def all_patterns():
    """Every concrete rewrite pattern in the source."""
    folders = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"]
    files = sorted(p.relative_to(ROOT) for name in folders.values() for p in (ROOT / name).rglob("*.py"))
    modules = [".".join(("xdsl_npu", *p.with_suffix("").parts)).removesuffix(".__init__") for p in files]
    return [
        kind
        for module in modules
        for kind in vars(importlib.import_module(module)).values()
        if inspect.isclass(kind) and kind.__module__ == module
        if issubclass(kind, RewritePattern) and not inspect.isabstract(kind)
    ]


def equations_and_conditions(pattern):
    """The lines of the first paragraph of a pattern's own docstring, and the rest of that as one line."""
    head, _, rest = inspect.cleandoc(pattern.__doc__ or "").partition("\n\n")
    return head.splitlines(), " ".join(rest.split())


def rewrites():
    """For each heading of the page, the patterns in the lists that the pass runs, then its other ones."""

    def of(listed, *own_modules):
        prefixes = tuple(f"xdsl_npu.{name}" for name in own_modules)
        own = [kind for kind in all_patterns() if kind.__module__.startswith(prefixes)]
        return list(dict.fromkeys([*map(type, listed), *own]))

    features = frozenset(Feature)
    return {
        "npu-analyze-loads": of((), "passes.loads.analyze"),
        "npu-auto-cast": of((), "passes.precision.casts"),
        "npu-fold": of((*fold.FROM_FACTS, *fold.CANCELLING), "passes.fold"),
        "npu-form-loads": of((), "passes.loads.form"),
        "npu-infer-shapes": of((), "dialects.npu.rewrite.refinement"),
        "npu-mixed-precision": of((), "passes.precision.casts.chains", "passes.precision.casts.placement"),
        "npu-simplify": of(simplify.simplifications(features), "passes.simplify"),
        "npu-simplify{fuse=true}": of(fusion.fusions(None, features)),
        "npu-start-of-sequence": of((), "passes.start_of_sequence"),
        "npu-to-linalg": of((), "passes.lowering"),
        "canonicalize": of(stock._OFFERED),
    }


def _name(pattern):
    return pattern.__name__.lstrip("_")


def _filled(text):
    return textwrap.fill(text, 110, subsequent_indent="  ", break_on_hyphens=False)


def _rewrite(pattern):
    equations, conditions = equations_and_conditions(pattern)
    lines = [f"- **{_name(pattern)}**", *(f"  `{equation}`" for equation in equations)]
    return "\\\n".join([*lines, _filled(f"  {conditions}")] if conditions else lines) + "\n"


def _rewrite_list(patterns, described):
    """A pattern that is among those `described` further up is only named."""
    text = "".join(_rewrite(pattern) for pattern in patterns if pattern not in described)
    if repeated := [_name(pattern) for pattern in patterns if pattern in described]:
        text += _filled(f"- As described above: {', '.join(repeated)}.") + "\n"
    described.update(patterns)
    return text


def _when_it_runs(kind):
    every_flag = {"freeze_defaults": True, "precision": {}, "device": "ascend950", "profile": True}
    every_flag |= {"without": ("Gelu",), "opset": 17}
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
        "`npu-mixed-precision`, `npu-auto-cast`, `npu-quantize`, `npu-fit`, `npu-set-opset` and\n"
        "`npu-to-linalg` may change rounding.\n"
    )
    notation = (
        "Under each pass are its rewrites, each named as in the source. `a -> b` means that `a` is replaced\n"
        "with `b`. Ops are written without `npu.`, and with only the operands and properties that matter.\n"
    )
    sections = {name: _pass(factory()) for name, factory in PASSES.items()}
    sections["canonicalize"] = (
        "## `canonicalize`\n\nxDSL's own pass applies these exact rewrites to our ops. It knows an\n"
        "operand only by its type, or as a constant, and so finds less than our passes do.\n"
    )
    parts, described, by_heading = [head, notation], set(), rewrites()
    for name, section in sections.items():
        parts.append(section)
        for heading, patterns in by_heading.items():
            if heading.partition("{")[0] == name:
                title = "Rewrites" if heading == name else f"Further rewrites of `{heading}`"
                parts += [f"### {title}\n", _rewrite_list(patterns, described)]
    return "\n".join(parts)


def _spelling(spelling):
    return _rewrite(type(spelling)).replace("**\\\n", "** (exact)\\\n" if spelling.is_exact else "**\\\n", 1)


def spellings_page():
    head = (
        f"# Spellings\n\n{GENERATED} A spelling is another way to write one op with other ops.\n"
        "[`--without-op` and `--opset`](opsets.md) use one where the target lacks the op. An op's\n"
        "spellings are tried in the order of this page. One that is marked exact gives the same bits, but\n"
        "for the sign of a zero; any other may round differently. The notation is that of\n"
        "[Passes](passes.md).\n"
    )
    families = (
        f"## {title}\n\n{''.join(map(_spelling, listed))}" for title, listed in spellings.FAMILIES.items()
    )
    device = load_device("hexagon-v75")
    of_device = {type(each): each for each in device_spellings(device, Prover(device.abilities))}
    fitting = (
        "## For a device\n\nOnly `--fit` has these, and it tries them before all others.\n"
        "[Fitting](fitting.md#ranks-and-element-types) says how they work together.\n\n"
    )
    return "\n".join([head, *families, fitting + "".join(map(_spelling, of_device.values()))])


PAGES = {DOCS / "ops.md": ops_page, DOCS / "passes.md": passes_page, DOCS / "spellings.md": spellings_page}

if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page())
