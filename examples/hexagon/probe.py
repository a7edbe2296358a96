"""Writes the device file of hexagon-v75 from what Qualcomm's compiler and emulator do with one-op models.

    python examples/hexagon/probe.py > devices/hexagon-v75.toml

A form of an op is listed if the compiler takes it and the emulator's result is right. It takes some minutes.
"""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from importlib.metadata import version
from itertools import groupby, permutations, product
from multiprocessing import get_context
from typing import NamedTuple

import emulator
import numpy as np
from trials import TRAIT_TRIALS, TRIALS, Operand, Shape, Trial, from_end
from units import LEAST_TOLERANCE, STEPS_OFF, UNIT_NAMES, UNIT_TYPES, make_unit
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i64
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region, SSAValue

from xdsl_npu import api
from xdsl_npu.devices.traits import TRAITS
from xdsl_npu.dialects.npu import NPU, AbsOp, AddOp, ConstantOp, NpuOp, dtypes, tensor_type

OPSET = 23
NEWEST_OPSET = 29
TOLERANCE = 0.005
"""A share of the result's peak: five roundings to f16."""
SHAPES = [(), (6,), (4, 6), (2, 4, 6), (2, 4, 4, 6), (2, 4, 4, 4, 6), (2, 2, 2, 2, 2, 6)]
ODD_SHAPES = [(9, 4, 6), (1, 9, 4, 6)]
"""Tried with floats too, since a batch of 9 shows faults that smaller ones don't."""
TYPES = [dtypes.BY_NAME[name] for name in ("f32", "f16", "bf16", "f64", "i1", "i8", "ui8", "i16", "ui16")]
TYPES += [dtypes.I32, dtypes.UI32, dtypes.I64]
CLASSES = {op.name.removeprefix("npu."): op for op in NPU.operations}
MISCOMPUTES = {"mul(x, hard_sigmoid(x, alpha=1/6))": "mul(hard_sigmoid(x, alpha=1/6), x)"}


class Model(NamedTuple):
    """A function of one op, and inputs for it."""

    module: ModuleOp
    op: NpuOp
    inputs: dict[str, np.ndarray]
    tolerance: float = TOLERANCE
    unit: dtypes.DType | None = None
    """The type of the activations, if the op stands in a Q/DQ unit."""


def elements_of(operand: Operand, dtype: dtypes.DType, rng: np.random.Generator) -> np.ndarray:
    """Floats that f16 holds exactly, and integers that it doesn't."""
    if operand.elements is not None:
        return np.array(operand.elements).astype(dtype.numpy)
    if dtype is dtypes.BOOL:
        return np.asarray(rng.random(operand.shape) < 0.5)
    most = 64 if dtype.is_float else 5000 if dtype.bits > 8 else 100
    least = 1 if operand.is_positive or dtype.kind == "unsigned" else -most
    whole = rng.integers(least, most, operand.shape)
    return np.asarray(whole / 16 if dtype.is_float else whole).astype(dtype.numpy)


def build(
    name: str,
    operands: Sequence[Operand | None],
    dtype: dtypes.DType,
    company: bool = False,
    **options: object,
) -> Model:
    """The model of one op. Raises NpuError if the op has no such form."""
    block, rng, inputs, values = Block(), np.random.default_rng(0), {}, []

    def accompanied(value: SSAValue) -> SSAValue:
        if company and value.type.element_type == dtypes.F32.attribute:
            block.add_op(AbsOp(value))
            return block.last_op.result
        return value

    for operand in operands:
        if operand is None:
            values.append(None)
            continue
        array = elements_of(operand, operand.dtype or dtype, rng)
        if operand.is_constant:
            block.add_op(constant := ConstantOp(array))
            values.append(constant.result)
        else:
            declared = tensor_type(operand.dtype or dtype, array.shape)
            values.append(accompanied(block.insert_arg(declared, len(inputs))))
            inputs[f"arg{len(inputs)}"] = array
        if operand.addend is not None:
            addend = ConstantOp(elements_of(Operand(operand.addend), dtype, rng))
            block.add_ops([addend, AddOp(values[-1], addend)])
            values[-1] = block.last_op.result
    op = CLASSES[name](*values, **options)
    block.add_op(op)
    block.add_op(ReturnOp(*map(accompanied, op.results)))
    function = FuncOp("main", ([value.type for value in block.args], op.result_types), Region(block))
    return Model(ModuleOp([function], {"npu.opset": IntegerAttr(OPSET, i64)}), op, inputs)


