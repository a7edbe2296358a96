"""Holds what we write for a random graph against onnxruntime on the original."""

import random
from dataclasses import dataclass, field

import numpy as np
import onnx
from xdsl.passes import PassPipeline

from xdsl_npu import api

from .random_edges import EdgeGraph, SteadyGraph
from .random_graphs import SIZES, all_nodes
from .sessions import session

_FUNCTIONS = {"min": min, "max": max, "broadcast": lambda a, b: b if a == 1 else a}
_LOWEST_OPSET, _NEWEST_OPSET = 11, 23
_SIZED_BY_DATA = {"NonMaxSuppression", "NonZero", "Unique"}


def graph_of(seed):
    """One seed in four gives a graph of exporters' idioms, and the others a graph of edge cases."""
    return (EdgeGraph if seed % 4 else SteadyGraph)(seed)


def every_value(model):
    """A session that also gives each value of the main graph."""
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    names = [name for node in model.graph.node for name in node.output]
    outputs = {value.name for value in model.graph.output}
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name not in outputs)
    runner = session(probe) if names else None
    return lambda feed: feed | (dict(zip(names, runner.run(names, feed))) if runner else {})


def breaks_an_assumption(graph, values):
    """A computed 0 in a Reshape target meant "copy", or stood beside a -1, which ONNX leaves undefined."""
    for node in graph.model.graph.node:
        if node.output[0] in graph.written_zeros and node.input[1] in values:
            target, result = values[node.input[1]], values[node.output[0]]
            zeros = [
                i for i, size in enumerate(target) if not size and i != graph.written_zeros[node.output[0]]
            ]
            if any(result.shape[i] or -1 in target for i in zeros):
                return True
    return False


def averages_past_an_axis(graph, values):
    """An average counts padding, in a window longer than the padded axis. Opset 19 changes its divisor."""
    for node in graph.model.graph.node:
        given = {entry.name: onnx.helper.get_attribute_value(entry) for entry in node.attribute}
        if node.op_type == "AveragePool" and given.get("count_include_pad") and node.input[0] in values:
            pads = np.reshape(given.get("pads", [0, 0]) if "auto_pad" not in given else [0, 0], (2, -1))
            if (values[node.input[0]].shape[2:] + pads.sum(0) < given["kernel_shape"]).any():
                return True
    return False


def runs_of(graph):
    """The sizes at which the original runs, with its inputs and all its values there."""
    try:
        original, probe = session(graph.model), every_value(graph.model)
    except Exception:  # onnxruntime has no common base class for its refusals
        return
    names, seen = [value.name for value in graph.model.graph.output], set()
    for (n, m), feed in zip(SIZES, graph.feeds):
        shapes = tuple(array.shape for array in feed.values())
        if shapes in seen:
            continue
        seen.add(shapes)
        try:
            outputs = dict(zip(names, original.run(None, feed)))
            values = probe(feed) | outputs
        except Exception:
            continue
        if not breaks_an_assumption(graph, values):
            yield {"n": n, "m": m}, feed, values


def assert_shapes_hold(model, runs):
    """Each size that `model` declares is the one that the value of that name had in each of the runs."""
    declared = {
        info.name: [dim.dim_param or _number(dim) for dim in info.type.tensor_type.shape.dim]
        for info in (*model.graph.value_info, *model.graph.output)
        if info.type.tensor_type.HasField("shape")
    }
    for sizes, _, values in runs:
        symbols = _FUNCTIONS | sizes
        for name, claimed in declared.items():
            shape = values[name].shape if name in values else None
            if shape is not None:
                assert len(claimed) == len(shape), f"{name} is declared as {claimed}, not {shape} at {sizes}"
                for dim, size in zip(claimed, shape):
                    assert _size(dim, symbols, size) == size, f"{name} has {size}, not {dim} at {sizes}"


def _number(dim):
    return str(dim.dim_value) if dim.HasField("dim_value") else "?"


def _size(dim, symbols, real):
    """The number that `dim` stands for. A new name stands for the `real` size from here on."""
    if dim.isidentifier():
        return symbols.setdefault(dim, real)
    try:
        return real if dim == "?" else int(dim) if dim.isdigit() else eval(dim, symbols)
    except NameError:
        return real


def assert_same(name, got, want, tolerance):
    """Equal, or for floats within `tolerance`, and with NaN and each infinity in the same places."""
    assert got.dtype == want.dtype, f"{name} has the type {got.dtype}, not {want.dtype}"
    assert got.shape == want.shape, f"{name} has the shape {got.shape}, not {want.shape}"
    is_same = got == want
    if want.dtype.kind == "f" and not is_same.all():
        with np.errstate(all="ignore"):
            is_same = np.isclose(got, want, tolerance, tolerance, equal_nan=True)
    assert is_same.all(), f"{name} holds {got[~is_same][0]!s}, not {want[~is_same][0]!s}"


