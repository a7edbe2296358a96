"""An import error names the innermost node at fault, once, and carries that node as data."""

import pytest
from onnx import parser

from xdsl_npu.dialects.npu.support.errors import NpuError, OpError
from xdsl_npu.interop.onnx.importer import from_proto


def error_of(model):
    with pytest.raises(NpuError) as raised:
        from_proto(model)
    return raised.value


def model_of(nodes):
    header = '<ir_version: 8, opset_import: ["": 18]> g (float[2] x, bool c) => (float[2] y)'
    return parser.parse_model(f"{header} {{ {nodes} }}")


def test_the_error_keeps_its_class():
    error = error_of(model_of("[first] y = Relu <size = 1> (x)"))
    assert type(error) is OpError
    assert error.node == ("Relu", "first", "y")
    assert str(error) == "Relu (node 'first'): opset 18 gives it no attribute 'size'"


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("z = Neg(absent)", "'absent' is read, but no input, initializer or node gives it"),
        ("z = Neg(z)", "the graph has a cycle, so this node needs its own output"),
        ("z = Abs(x) z = Neg(x)", "'z' is already given by Abs (the node that gives 'z')"),
    ],
)
def test_a_node_in_a_branch_is_blamed_rather_than_the_if(body, problem):
    branch = f"b () => (float[2] z) {{ {body} }}"
    error = error_of(model_of(f"y = If <then_branch = {branch}, else_branch = {branch}> (c)"))
    assert error.node == ("Neg", "", "z")
    assert str(error) == f"Neg (the node that gives 'z'): {problem}"


def test_a_name_that_looks_like_a_blame_does_not_hide_the_node():
    model = model_of("[first] y = Relu(x)")
    model.graph.node[0].input[0] = "(node 'x')"
    assert str(error_of(model)).startswith("Relu (node 'first'): ")
