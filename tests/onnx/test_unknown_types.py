"""What follows an op of a domain that nobody knows. For onnxruntime, `acme.Same` is made an Identity."""

import copy

import numpy as np
import onnx
import pytest
from onnxruntime.capi._pybind_state import get_all_operator_schema
from support.commands import npu_opt
from support.oracle import op_types, optimised_module, run

from xdsl_npu import api
from xdsl_npu.dialects.npu import OpaqueOp
from xdsl_npu.dialects.npu_ort import NPU_ORT
from xdsl_npu.interop.onnx.graph_names import graphs_under
from xdsl_npu.interop.onnx.type_constraints import declared_signature

X = np.array([[1.5, -2, 0.25, 3], [-0.5, 4, 2, -1]], np.float32)


def parse(graph, opset=17, imports=', "acme": 1'):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}{imports}]> {graph}')


def runnable(model):
    model = copy.deepcopy(model)
    for body in (model.graph, *model.functions):
        for node in (node for graph in graphs_under(body) for node in graph.node if node.domain == "acme"):
            node.domain, node.op_type = "", "Identity"
    return model


def assert_same_results(model, exported, feed, tolerance=0):
    for got, want in zip(run(runnable(exported), feed), run(runnable(model), feed), strict=True):
        np.testing.assert_allclose(got, want, tolerance, tolerance, strict=True)


def carried(module):
    return [op for op in module.walk() if isinstance(op, OpaqueOp)]


BRANCH = "{0}_branch = {0} () => (r{0}) {{ r{0} = {1} }}"
LOOP = "Loop(two, , {}) <body = b (int64 i, bool c, {}) => (bool d, s2) {{ d = Identity(c) s2 = Neg(s) }}>"
SIZE = "y = Shape(v)"
DEDUCED = {
    "a sibling": ("v = Add(u, x) " + SIZE, "tensor<*xf32>"),
    "a later sibling": ("r = Relu(u) t = Transpose(r) v = MatMul(t, x) " + SIZE, "tensor<*xf32>"),
    "a comparison": ("v = Less(x, u) " + SIZE, "tensor<*xf32>"),
    "a variadic sibling": ("v = Concat <axis = 0> (u, u, x) " + SIZE, "tensor<*xf32>"),
    "a sequence": (
        "s = SequenceConstruct(u) t = SequenceInsert(s, x) y = SequenceLength(t)",
        "tensor<*xf32>",
    ),
    "a branch": (
        f"v = If(yes) <{BRANCH.format('then', 'Neg(u)')}, {BRANCH.format('else', 'Abs(x)')}> {SIZE}",
        "tensor<*xf32>",
    ),
    "a reader in a branch": (
        f"v = If(yes) <{BRANCH.format('then', 'Abs(x)')}, {BRANCH.format('else', 'Mul(u, x)')}> {SIZE}",
        "tensor<*xf32>",
    ),
    "a loop's body": (f"v = {LOOP.format('u', 'float[] s')} {SIZE}", "tensor<*xf32>"),
    "a reader after a loop": (f"w = {LOOP.format('u', 's')} v = Sub(w, x) {SIZE}", "tensor<*xf32>"),
    "the like of a cast": ("w = CastLike(two, u) v = Add(w, x) " + SIZE, "tensor<*xf32>"),
    "not the source of a cast": ("w = Cast <to = 1> (u) v = Add(w, x) " + SIZE, "tensor<*x!npu.unknown>"),
    "not the other side of a power": ("v = Pow(x, u) " + SIZE, "tensor<*x!npu.unknown>"),
    "not a comparison's result": ("w = Equal(u, u) v = Where(w, x, x) " + SIZE, "tensor<*x!npu.unknown>"),
    "not even a tensor": ("w = Identity(u) v = acme.Same(w) " + SIZE, '!npu.opaque<"">'),
}


