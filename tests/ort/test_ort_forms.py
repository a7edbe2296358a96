"""Each form of onnxruntime's own ops against onnxruntime: its kernel, rule, export and expansion."""

import re

import numpy as np
import pytest
from support.oracle import run
from support.ort_forms import FORMS

from xdsl_npu import api
from xdsl_npu.dialects.npu import ExpandingOp, Inference, OpaqueOp, dims
from xdsl_npu.dialects.npu.ops.terms import NeedsShape
from xdsl_npu.dialects.npu.rewrite.expansion import expand_op
from xdsl_npu.dialects.npu.tensors.types import spec_of

each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
# The forms with the most operands and results, for the slower tests.
SOME = re.compile(
    r"(bias|sum|statistics|positions|inverse|clip|batches|part|interleaved|mask|starts|past|sink)$"
)
some_forms = pytest.mark.parametrize(
    "form", [pytest.param(form, id=name) for name, form in FORMS.items() if SOME.search(name)]
)
DECLARATIONS = {
    "numbers": lambda name, array: array.shape,
    "tokens": lambda name, array: [f"{name}_{axis}" for axis in range(array.ndim - 1)] + [*array.shape[-1:]],
    "names": lambda name, array: [f"{name}_{axis}" for axis in range(array.ndim)],
    "unranked": lambda name, array: None,
}


def assert_close(got, wanted, tolerance=2e-5):
    for a, b in zip(got, wanted, strict=True):
        np.testing.assert_allclose(a, b, tolerance, tolerance, strict=True)


def only_op(module):
    (op,) = (op for op in module.walk() if isinstance(op, ExpandingOp | OpaqueOp))
    assert isinstance(op, ExpandingOp)
    return op


def spelled(module):
    op = only_op(module)
    edit = api.Editor(op, Inference.of(api.entry_function(module)))
    edit.replace(op, expand_op(op, edit))
    api.verify(module)
    return api.to_proto(module, opset=23)


@each_form
def test_the_kernel_and_the_rule_agree_with_onnxruntime(form):
    arrays = form.arrays()
    wanted = run(form.model(arrays), arrays)
    sizes = {f"{name}_{axis}": size for name, x in arrays.items() for axis, size in enumerate(x.shape)}
    for kind, declare in DECLARATIONS.items():
        module = api.from_proto(form.model(arrays, declare))
        only_op(module)
        api.verify(module)
        assert_close(api.run(module, arrays).values(), wanted)
        for index, (result, array) in enumerate(
            zip(api.entry_function(module).function_type.outputs, wanted)
        ):
            dtype, shape = spec_of(result)
            assert dtype.numpy == array.dtype
            if kind in ("numbers", "tokens") and index == 0:
                assert None not in shape
            for dim, size in zip(shape, array.shape, strict=True) if shape is not None else ():
                is_named = dim is not None and all(part.name in sizes for part in dims.symbols_of(dim))
                assert not is_named or dims.evaluate(dim, sizes) == size, (kind, result)


@each_form
def test_export_writes_the_node_that_was_read(form):
    arrays = form.arrays()
    model = form.model(arrays)
    module = api.parse(api.to_text(api.from_proto(model)))
    api.optimize(module, 3)
    exported = api.to_proto(module)
    (before,), (after,) = model.graph.node, exported.graph.node
    for node in (before, after):
        node.attribute.sort(key=lambda attribute: attribute.name)
        while not node.input[-1]:
            node.input.pop()
    assert after == before
    assert exported.opset_import == model.opset_import
    assert_close(run(exported, arrays), run(model, arrays), 0)


@each_form
@pytest.mark.parametrize("kind", ["numbers", "tokens"])
def test_the_expansion_gives_in_onnxruntime_what_the_op_does(form, kind):
    arrays = form.arrays()
    model = form.model(arrays, DECLARATIONS[kind])
    expansion = spelled(api.from_proto(model))
    assert all(not node.domain for node in expansion.graph.node)
    assert_close(run(expansion, arrays), run(model, arrays))


@some_forms
def test_without_sizes_the_expansion_is_right_or_leaves_the_graph_alone(form):
    arrays = form.arrays()
    wanted = run(form.model(arrays), arrays)
    for kind in ("names", "unranked"):
        module = api.from_proto(form.model(arrays, DECLARATIONS[kind]))
        before = api.to_text(module)
        try:
            expansion = spelled(module)
        except NeedsShape:
            assert kind == "unranked" or any("interleaved" in name for name in form.attributes)
            assert api.to_text(module) == before
        else:
            assert_close(run(expansion, arrays), wanted)


@some_forms
def test_f16_rounds_what_f32_gives(form):
    """The oracle runs in f32, since onnxruntime has no f16 kernel for most of these on a CPU."""
    narrow = form.arrays(np.float16)
    wide = {name: x.astype(np.float32) if x.dtype == np.float16 else x for name, x in narrow.items()}
    wanted = run(form.model(wide), wide)
    module = api.from_proto(form.model(narrow))
    types = [spec_of(result).dtype.numpy for result in api.entry_function(module).function_type.outputs]
    assert types[0] == np.float16
    rounded = [x.astype(dtype) for x, dtype in zip(wanted, types, strict=True)]
    assert_close(api.run(module, narrow).values(), rounded, 1e-3)
    assert_close(run(api.to_proto(module), narrow), rounded, 5e-3)
    assert_close(run(spelled(module), narrow), rounded, 5e-3)
