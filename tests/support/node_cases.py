"""Runs ONNX's node cases through the backend. The conformance test and the support table share this."""

import copy
import multiprocessing
import re
import warnings
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
import onnx
import onnx.inliner
from onnx.backend.test.loader import load_model_tests
from onnx.reference import ReferenceEvaluator

from xdsl_npu.dialects.npu import Inference, NpuError, dims
from xdsl_npu.dialects.npu.core.graphs import entry_function
from xdsl_npu.interop.onnx import backend
from xdsl_npu.interop.onnx.exporter import to_proto
from xdsl_npu.interop.onnx.importer import from_proto
from xdsl_npu.interop.onnx.schemas import OLDEST_OPSET

from .lowered_cases import lowering_problems

WORKERS = 2
RANDOM_OPS = re.compile("Bernoulli|Multinomial|Random.*")


class Outcome(NamedTuple):
    name: str
    op_types: frozenset[str]
    """For an expanded case, those of the case that it expands."""
    verdict: str
    """passed, random, refused, unattainable, stepwise or wrong. The support table explains them."""
    problems: list[str]


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def data_of(case):
    """Each case has one data set: its inputs by name, and its expected outputs."""
    ((inputs, outputs),) = case.data_sets
    names = [value.name for value in case.model.graph.input]
    return dict(zip(names, map(as_array, inputs))), list(map(as_array, outputs))


def draws_random_numbers(model, inputs):
    for node in model.graph.node:
        if RANDOM_OPS.fullmatch(node.op_type):
            return True
        if node.op_type == "Dropout" and len(node.input) == 3 and all(map(inputs.get, node.input[1:])):
            return True
    return False


def matches(case, outputs, expected):
    """By the tolerances of ONNX's own runner, which allows bf16 two steps of its last bit."""
    for got, want in zip(outputs, expected, strict=True):
        if want.dtype.kind in "biu":
            if not np.array_equal(got, want):
                return False
            continue
        rtol = max(case.rtol, 2**-6) if want.dtype.name == "bfloat16" else case.rtol
        if not np.allclose(got.astype(np.float64), want.astype(np.float64), rtol, case.atol, equal_nan=True):
            return False
    return True


def with_softmax_in_steps(model):
    """The model with Softmax, wherever it stands, replaced by the function body that ONNX gives it."""
    for op_type in ("Attention", "Softmax"):
        typed = onnx.shape_inference.infer_shapes(model)
        model = onnx.inliner.inline_selected_functions(typed, [("", op_type)], inline_schema_functions=True)
    return model


def spread(values):
    """Each sequence as its length followed by its tensors, and each empty optional as -1."""
    for value in values:
        if isinstance(value, list):
            yield from (np.array(len(value)), *map(as_array, value))
        else:
            yield np.array(-1) if value is None else value


def verdict_on(case, inputs, outputs, expected):
    outputs, expected = list(spread(outputs)), list(spread(expected))
    if [(got.dtype, got.shape) for got in outputs] != [(want.dtype, want.shape) for want in expected]:
        return "wrong"
    if draws_random_numbers(case.model, inputs):
        return "random"
    if matches(case, outputs, expected):
        return "passed"
    reference = ReferenceEvaluator(case.model).run(None, inputs)
    if not matches(case, reference, expected) and matches(case, outputs, reference):
        return "unattainable"
    if matches(case, backend.run_model(with_softmax_in_steps(case.model), inputs), expected):
        return "stepwise"
    return "wrong"


def op_types_in(graph):
    inner = (op_types_in(a.g) for node in graph.node for a in node.attribute if a.HasField("g"))
    return frozenset(node.op_type for node in graph.node).union(*inner)


def refusal_problems(model, message):
    """A refusal names the op, the input or the opset, and isn't a kernel's accident."""
    names = {*op_types_in(model.graph), *(f"input '{value.name}'" for value in model.graph.input), "opset"}
    names.update(f"gives '{node.output[0]}'" for node in model.graph.node)
    if "failed on operands" in message or not any(name in message for name in names):
        yield f"refused with: {message}"


