"""Ops are IRDL operations with true definitions, and behave as Python objects should."""

from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from xdsl.builder import ImplicitBuilder
from xdsl.dialects import builtin
from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, StringAttr, TensorType, f16, f32, i64
from xdsl.ir import Block, Region
from xdsl.irdl import IRDLOperation, OptPropertyDef, irdl_op_definition, operand_def, result_def
from xdsl.passes import PassPipeline
from xdsl.traits import Commutative
from xdsl.transforms import get_all_passes
from xdsl.utils.exceptions import VerifyException

from xdsl_npu import api
from xdsl_npu.dialects import npu

MATRIX = TensorType(f32, [2, 3])
FROZEN = Path(__file__).parents[1] / "formats" / "v1"


def arguments(*types):
    return Block(arg_types=types or [MATRIX, MATRIX]).args


def test_the_definitions_hold_for_an_example_of_every_op():
    seen = set()
    for path in sorted(FROZEN.glob("*.mlir")):
        for op in api.load(path).walk():
            if isinstance(op, npu.NpuOp):
                op.get_irdl_definition().verify(op)
                seen.add(type(op))
    assert len(seen) > 150
    assert all(issubclass(op_class, IRDLOperation) for op_class in npu.NPU.operations)


def test_a_plugins_op_has_a_definition_of_its_own():
    class ScaleOp(npu.ElementwiseOp):
        name = "mine.scale"
        x = npu.Input()
        factor = npu.IntProperty(2)

    definition = ScaleOp.get_irdl_definition()
    assert definition.name == "mine.scale"
    assert [name for name, _ in definition.operands] == ["x", "trailing_operands"]
    assert isinstance(factor := definition.properties["factor"], OptPropertyDef)
    assert factor.default_value == IntegerAttr(2, i64)


@pytest.mark.parametrize(
    ("op_class", "operands", "properties", "results", "message"),
    [
        (npu.AddOp, [MATRIX], {}, 1, "at least 2 operands"),
        (npu.ExpOp, [TensorType(i64, [2])], {}, 1, "a tensor of floats"),
        (npu.ExpOp, [MATRIX, MATRIX], {}, 1, "a token"),
        (npu.ExpOp, [MATRIX], {}, 2, "1 result"),
        (npu.ConcatOp, [MATRIX], {}, 1, "'axis' expected"),
        (npu.PackOp, [MATRIX], {"axis": StringAttr("last")}, 1, "64-bit integer"),
    ],
)
def test_the_definition_refuses_what_the_op_does_not_admit(op_class, operands, properties, results, message):
    op = op_class.create(
        operands=arguments(*operands), properties=properties, result_types=[MATRIX] * results
    )
    with pytest.raises(VerifyException, match=message):
        op_class.get_irdl_definition().verify(op)


def test_build_takes_irdl_groups_and_skipped_operands():
    x, high, token = arguments(MATRIX, TensorType(f32, []), npu.TokenType())
    clip = npu.ClipOp.build(operands=[x, None, high, [token]], result_types=[MATRIX])
    assert (clip.inputs, clip.tokens) == ((x, None, high), (token,))
    pack = npu.PackOp.build(operands=[[x, x]], result_types=[TensorType(f32, [2, 2, 3])])
    assert pack.inputs == (x, x)
    clip.verify()
    pack.verify()


@pytest.mark.parametrize("op_class", [op for op in npu.NPU.operations if op.has_trait(Commutative)])
def test_an_op_that_says_it_commutes_does(op_class):
    field = op_class.input_fields[0]
    dtype = next(d for d in (npu.dtypes.F32, npu.dtypes.I32, npu.dtypes.BOOL) if d in field.dtypes)
    count = 3 if isinstance(field, npu.VariadicInput) else 2
    drawn = np.random.default_rng(0).integers(-2, 3, (count, 64)) * 1.1
    arrays = list(drawn.astype(dtype.numpy))
    op = op_class(arguments(*[npu.tensor_type(dtype, [64])] * count))
    for order in permutations(arrays):
        np.testing.assert_array_equal(op.evaluate(order), op.evaluate(arrays))


def test_assigning_a_property_changes_what_runs_and_what_is_saved():
    op = npu.SoftmaxOp(arguments()[0], axis=1)
    op.axis = 0
    assert op.properties["axis"] == IntegerAttr(0, i64)
    np.testing.assert_allclose(op.evaluate([np.zeros((2, 3), np.float32)])[0], 0.5)
    op.axis = None
    assert "axis" not in op.properties
    assert op.axis == -1