def rank_of(op: NpuOp) -> int:
    return max(len(value.type.get_shape()) for value in (*op.operands, *op.results))


def emulate(model: bytes, inputs: Mapping[str, np.ndarray]) -> list[np.ndarray] | None:
    """The outputs in the emulator, or None if the compiler refuses the model."""
    try:
        return list(emulator.run(emulator.on_hexagon(model), inputs).values())
    except Exception:  # onnxruntime's errors share no other base
        return None


class Prober:
    """Tries models in a process of their own, since some make the compiler crash."""

    def __init__(self) -> None:
        self._start()
        self.wrong: dict[str, set[str]] = {}
        """For each op, the types in which some form compiles but gives a wrong result."""

    def _start(self) -> None:
        # A fork of a process that has run the emulator would wait for its threads for ever.
        self._pool = ProcessPoolExecutor(1, get_context("spawn"))

    def outputs(self, module: ModuleOp, inputs: Mapping[str, np.ndarray], opset: int) -> list | None:
        """The outputs of `module` in the emulator, or None if it doesn't get that far."""
        proto = api.to_proto(module, opset=opset)
        # Only named nodes show some of the compiler's faults.
        for index, node in enumerate(proto.graph.node):
            node.name = f"node{index}"
        try:
            return self._pool.submit(emulate, proto.SerializeToString(), inputs).result()
        except BrokenProcessPool:
            self._start()
            return None

    def is_right(self, model: Model, opset: int = OPSET) -> bool:
        """Whether the compiler takes `model`, and the emulator then gives our interpreter's result."""
        if (found := self.outputs(model.module, model.inputs, opset)) is None:
            return False
        for want, got in zip(api.run(model.module, model.inputs).values(), found):
            if not emulator.share_of_peak(want, got) <= (model.tolerance if want.dtype.kind == "f" else 0):
                types = (str(value.type.element_type) for value in model.op.operands[:1])
                types = [f"units of {model.unit}"] if model.unit else types
                self.wrong.setdefault(model.op.bare_name, set()).update(types)
                return False
        return True