@pytest.mark.parametrize("case", DEDUCED)
def test_a_type_is_deduced_only_where_it_is_certain(case):
    nodes, expected = DEDUCED[case]
    model = parse(
        f"g (float[2,4] x, bool yes) => (int64[] y) <int64 two = {{2}}> {{ u = acme.Same(x) {nodes} }}"
    )
    module = api.from_proto(model)
    assert str(carried(module)[0].result.type) == expected
    assert {op.domain for op in carried(module)} == {"acme"}
    for level in (0, 3):
        exported = api.to_proto(optimised_module(model, level))
        assert_same_results(model, exported, {"x": X, "yes": np.array(True)})


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        ("(float[2] x) => (float16[2] y) { u = acme.Odd(x) r = Relu(u) y = Neg(r) }", "tensor<*xf16>"),
        ("(float[2] x) => (y) <int8[2] r> { u = acme.Odd(x) r = Abs(u) y = Shape(r) }", "tensor<*xi8>"),
        ("(float[2] x) => (y) { u = acme.Odd(x) y = Reshape(x, u) }", "tensor<*xi64>"),
        ("(float[2] x) => (y) { u = acme.Odd(x) y = Where(u, x, x) }", "tensor<*xi1>"),
        ("(float[2] x) => (y) { u = acme.Odd(x) y = Gather(x, u) }", "tensor<*x!npu.unknown>"),
        ("(int64 i) => (int8[2] y) { u = acme.Odd(i) y = SequenceAt(u, i) }", "!npu.sequence<i8>"),
        ("(int64 i) => (y) { u = acme.Odd(i) y = SequenceLength(u) }", "!npu.sequence<!npu.unknown>"),
    ],
)
def test_outputs_declarations_and_signatures_reveal_a_type(graph, expected, tmp_path):
    module = api.from_proto(parse("g " + graph))
    assert [str(op.result.type) for op in carried(module)] == [expected]
    api.save(module, tmp_path / "m.mlir")
    assert api.to_proto(api.load(tmp_path / "m.mlir")) == api.to_proto(module)


def test_a_type_may_turn_out_to_be_one_that_the_dialect_lacks():
    model = parse("g (string[2] x) => (string[2] y) { u = acme.Same(x) y = Transpose(u) }")
    (y,) = run(runnable(api.to_proto(optimised_module(model, 3))), {"x": np.array(["a", "b"], object)})
    assert y.tolist() == ["a", "b"]


def test_each_call_of_a_function_has_its_own_types():
    model = parse(
        """g (float[2] x, int32[2] k) => (float[2] y, int32[2] z) { y = own.F(x) z = own.F(k) }
        <domain: "own", opset_import: ["": 17, "acme": 1]> F (a) => (b) { u = acme.Same(a) b = Neg(u) }""",
        imports=', "acme": 1, "own": 1',
    )
    assert [str(op.result.type) for op in carried(api.from_proto(model))] == [
        "tensor<*xf32>",
        "tensor<*xi32>",
    ]


def test_a_long_chain_of_unknown_ops_is_typed_throughout():
    layers = " ".join(f"u{i} = acme.Same(h{i}) h{i + 1} = Add(u{i}, h{i})" for i in range(40))
    module = api.from_proto(parse(f"g (float[2] h0) => (y) {{ {layers} y = Shape(h40) }}"))
    assert [str(op.result.type) for op in carried(module)] == ["tensor<*xf32>"] * 40


@pytest.mark.parametrize("opset", [None, 13, 21])
@pytest.mark.parametrize("dtype", ["float", "double", "int32"])
def test_ops_on_an_unknown_element_type_are_simplified_and_exported(dtype, opset):
    model = parse(
        f"""g ({dtype}[2,4] x) => (float[1,2] y) {{
            u = acme.Same(x)
            i = Identity(u)
            a = Transpose <perm = [1, 0]> (i)
            n = Neg(a)
            b = Transpose <perm = [1, 0]> (n)
            s = ReduceSum <axes = [1], keepdims = 0> (b)
            e = Unsqueeze <axes = [0]> (s)
            c = Cast <to = 1> (e)
            y = Relu(c) }}""",
        opset=11,
    )
    module = optimised_module(model, 3)
    assert len(carried(module)) == 1
    exported = api.to_proto(module, opset=opset)
    onnx.checker.check_model(exported, full_check=True)
    assert "Identity" not in op_types(exported)
    x = (4 * X).astype({"float": np.float32, "double": np.float64, "int32": np.int32}[dtype])
    assert_same_results(model, exported, {"x": x})


def test_two_unknown_types_are_not_taken_for_one():
    model = parse(
        """g (float[2,4] x, int32[1] k) => (float[2,4] y) {
            u = acme.Same(x) v = acme.Same(k) c = CastLike(u, v) y = Cast <to = 1> (c) }"""
    )
    assert_same_results(model, api.to_proto(optimised_module(model, 3)), {"x": X, "k": np.ones(1, np.int32)})


def test_an_old_node_that_needs_its_element_type_is_carried():
    model = parse(
        """g (float[2,4] x) => (float[2,4] y) {
            u = acme.Same(x) c = Clip <min = 0.0, max = 2.0> (u) y = Cast <to = 1> (c) }""",
        opset=10,
    )
    assert_same_results(model, api.to_proto(optimised_module(model, 3)), {"x": X})