@dataclass(frozen=True)
class Flags:
    """One way to run `npu-opt`."""

    level: int
    dims: dict = field(default_factory=dict)
    opset: int | None = None
    precision: str | None = None
    freezes_defaults: bool = False
    forms_loads: bool = False
    goes_through_text: bool = False

    def __str__(self):
        words = [f"-O{self.level}", *(f"--dim {name}={size}" for name, size in self.dims.items())]
        words += [f"--opset {self.opset}"] * bool(self.opset)
        words += [f"--precision {self.precision}"] * bool(self.precision)
        words += ["--freeze-defaults"] * self.freezes_defaults + ["-p npu-form-loads"] * self.forms_loads
        return " ".join(words + ["(through .mlir)"] * self.goes_through_text)

    def apply(self, model):
        module = api.from_proto(model)
        if self.goes_through_text:
            module = api.parse(api.to_text(module))
        passes = api.pipeline(self.level, dims=self.dims, opset=self.opset, precision=self.precision)
        if self.freezes_defaults:
            api.optimize(module, _only("npu-specialize", defaults=True))
        api.optimize(module, passes)
        if self.forms_loads:
            api.optimize(module, _only("npu-form-loads"))
        return api.to_proto(module, opset=self.opset)


def _only(name, **options):
    return PassPipeline((api.register(api.create_context())[name]()(**options),))


def flags_for(seed, graph, runs):
    """-O3, and for two graphs in three a seeded choice of the other levels and flags."""
    choose = random.Random(f"flags {seed}").choice
    named = {dim.dim_param for given in graph.model.graph.input for dim in given.type.tensor_type.shape.dim}
    dims = {name: size for name, size in choose(runs)[0].items() if name in named}
    raised = choose(range(graph.opset, _NEWEST_OPSET + 1))
    others = [
        *(Flags(level) for level in range(3)),
        Flags(choose([1, 3]), dims=dims),
        Flags(0, opset=raised),
        Flags(choose([0, 3]), opset=raised),
        Flags(choose([0, 2]), forms_loads=True),
        Flags(2, goes_through_text=True),
        Flags(0, precision="fp16"),
    ]
    if graph.opset > _LOWEST_OPSET:
        others.append(Flags(choose([0, 3]), opset=choose(range(_LOWEST_OPSET, graph.opset))))
    others += [Flags(3, freezes_defaults=True)] * 4 * (graph.model.ir_version == 3)
    return [Flags(3), choose(others)] if seed % 3 else [Flags(3)]


def passes_full_check(model):
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def fault_of(graph, runs, flags, is_valid):
    """One line on what is wrong with the model that `flags` give, or None."""
    place, runs = "writing", [run for run in runs if flags.dims.items() <= run[0].items()]
    is_lowered = (flags.opset or graph.opset) < graph.opset
    if flags.opset and (flags.opset < 19) != (graph.opset < 19):
        runs = [run for run in runs if not averages_past_an_axis(graph, run[2])]
    try:
        model = flags.apply(graph.model)
        if is_valid:
            place = "onnx.checker"
            onnx.checker.check_model(model, full_check=True)
        place = "loading"
        runner, names = session(model), [value.name for value in graph.model.graph.output]
        if flags.precision:
            # In f16 the numbers differ, and so may the sizes that follow from them. It must still run.
            is_sized_by_data = any(node.op_type in _SIZED_BY_DATA for node in all_nodes(model.graph.node))
            runs, names = [] if is_sized_by_data else runs, []
        for sizes, feed, values in runs:
            place = f"n={sizes['n']} m={sizes['m']}"
            for name, got in zip(names, runner.run(names, feed)):
                tolerance = (
                    (1e-4 if flags.level == 3 or is_lowered else 1e-6) if graph.is_rounded(name) else 0
                )
                assert_same(name, got, values[name], tolerance)
        # A stale declaration may be written back out.
        if not graph.declared:
            place = "shapes"
            assert_shapes_hold(model, runs)
    except Exception as error:
        # As its manual says, `--opset` refuses a carried op whose meaning would change.
        if flags.opset and isinstance(error, api.NpuError) and "the dialect only carries it" in str(error):
            return None
        if is_lowered and isinstance(error, api.NpuError) and error.op and "lacks it" in str(error):
            return None
        return f"{flags}: {place}: {type(error).__name__}: {' '.join(str(error).split())[:300]}"
    return None


def faults_of(seed, graph, runs):
    """A line for each choice of flags under which the graph comes out wrong."""
    is_valid = passes_full_check(graph.model)
    faults = (fault_of(graph, runs, flags, is_valid) for flags in flags_for(seed, graph, runs))
    return [fault for fault in faults if fault]
