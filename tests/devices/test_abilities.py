"""The table `runs` of a device file: what it refuses, and what contradicts itself."""

from pathlib import Path

import pytest

from xdsl_npu import api
from xdsl_npu.dialects.npu.support.errors import FileError
from xdsl_npu.passes.fit.placement import refusal

FORMATS = Path(__file__).parents[1] / "formats"
FROZEN = FORMATS / "v2" / "device.toml"
ARGUMENTS = {
    "x": "2x3xf32",
    "image": "1x1x4x4xf32",
    "deep": "1x1x1x1x1xf32",
    "one": "f32",
    "rows": "?x3xf32",
    "none": "0xf32",
    "double": "2xf64",
    "half": "2xf16",
    "ints": "2xi32",
    "cube": "2x2x2xi32",
    "bytes": "2x3xui8",
    "three": "3xf32",
}
CONSTANTS = """
  %c = npu.constant dense<1.0> : tensor<f32>
  %scales = npu.constant dense<1.0> : tensor<3xf32>
  %grow = npu.constant dense<1> : tensor<2xi64>
  %crop = npu.constant dense<-1> : tensor<2xi64>
  %gate = npu.hard_sigmoid %x {alpha = 0.16666667} : tensor<2x3xf32>
  %other = npu.hard_sigmoid %x : tensor<2x3xf32>
"""


def reason(line, device):
    arguments = ", ".join(f"%{name}: tensor<{kind}>" for name, kind in ARGUMENTS.items())
    module = api.parse(f"func.func @main({arguments}) {{ {CONSTANTS} %y = npu.{line}\n func.return }}")
    found = refusal(api.entry_function(module).body.block.last_op.prev_op, api.load_device(device))
    return found and found.text


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("add %x, %x : tensor<2x3xf32>", None),
        ("add %ints, %ints : tensor<2xi32>", None),
        ("add %one, %one : tensor<f32>", "runs it at rank 1 to 4, not 0"),
        ("add %half, %half : tensor<2xf16>", "doesn't run it on f16"),
        ("add %cube, %cube : tensor<2x2x2xi32>", "runs it at rank 0 to 2, not 3"),
        ("sub %x, %x : tensor<2x3xf32>", "has no such op"),
        ("mul %double, %double : tensor<2xf64>", "has no f64"),
        ("mul %deep, %deep : tensor<1x1x1x1x1xf32>", "has ranks up to 4, not 5"),
        ("mul %rows, %rows : tensor<?x3xf32>", "needs static shapes, not [?, 3]"),
        ("mul %none, %none : tensor<0xf32>", "has no empty tensors"),
        ("mul %c, %c : tensor<f32>", "runs no op that reads only constants"),
        ("mul %x, %gate : tensor<2x3xf32>", "computes mul(x, hard_sigmoid(x, alpha=1 / 6)) wrongly"),
        ("mul %gate, %x : tensor<2x3xf32>", None),
        ("mul %x, %other : tensor<2x3xf32>", None),
        ("mul %other, %gate : tensor<2x3xf32>", None),
        ("softmax %x : tensor<2x3xf32>", None),
        ("softmax %x {axis = 1} : tensor<2x3xf32>", None),
        ("softmax %x {axis = 0} : tensor<2x3xf32>", "with axis = 0"),
        ("max_pool %image {kernel_shape = [2, 2]} : tensor<1x1x3x3xf32>", None),
        ("max_pool %image {kernel_shape = [2, 2], dilations = [1, 2]} : tensor<1x1x3x2xf32>", "dilations"),
        ("pad %three, %grow : tensor<5xf32>", None),
        ("pad %three, %crop : tensor<1xf32>", "takes nothing below 0 in its operand 'pads'"),
        ("pad %three, %ints : tensor<5xf32>", "needs its operand 'pads' to be a constant"),
        ("gather %three, %ints : tensor<2xf32>", None),
        ("gather %three, %grow : tensor<2xf32>", "doesn't take i64 as its operand 'indices'"),
        ("dequantize_linear %bytes, %c : tensor<2x3xf32>", None),
        ("dequantize_linear %bytes, %scales : tensor<2x3xf32>", "'x_scale' to have just one element"),
        ("cast %x : tensor<2x3xi32>", None),
        ("cast %ints : tensor<2xf32>", "has no cast from i32 to f32"),
        ('opaque %x, %c {op_type = "Blur", domain = "acme"} : tensor<2xf32>', None),
        ('opaque %x, %x {op_type = "Blur", domain = "acme"} : tensor<2xf32>', "operand '1' to be a constant"),
        ('opaque %x {op_type = "Blur"} : tensor<2xf32>', "has no such op"),
    ],
)
def test_each_condition_of_the_frozen_file(line, expected):
    found = reason(line, FROZEN)
    assert found is None if expected is None else expected in found