def test_the_ops_after_an_unknown_one_go_to_fp16():
    model = parse(
        """g (float[n,4] x) => (float[n,2] y) <float[4,2] w = {1.5, 1, 0.75, -0.5, 0.25, 1, 0.75, -1}> {
            u = acme.Same(x) i = Identity(u) m = MatMul(i, w) y = Relu(m) }"""
    )
    exported = api.to_proto(optimised_module(model, 3, precision={"precision": "fp16"}))
    assert [tensor.data_type for tensor in exported.graph.initializer] == [onnx.TensorProto.FLOAT16]
    assert_same_results(model, exported, {"x": X}, 1e-2)


def test_a_cast_from_an_unknown_type_stays_wide():
    model = parse(
        """g (float[2,4] x) => (float[2,4] y) { u = acme.Same(x) c = Cast <to = 1> (u) y = Identity(c) }"""
    )
    exported = api.to_proto(optimised_module(model, 3, precision={"precision": "fp16"}))
    assert_same_results(model, exported, {"x": X * 1e6})


@pytest.mark.parametrize(
    ("imports", "node", "domain", "version"),
    [
        ('"": 17', "acme.Odd(x)", "acme", 1),
        ('"": 17', "com.microsoft.Gelu(x)", "com.microsoft", 1),
        ('"": 17', "ai.onnx.ml.Binarizer(x)", "ai.onnx.ml", 5),
        ('"com.microsoft": 1', "Softmax(x)", "", 27),
    ],
)
def test_a_domain_that_is_not_imported_is_taken_with_a_note(imports, node, domain, version, tmp_path):
    text = (
        f"<ir_version: 10, opset_import: [{imports}]> g (float[1,2,4] x) => (float[1,2,4] y) {{ y = {node} }}"
    )
    (tmp_path / "in.onnxtxt").write_text(text)
    outcome = npu_opt(tmp_path / "in.onnxtxt", "-O3", "-o", tmp_path / "out.onnx")
    outcome.succeeded()
    assert outcome.err.count("\n") == 1 and f"'{domain or 'ai.onnx'}' is used but not imported" in outcome.err
    assert npu_opt(tmp_path / "in.onnxtxt", "-O3").err == outcome.err
    exported = onnx.load(tmp_path / "out.onnx")
    onnx.checker.check_model(exported, full_check=True)
    assert {entry.domain: entry.version for entry in exported.opset_import}[domain] == version
    if domain != "acme":
        assert_same_results(onnx.parser.parse_model(text), exported, {"x": X[None]})


def test_a_branch_that_fixed_sizes_rule_out_is_hidden_from_the_runtime():
    model = parse(
        """g (float[n,4] x, bool yes) => (int64[?] y) <int64[1] axes = {0}> { u = acme.Same(x)
            y = If(yes) <then_branch = t () => (int64[?] a) { s = Squeeze(u, axes) a = Shape(s) },
                else_branch = e () => (int64[?] b) { b = Shape(x) }> }"""
    )
    exported = api.to_proto(optimised_module(model, 3, dims={"n": 2}))
    assert_same_results(model, exported, {"x": X, "yes": np.array(False)})


def test_so_is_a_branch_whose_condition_comes_from_an_unknown_op():
    model = parse(
        """g (float[n,4] x, bool yes) => (float[?,?] y) <int64[1] axes = {0}> { u = acme.Same(yes)
            y = If(u) <then_branch = t () => (float[?,?] a) { s = Squeeze(x, axes) a = Unsqueeze(s, axes) },
                else_branch = e () => (float[?,?] b) { b = Neg(x) }> }"""
    )
    exported = api.to_proto(optimised_module(model, 3, dims={"n": 2}))
    assert_same_results(model, exported, {"x": X, "yes": np.array(False)})


def test_one_of_onnxruntimes_ops_reveals_a_type_and_is_modelled():
    model = parse(
        """g (float[2,4] x) => (y) <float[4] b = {1, 2, 3, 4}> {
            u = acme.Same(x) v = com.microsoft.BiasGelu(u, b) y = Shape(v) }""",
        imports=', "acme": 1, "com.microsoft": 1',
    )
    assert [str(op.result.type) for op in carried(api.from_proto(model))] == ["tensor<*xf32>"]


def test_nothing_is_deduced_from_onnxruntimes_ops_that_its_schemas_leave_free():
    schemas = {(s.domain, s.name): s for s in get_all_operator_schema() if s.since_version == 1}
    for op_class in NPU_ORT.operations:
        pairs = list(zip(declared_signature(op_class).inputs, schemas[op_class.onnx_type].inputs))
        assert len({given.typeStr for ours, given in pairs if ours.element_group}) <= 1, op_class.name
        assert all(len(given.types) == 1 for ours, given in pairs if ours.element), op_class.name