@pytest.mark.parametrize("wrong", ["last", 1.5, [1], StringAttr("last"), 2**70])
def test_a_wrong_value_for_a_property_is_refused(wrong):
    op = npu.ConcatOp(arguments(), axis=1)
    with pytest.raises(npu.OpError, match="'axis' must be a 64-bit integer"):
        op.axis = wrong
    with pytest.raises(npu.OpError, match="'axis' must be a 64-bit integer"):
        npu.ConcatOp(arguments(), axis=wrong)
    assert op.axis == 1


def test_an_operand_or_a_required_property_is_not_shadowed():
    x, y = arguments()
    with pytest.raises(AttributeError, match="set_operands"):
        npu.NegOp(x).x = y
    with pytest.raises(npu.OpError, match="required"):
        npu.ConcatOp(x, y, axis=0).axis = None


def test_a_refused_constructor_lets_go_of_operands_tokens_and_regions():
    x, token = arguments(MATRIX, npu.TokenType())
    region = Region(Block([npu.YieldOp()]))
    with pytest.raises(npu.OpError, match=r"npu\.pack.*axis"):
        npu.PackOp(x, x, axis=9, after=[token])
    with pytest.raises(npu.OpError, match="2 regions"):
        npu.IfOp(x, regions=[region])
    assert (x.first_use, token.first_use, region.parent) == (None, None, None)


def test_an_implicit_builder_gets_the_ops_that_are_accepted():
    block = Block(arg_types=[MATRIX])
    with ImplicitBuilder(block) as (x,):
        start = npu.StartOfSequenceOp()
        with pytest.raises(npu.OpError):
            npu.PackOp(x, axis=9)
        npu.NegOp(x, after=start)
    assert [op.name for op in block.ops] == ["npu.start_of_sequence", "npu.neg"]
    assert block.last_op.tokens == (start.result,)


@pytest.mark.parametrize(("wrong", "message"), [(3, "a string"), ("nearest", "one of")])
def test_a_string_property_takes_only_its_choices(wrong, message):
    with pytest.raises(npu.OpError, match=message):
        npu.CastOp(arguments()[0], f16).mode = wrong


def test_constructors_take_xdsl_types_attributes_and_lists():
    x, y = arguments()
    order = ArrayAttr([IntegerAttr(axis, builtin.i32) for axis in (2, 0, 1)])
    turned = npu.TransposeOp(npu.PackOp([x, y], axis=IntegerAttr(1, i64)), perm=order)
    assert npu.CastOp(turned, f16).result.type == TensorType(f16, [3, 2, 2])
    assert npu.CastOp(x, TensorType(f16, [2, 3])).result.type == TensorType(f16, [2, 3])
    assert npu.NegOp(x, results=MATRIX).result.type == MATRIX
    dense = builtin.DenseIntOrFPElementsAttr.from_list(TensorType(f32, [2]), [1.5, -2.0])
    assert npu.ConstantOp(dense).data.array().tolist() == [1.5, -2.0]
    with pytest.raises(npu.OpError, match="cast"):
        npu.CastOp(x, builtin.IndexType())


@irdl_op_definition
class TwiceOp(IRDLOperation, npu.ShapeInferenceInterface):
    name = "mine.twice"
    x = operand_def()
    result = result_def()

    def apply_rule(self, facts, operands):
        (x,) = operands
        x.require_rank("x", 1)
        return [x.reshaped(x.shape and [2 * x.shape[0]])]


def with_twice(argument):
    context = api.create_context()
    context.load_op(TwiceOp)
    text = f"""func.func @main(%x: {argument}) -> tensor<*xf32> {{
      %a = npu.neg %x : tensor<*xf32>
      %b = "mine.twice"(%a) : (tensor<*xf32>) -> tensor<*xf32>
      %c = npu.exp %b : tensor<*xf32>
      func.return %c : tensor<*xf32>
    }}"""
    return context, api.parse(text, context=context)


@pytest.mark.parametrize("pass_name", ["npu-infer-shapes", "shape-inference"])
def test_inference_flows_through_another_dialects_op(pass_name):
    context, module = with_twice("tensor<?xf32, #npu.dims<n>>")
    PassPipeline.parse_spec(get_all_passes() | api.register(context), pass_name).apply(context, module)
    api.verify(module)
    *ops, _ = api.entry_function(module).body.block.ops
    assert [op.name for op in ops] == ["npu.neg", "mine.twice", "npu.exp"]
    assert {str(op.results[0].type) for op in ops[1:]} == {"tensor<?xf32, #npu.dims<2 * n>>"}


def test_the_rule_of_another_dialects_op_is_checked():
    _, module = with_twice("tensor<2x2xf32>")
    with pytest.raises(npu.OpError, match=r"mine\.twice.*rank"):
        api.optimize(module, 1)