class OpProbe:
    """Finds the forms of one op."""

    def __init__(self, prober: Prober, name: str, trial: Trial) -> None:
        self._prober, self._name, self._trial = prober, name, trial

    def model(
        self, dtype: dtypes.DType, shape: Shape, swaps: Mapping[int, Operand] = {}, **changes: object
    ) -> Model | None:
        """The trial with other operands and properties, or None if the op has no such form."""
        trial = self._trial
        try:
            operands = [swaps.get(index, operand) for index, operand in enumerate(trial.operands(shape))]
            properties = {**trial.properties(shape), **changes}
            model = build(self._name, operands, dtype, trial.needs_company, **properties)
            api.run(model.module, model.inputs)
            api.to_proto(model.module, opset=OPSET)
        except (api.NpuError, IndexError, ValueError):
            return None
        return model

    def forms(self) -> Iterator[dict[str, object]]:
        """A form for each group of types that run at the same ranks."""
        working = {dtype: shapes for dtype in TYPES if (shapes := self._working_shapes(dtype))}
        groups: dict[tuple[int, int], list[dtypes.DType]] = {}
        for dtype, shapes in working.items():
            # One element may be right by chance.
            for span in (span for span in runs_of(sorted(shapes)) if span[1]):
                groups.setdefault(span, []).append(dtype)
        for span, types in groups.items():
            shape = working[types[0]][min(max(span[0], 4), span[1])]
            form = {"types": [dtype.name for dtype in types], "ranks": list(span)}
            operands = self._operand_rules(types[0], shape)
            if self._name == "quantize_linear":
                # The type on trial is that of the result, which the zero point gives.
                operands["y_zero_point"] = operands.get("y_zero_point", {}) | {"types": form.pop("types")}
            for joint in self._combinations(types[0], shape):
                fixed = {name: choices[0] for name, choices in joint.items()}
                when = self._settings(types[0], shape, fixed)
                unless = self._traits(types[0], shape, span[1], fixed)
                parts = ("when", joint | when), ("operands", operands), ("unless", unless)
                yield form | {key: part for key, part in parts if part}

    def _combinations(self, dtype: dtypes.DType, shape: Shape) -> Iterator[dict[str, list[object]]]:
        """The choices of the trial's joint properties that work, with those of the last one gathered."""
        if not self._trial.joint:
            yield {}
            return
        *first, last = (CLASSES[self._name].property_fields[name] for name in self._trial.joint)
        for choices in product(*(field.choices for field in first)):
            fixed = {field.name: choice for field, choice in zip(first, choices)}
            models = {
                choice: self.model(dtype, shape, **fixed, **{last.name: choice}) for choice in last.choices
            }
            if working := [
                choice for choice, model in models.items() if model and self._prober.is_right(model)
            ]:
                rest = {last.name: working} if len(working) < len(models) else {}
                yield {name: [choice] for name, choice in fixed.items()} | rest

    def _working_shapes(self, dtype: dtypes.DType) -> dict[int, Shape]:
        """A shape at which the op works, for each rank at which all that were tried do."""
        models = {shape: model for shape in SHAPES if (model := self.model(dtype, shape))}
        further = [self.model(dtype, shape) for shape in ODD_SHAPES if dtype.is_float]
        if self._trial.takes_large and dtype.is_float:
            large = {shape: Operand(elements=np.resize([-900, 300, 2, -300, 900], shape)) for shape in models}
            further += (self.model(dtype, shape, {0: operand}) for shape, operand in large.items())
        if other := self._trial.other_operands:
            further += (self.model(dtype, shape, dict(enumerate(other(shape)))) for shape in models)
        tried = (*models.values(), *filter(None, further))
        failing = {rank_of(model.op) for model in tried if not self._prober.is_right(model)}
        return {rank_of(m.op): shape for shape, m in models.items() if rank_of(m.op) not in failing}

    def _traits(
        self, dtype: dtypes.DType, shape: Shape, most_rank: int, fixed: Mapping[str, object]
    ) -> list[str]:
        """The traits with which some trial fails, up to `most_rank` and with the `fixed` properties."""
        failing = []
        for name in (name for name, trait in TRAITS.items() if CLASSES[self._name] in trait.classes):
            if name == "negative_indices":
                trials = [(from_end(self._trial.operands(shape)), self._trial.properties(shape))]
            else:
                trials = TRAIT_TRIALS[name]
            models = (build(self._name, operands, dtype, **fixed, **given) for operands, given in trials)
            if any(rank_of(m.op) <= most_rank and not self._prober.is_right(m) for m in models):
                failing.append(name)
        return failing

    def _settings(
        self, dtype: dtypes.DType, shape: Shape, fixed: Mapping[str, object]
    ) -> dict[str, list[object]]:
        """The values that work beside the `fixed` ones, for each property of which some value doesn't."""
        settings, plain = {}, self.model(dtype, shape).op
        for name, field in plain.property_fields.items():
            if name in self._trial.joint:
                continue
            given = getattr(plain, name)
            is_list = isinstance(given, tuple)
            others = self._trial.variants.get(name) or field.choices
            allowed, is_limited = [given[0] if is_list and given else given], False
            for value in others or ([not given] if isinstance(given, bool) else []):
                if value in allowed:
                    continue
                setting = (value,) * len(given) if is_list else value
                model = self.model(
                    dtype, shape, self._weights(shape, name, value), **fixed, **{name: setting}
                )
                if model is not None and self._prober.is_right(model):
                    allowed.append(value)
                else:
                    is_limited = True
            if is_limited:
                settings[name] = allowed
        return settings

    def _weights(self, shape: Shape, name: str, value: object) -> dict[int, Operand]:
        """The operands that change with a property: a norm's weights follow its axis."""
        if name == "axis" and self._name in ("layer_normalization", "rms_normalization"):
            return {i: Operand(shape[value:], is_constant=True) for i in (1, 2)}
        return {}

    def _operand_rules(self, dtype: dtypes.DType, shape: Shape) -> dict[str, dict[str, object]]:
        rules, plain = {}, self.model(dtype, shape).op
        operands = self._trial.operands(shape)
        for index, operand in ((index, operand) for index, operand in enumerate(operands) if operand):
            changes = {}
            if operand.is_constant:
                changes["constant"] = True, {index: operand._replace(is_constant=False)}
            if operand.negative is not None:
                changes["least"] = (
                    0,
                    {
                        i: operands[i]._replace(elements=elements, is_constant=True)
                        for i, elements in operand.negative.items()
                    },
                )
            if operand.may_be_per_axis and shape[1:]:
                # The zero point follows the scale.
                pair = enumerate(operands[index:], index)
                changes["single"] = True, {i: o._replace(elements=[o.elements] * shape[1]) for i, o in pair}
            for key, (limit, swaps) in changes.items():
                model = self.model(dtype, shape, swaps)
                if model is None or not self._prober.is_right(model):
                    rules.setdefault(plain.input_field(index).name, {})[key] = limit
        return rules