def with_named_sizes(model):
    named, sizes = copy.deepcopy(model), {}
    for value in named.graph.input:
        for dim in value.type.tensor_type.shape.dim:
            if dim.HasField("dim_value"):
                sizes[name := f"d{len(sizes)}"] = dim.dim_value
                dim.dim_param = name
    return named, sizes


def shape_problems(module, sizes, expected):
    function = entry_function(module)
    facts = Inference.of(function)
    for value, want in zip(function.body.block.last_op.operands, expected, strict=True):
        fact = facts[value]
        if fact.shape is not None:
            known = [dims.evaluate(dim, sizes) for dim in fact.shape]
            if len(known) != np.ndim(want) or any(a not in (None, b) for a, b in zip(known, np.shape(want))):
                yield f"inferred {fact} for the shape {np.shape(want)}"


def attribute_value(attribute):
    if attribute.HasField("t"):
        array = as_array(attribute.t)
        return array.dtype, array.shape, array.tobytes()
    return computation(attribute.g) if attribute.HasField("g") else attribute


def computation(graph):
    """What decides a graph's results, in a form that ignores the order of nodes and attributes."""
    nodes = {
        tuple(n.output): (n.domain, n.op_type, *n.input, {a.name: attribute_value(a) for a in n.attribute})
        for n in graph.node
    }
    return nodes, list(graph.initializer), [value.name for value in (*graph.input, *graph.output)]


def same(a, b):
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same, a, b))
    a, b = np.asarray(a), np.asarray(b)
    return (a.dtype, a.shape) == (b.dtype, b.shape) and (a.tobytes() == b.tobytes() or np.array_equal(a, b))


def seeded_reference(model, inputs):
    np.random.seed(0)
    return ReferenceEvaluator(model).run(None, inputs)


def export_problems(model, module, inputs):
    """onnx.reference judges any export that isn't the same nodes again."""
    exported = to_proto(module)
    onnx.checker.check_model(exported, full_check=True)
    kept = [entry for entry in model.opset_import if entry.domain or entry.version >= OLDEST_OPSET]
    if any(entry not in exported.opset_import for entry in kept):
        yield f"exported at {exported.opset_import}"
    if computation(exported.graph) != computation(model.graph) and not same(
        seeded_reference(exported, inputs), seeded_reference(model, inputs)
    ):
        yield "export changed the result"


def judge(case):
    model, (inputs, expected), problems = case.model, data_of(case), []
    try:
        outputs = backend.run_model(model, inputs)
    except NpuError as error:
        verdict = "refused"
        problems += refusal_problems(model, str(error))
    else:
        verdict = verdict_on(case, inputs, outputs, expected)
    module, (named, sizes) = from_proto(model), with_named_sizes(model)
    problems += shape_problems(module, {}, expected)
    problems += shape_problems(from_proto(named), sizes, expected)
    problems += export_problems(model, module, inputs)
    problems += lowering_problems(case, inputs, None if verdict in ("random", "refused") else expected)
    return verdict, problems


def share_of_outcomes(worker):
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        # ONNX's generators of cases and its reference warn freely.
        warnings.simplefilter("ignore")
        cases = {case.name: case for case in load_model_tests(kind="node")}
        found = []
        for name in sorted(cases)[worker::WORKERS]:
            nodes = cases[name.partition("_expanded")[0]].model.graph.node
            op_types = frozenset(".".join(filter(None, (node.domain, node.op_type))) for node in nodes)
            try:
                found.append(Outcome(name, op_types, *judge(cases[name])))
            except Exception as error:
                found.append(Outcome(name, op_types, "wrong", [repr(error)]))
        return found


def outcomes():
    with ProcessPoolExecutor(WORKERS, multiprocessing.get_context("spawn")) as pool:
        return sorted(outcome for share in pool.map(share_of_outcomes, range(WORKERS)) for outcome in share)