def test_a_file_of_the_first_format_runs_all_but_carried_ops():
    released = FORMATS / "v1" / "device.toml"
    assert reason("non_zero %double : tensor<1x?xi64>", released) is None
    assert reason("mul %c, %c : tensor<f32>", released) is None
    assert "no such op" in reason('opaque %x {op_type = "Blur"} : tensor<2xf32>', released)


@pytest.mark.parametrize("device", ["ascend910b", "ascend950", "kirin9030", "hexagon-v75"])
def test_no_built_in_device_has_non_zero_or_f64(device):
    assert "no such op" in reason("non_zero %x : tensor<2x?xi64>", device)
    assert "no f64" in reason("mul %double, %double : tensor<2xf64>", device)
    assert reason("add %x, %x : tensor<2x3xf32>", device) is None


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format_version = 2", "format_version = 1", "runs: needs format_version = 2"),
        ("static_shapes", "static_shape", "did you mean 'static_shapes'"),
        ("opset = 17", "opset = 3", "runs.opset: must be at least 11, not 3"),
        ("mul = {}", "mull = {}", "runs.ops.mull: there is no op 'npu.mull'; did you mean 'mul'"),
        ("mul = {}", "Mul = {}", "runs.ops.Mul: the dialect defines this op; list it as 'mul'"),
        ("mul = {}", 'mul = {}\n"npu.mul" = {}', "listed twice"),
        ("mul = {}", "mul = []", "runs.ops.mul: is empty"),
        ("mul = {}", "mul = true", "runs.ops.mul: must be a table"),
        ("mul = {}", "mul = { types = [] }", "runs.ops.mul.types: must name a type"),
        ("mul = {}", 'mul = { types = ["f64"] }', "runs.ops.mul.types[0]: f64 is not in runs.types"),
        ("mul = {}", 'mul = { types = ["float"] }', "'float' is none of"),
        ("[1, 4]", "[1, 5]", "runs.ops.add[0].ranks[1]: must be at most 4, not 5"),
        ("[1, 4]", "[3, 2]", "must be at least 3, not 2"),
        ("[1, 4]", "[1]", "must be the least and the highest rank"),
        ("axis = [-1, 3]", "axes = 1", "unknown key 'axes'"),
        ("axis = [-1, 3]", 'axis = "last"', "the property 'axis' is never 'last'"),
        ("operands.pads", "operands.padding", "unknown key 'padding'"),
        ('{ f32 = "f16" }', '{ f16 = "f32" }', "runs.arithmetic.f16: must be a narrower type"),
        ('{ f32 = "f16" }', '{ f32 = "i32" }', "of the same kind"),
        ('f32 = ["i32"]', 'f32 = ["i64"]', "casts.native: i64 is not in runs.types"),
        ('"hard_swish(x)"', '"hard_swish(y)"', "runs.miscomputes[0].use: 'y' doesn't occur in the pattern"),
        ('"hard_swish(x)"', '"hardswish(x)"', "there is no op 'hardswish'"),
        ('"hard_swish(x)"', '"hard_swish(x"', "is no pattern"),
        ('"hard_swish(x)"', '"x"', "is no pattern"),
        ('"hard_swish(x)"', '"mul(x, hard_sigmoid(x, alpha=1/6))"', "is the very pattern"),
        ("alpha=1/6", "slope=1/6", "has no property 'slope'"),
        ("alpha=1/6", "alpha=1/0", "is no pattern"),
    ],
)
def test_a_contradiction_is_named_by_its_key(tmp_path, old, new, message):
    (path := tmp_path / "chip.toml").write_text(FROZEN.read_text().replace(old, new, 1))
    with pytest.raises(FileError) as error:
        api.load_device(path)
    assert message in error.value.message