class UnitProbe(OpProbe):
    """Finds the forms of one op as a Q/DQ unit. The type on trial is that of the activations."""

    rounds_results = True
    _types: Sequence[dtypes.DType] = UNIT_TYPES

    def forms(self) -> Iterator[dict[str, object]]:
        """The forms of each type by itself, since their conditions differ. Equal ones are merged."""
        merged: dict[str, dict] = {}
        for dtype in UNIT_TYPES:
            self._types = [dtype]
            for form in super().forms():
                form["types"] = []
                merged.setdefault(toml(form), form)["types"].append(dtype.name)
        yield from merged.values()

    def model(
        self, dtype: dtypes.DType, shape: Shape, swaps: Mapping[int, Operand] = {}, **changes: object
    ) -> Model | None:
        plain = super().model(dtypes.F32, shape, swaps, **changes) if dtype in self._types and shape else None
        if plain is None:
            return None
        results = list(api.run(plain.module, plain.inputs).values())
        step = make_unit(plain.op, results, dtype, self.rounds_results)
        return plain._replace(tolerance=max(LEAST_TOLERANCE, STEPS_OFF * step), unit=dtype)

    def _traits(
        self, dtype: dtypes.DType, shape: Shape, most_rank: int, fixed: Mapping[str, object]
    ) -> list[str]:
        """The traits that the op must not have in f32. They aren't tried on integers."""
        return super()._traits(dtypes.F32, shape, most_rank, fixed)


def has_float_products(prober: Prober) -> bool:
    """Whether a product of quantised operands works with no Q after it."""
    probe = UnitProbe(prober, "mat_mul", TRIALS["mat_mul"])
    probe.rounds_results = False
    return all(prober.is_right(probe.model(dtype, (4, 6))) for dtype in UNIT_TYPES)


def runs_of(ranks: Sequence[int]) -> list[tuple[int, int]]:
    """The first and last of each run of consecutive `ranks`."""
    runs = [[rank for _, rank in run] for _, run in groupby(enumerate(ranks), lambda pair: pair[1] - pair[0])]
    return [(run[0], run[-1]) for run in runs]


def native_casts(prober: Prober) -> dict[str, list[str]]:
    """For each type, those that the device casts it to. Values are in the range of both."""
    casts: dict[str, list[str]] = {}
    for source, target in permutations(TYPES, 2):
        least = 0 if "unsigned" in (source.kind, target.kind) else -3
        operand = Operand(elements=np.arange(least, 4, 0.25).reshape(4, -1))
        if prober.is_right(build("cast", [operand], source, to=target)):
            casts.setdefault(source.name, []).append(target.name)
    return casts


def run_text(prober: Prober, kind: str, body: str, x: np.ndarray) -> np.ndarray | None:
    """The `%y` that `body` gives for `%x`, in the emulator. Both have the type `!t`."""
    module = api.parse(
        f"!t = tensor<{kind}>\nfunc.func @main(%x: !t) -> !t {{\n{body}\nfunc.return %y : !t\n}}"
    )
    outputs = prober.outputs(module, {"arg0": x}, OPSET)
    return outputs and outputs[0]


def general_limits(prober: Prober) -> dict[str, object]:
    """What holds for every op."""
    double, floats = "%y = npu.add %x, %x : !t", np.float32([1, 40000])
    on_constant = "%c = npu.constant dense<1.0> : !t\n%s = npu.softmax %c : !t\n%y = npu.add %x, %s : !t"
    through_i32 = "%i = npu.cast %x : tensor<2xi32>\n%y = npu.cast %i : !t"
    moved = """%s = npu.constant dense<0.5> : tensor<f32>
        %z = npu.constant dense<3> : tensor<ui8>
        %to = npu.constant dense<[2, 1]> : tensor<2xi64>
        %back = npu.constant dense<2> : tensor<1xi64>
        %a = npu.abs %x : !t
        %q = npu.quantize_linear %a, %s, %z : tensor<2xui8>
        %r = npu.reshape %q, %to : tensor<2x1xui8>
        %d = npu.dequantize_linear %r, %s, %z : tensor<2x1xf32>
        %b = npu.abs %d : tensor<2x1xf32>
        %y = npu.reshape %b, %back : !t"""
    arithmetic = {}
    if run_text(prober, "2xf32", double, floats)[1] != 80000:
        arithmetic["f32"] = "f16"
    if run_text(prober, "2xi64", double, np.int64([1, 2**30]))[1] != 2**31:
        arithmetic["i64"] = "i32"
    return {
        "static_shapes": run_text(prober, "?xf32", double, floats) is None,
        "empty_tensors": run_text(prober, "0xf32", double, floats[:0]) is not None,
        "constant_ops": run_text(prober, "2xf32", on_constant, floats) is not None,
        "merges_casts": bool(run_text(prober, "2xf32", through_i32, np.float32([1, 1.5]))[1] != 1),
        "moves_quantised": np.array_equal(run_text(prober, "2xf32", moved, np.float32([1, 2])), [1, 2]),
        "arithmetic": arithmetic,
    }


def has_hard_swish_fault(prober: Prober) -> bool:
    """Whether `x * hard_sigmoid(x)` comes out wrong, and right with its operands swapped."""
    x = np.linspace(-4, 4, 8, dtype=np.float32)
    gate = "%gate = npu.hard_sigmoid %x {alpha = 0.16666667} : !t\n"
    plain, swapped = (
        emulator.share_of_peak(x * np.clip(x / 6 + 0.5, 0, 1), run_text(prober, "8xf32", gate + last, x))
        for last in ("%y = npu.mul %x, %gate : !t", "%y = npu.mul %gate, %x : !t")
    )
    return swapped <= TOLERANCE < plain


def highest_opset(prober: Prober, table: Mapping[str, list[dict]]) -> int:
    """The highest opset at which the first form of every op still works."""
    models = []
    for name, (form, *_) in table.items():
        probe, dtype = OpProbe(prober, name, TRIALS[name]), dtypes.BY_NAME[form.get("types", ["ui8"])[0]]
        tried = filter(None, (probe.model(dtype, shape) for shape in SHAPES))
        models.append(next(model for model in tried if rank_of(model.op) == form["ranks"][1]))
    later = range(NEWEST_OPSET, OPSET, -1)
    return next((opset for opset in later if all(prober.is_right(m, opset) for m in models)), OPSET)


def toml(value: object) -> str:
    """`value` as one line of TOML."""
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {toml(part)}' for key, part in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    return str(np.float32(value)) if isinstance(value, float) else json.dumps(value)


def table_lines(key: str, table: Mapping[str, list[dict]]) -> Iterator[str]:
    """The lines of a table that has the forms of each op."""
    yield f"\n[{key}]"
    for name, forms in table.items():
        lines = "".join(f"    {toml(form)},\n" for form in forms)
        yield f"{name} = {toml(forms[0])}" if len(forms) == 1 else f"{name} = [\n{lines}]"


def device_file(prober: Prober) -> Iterator[str]:
    """The lines of the device file."""
    table = {}
    for name, trial in sorted(TRIALS.items()):
        print(name, end=" ", file=sys.stderr, flush=True)
        if forms := list(OpProbe(prober, name, trial).forms()):
            table[name] = forms
    forms, casts = [form for forms in table.values() for form in forms], native_casts(prober)
    used = {name for form in forms for name in form.get("types", ())}
    used.update(casts, *casts.values())
    units = {name: list(UnitProbe(prober, name, TRIALS[name]).forms()) for name in UNIT_NAMES}
    runs = general_limits(prober) | {
        "float_products": has_float_products(prober),
        "opset": highest_opset(prober, table),
        "max_rank": max(form["ranks"][1] for form in forms),
        "types": [dtype.name for dtype in TYPES if dtype.name in used],
    }
    yield f"# Written by examples/hexagon/probe.py, with onnxruntime-qnn {version('onnxruntime-qnn')}."
    yield 'format_version = 2\nname = "hexagon-v75"'
    yield 'description = "Qualcomm\'s Hexagon v75, as its compiler and emulator behave"'
    yield "\n[casts.native]"
    yield from (f"{source} = {toml(targets)}" for source, targets in casts.items())
    yield "\n[runs]"
    yield from (f"{key} = {toml(value)}" for key, value in runs.items())
    for pattern, use in MISCOMPUTES.items() if has_hard_swish_fault(prober) else ():
        yield f"\n[[runs.miscomputes]]\npattern = {toml(pattern)}\nuse = {toml(use)}"
    yield from table_lines("runs.ops", table)
    yield from table_lines("runs.units", {name: forms for name, forms in units.items() if forms})
    yield "\n# Some form of these compiles but gives a wrong result, and so isn't listed above:"
    yield from (f"#   {name}: {', '.join(sorted(types))}" for name, types in sorted(prober.wrong.items()))


if __name__ == "__main__":
    print("\n".join(device_file(Prober())))
