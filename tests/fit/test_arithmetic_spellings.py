"""Each spelling of an op's arithmetic or of its newer forms, against the op itself in onnxruntime."""

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator
from support.oracle import run
from support.spelling import assert_same

from xdsl_npu import api
from xdsl_npu.dialects.npu import Inference
from xdsl_npu.interop.onnx.trial import Trial
from xdsl_npu.passes.fit import spellings
from xdsl_npu.passes.fit.spelling import spell_refused

FAMILIES = ("activations", "arithmetic", "functions", "layers", "logic", "normalizations", "quantization")
FAMILIES += ("reductions", "tensors", "widening")
BY_NAME = {type(s).__name__: s for family in FAMILIES for s in getattr(spellings, family).SPELLINGS}
RANDOM = np.random.default_rng(0)


def both_signs(*sizes, dtype=np.float32):
    return np.array([*sizes, *(-size for size in sizes)], dtype)


def normal(*shape, scale=1, dtype=np.float32):
    return (RANDOM.standard_normal(shape) * scale).astype(dtype)


def ints(*elements, dtype=np.int64):
    return np.array(elements, dtype)


FINITE = both_signs(0, 1e-30, 1e-6, 0.01, 0.13, 0.49, 0.5, 0.51, 1, 1.5, 2.5, 3, 7, 20, 90, 800, 1e12, 3e38)
EDGES = np.append(FINITE, both_signs(np.inf, np.nan))
HALVES = both_signs(0, 1e-4, 0.3, 1, 2.5, 9, 12, 45, 300, 65504, dtype=np.float16)
SMALL = both_signs(0, 1e-30, 1e-9, 1e-5, 0.01, 0.3, 0.9)
WHOLE = ints(-(2**31), -7, -3, -1, 0, 1, 2, 6, 2**31 - 1, dtype=np.int32)
BYTES = ints(-128, -7, 0, 3, 100, 127, dtype=np.int8)
DIVISORS = ints(-3, -2, 2, 5, dtype=np.int32)
FLAGS = np.array([False, True])
CUBE, IMAGE, EMPTY = normal(2, 3, 4), normal(2, 4, 4, 6), normal(2, 0, 4)
# The squares and the sums of these overflow f16.
LOUD = (normal(2, 4, 64, scale=3000) + 5000).astype(np.float16)
SCORES = np.float32([[1e30, -1e30, 0], [-np.inf, 0, 1], [1000, 1001, 999], [-1000, -1001, -999]])
CODES = RANDOM.integers(-128, 128, (2, 4, 3)).astype(np.int8)
SCALES = np.float32([0.5, 0.1, 2, 0.03])


class Fixed:
    """Marks an operand as a constant."""

    def __init__(self, value, dtype=None):
        self.array = np.asarray(value, dtype)


def case(spelling, node, *operands, results=1, opset=21, floor=1e-6, oracle=run):
    """Each result is within a relative tolerance, or within `floor`, of what the `oracle` gives."""
    return pytest.param(spelling, node, operands, results, opset, floor, oracle, id=f"{spelling}-{node}")


def reference(model, feed):
    """For what onnxruntime has no kernel for."""
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, feed)


def exactly(function):
    """An oracle in f64, for where onnxruntime's own kernel has fewer digits than the spelling."""

    def oracle(model, feed):
        with np.errstate(all="ignore"):
            return [function(feed["x0"].astype(np.float64)).astype(feed["x0"].dtype)]

    return oracle


def pairs(array):
    return array[:, None], array


def each(spelling, nodes, *operands, **options):
    return [case(spelling, node, *operands, **options) for node in nodes]


def axes(*numbers):
    return Fixed(numbers, np.int64)


F32, F16 = np.float32, np.float16
CASES = [
    case("ReluAsMax", "Relu", EDGES),
    case("LeakyReluAsPRelu", "LeakyRelu <alpha = 0.3>", EDGES),
    case("PReluAsWhere", "PRelu", EDGES, F32([-1.5])),
    *(case("EluByExp", "Elu <alpha = 2.0>", x) for x in (EDGES, HALVES)),
    case("SeluAsElu", "Selu", EDGES),
    *each("GeluByItsCurve", ["Gelu", 'Gelu <approximate = "tanh">'], FINITE[abs(FINITE) < 1e30]),
    case("GeluByItsCurve", 'Gelu <approximate = "tanh">', HALVES),
    case("SigmoidByExp", "Sigmoid", EDGES, floor=1e-38, oracle=exactly(lambda x: 1 / (1 + np.exp(-x)))),
    *(case("SigmoidByTanh", "Sigmoid", x) for x in (EDGES, HALVES)),
    case("HardSigmoidAsClip", "HardSigmoid <alpha = 3.0, beta = 0.25>", EDGES),
    case("HardSwishAsProduct", "HardSwish", FINITE),
    *(case("SoftplusByExp", "Softplus", x) for x in (EDGES, HALVES)),
    case("SoftplusByExp", "Softplus", EDGES, floor=1e-38, oracle=exactly(lambda x: np.logaddexp(x, 0))),
    case("VariadicInPairs", "Max", *pairs(EDGES), F32(0.5)),
    case("VariadicInPairs", "Min", EDGES),
    *each("SumAsAdds", ["Sum", "Mean"], CUBE, normal(4), normal(3, 1)),
    case("SumAsAdds", "Mean", HALVES, HALVES, oracle=exactly(lambda x: x)),
    *(
        case(s, op, *pairs(x))
        for s in ("ExtremeAsWhere", "ExtremeByItsOpposite")
        for op in ("Max", "Min")
        for x in (EDGES, WHOLE)
    ),
    case("ClipAsExtremes", "Clip", EDGES, F32(2), F32(1)),
    *(case("ClipAsExtremes", "Clip", x, None, x.dtype.type(1)) for x in (EDGES, WHOLE)),
    *(case("SubAsAdd", "Sub", *pairs(x)) for x in (EDGES, WHOLE)),
    *(case(s, op, x) for s, op in (("NegAsMul", "Neg"), ("AbsAsMax", "Abs")) for x in (EDGES, WHOLE)),
    *(case("SignByComparing", "Sign", x) for x in (FINITE, BYTES)),
    case("ReciprocalAsDiv", "Reciprocal", EDGES),
    case("DivByConstant", "Div", EDGES, Fixed([[3], [-1e-20]], F32)),
    *(case("PowByMultiplying", "Pow", FINITE, Fixed(n, F32), floor=1e-37) for n in (1, 2, 3, -2, 7, 0.5)),
    case("PowByMultiplying", "Pow", abs(FINITE), Fixed([[-0.5]], F32)),
    case("PowByMultiplying", "Pow", DIVISORS, Fixed(5, np.int64)),
    case("PowInOneType", "Pow", DIVISORS, ints(0, 1, 3, 9)),
    case("PowInOneType", "Pow", CUBE, ints(0, 1, -3, 9)),
    *each("FloorByItsOpposite", ["Floor", "Ceil"], EDGES),
    case("RoundByFloor", "Round", np.append(EDGES, both_signs(0.49999997, 0.50000006, 8388607.5, 8388609))),
    case("ModBySignOfDividend", "Mod", WHOLE[:, None], DIVISORS),
    case("ModBySignOfDividend", "Mod", CUBE, F32([-0.3, 0.7, 2, -1]), opset=28, oracle=reference),
    case("ModByDividing", "Mod <fmod = 1>", WHOLE[:, None], DIVISORS),
    *(case("BitwiseNotAsSub", "BitwiseNot", x) for x in (WHOLE, BYTES.view(np.uint8))),
    *(case("Log1pByLog", "Log1p", x, opset=29, floor=0, oracle=exactly(np.log1p)) for x in (SMALL, EDGES)),
    *(case("Expm1ByTanh", "Expm1", x, opset=29, floor=0, oracle=exactly(np.expm1)) for x in (SMALL, EDGES)),
    *(case("TanhBySigmoid", "Tanh", x, floor=0) for x in (EDGES, HALVES, EDGES.astype(np.float64))),
    case("ErfByExp", "Erf", np.append(EDGES, np.linspace(-5, 5, 999, dtype=F32)), floor=0),
    case("TanAsRatio", "Tan", FINITE[abs(FINITE) < 100]),
    *(
        case("OrEqualByStrictOrder", op, *pairs(x))
        for op in ("GreaterOrEqual", "LessOrEqual")
        for x in (EDGES, WHOLE)
    ),
    *each("SwapComparison", ["Less", "Greater"], *pairs(EDGES)),
    *(case("EqualByOrder", "Equal", *pairs(x)) for x in (EDGES, WHOLE, FLAGS)),
    case("IsNaNAsUnequal", "IsNaN", EDGES),
    *(
        case("IsInfAsEqual", f"IsInf <detect_negative = {n}, detect_positive = {p}>", EDGES)
        for n in (0, 1)
        for p in (0, 1)
    ),
    *(case(s, op, *pairs(FLAGS)) for s in ("DeMorgan", "LogicByCounting") for op in ("And", "Or")),
    case("LogicByCounting", "Not", FLAGS),
    case("XorByAndOr", "Xor", *pairs(FLAGS)),
    case("WhereByArithmetic", "Where", FLAGS[:, None, None], *pairs(WHOLE)),
    case("WhereByArithmetic", "Where", FLAGS[:, None, None], *pairs(FLAGS), oracle=reference),
    case("PlainAxes", "ReduceMax <noop_with_empty_axes = 1>", CUBE, axes()),
    case("PlainAxes", "ReduceMax <keepdims = 0>", CUBE, axes()),
    case("PlainAxes", "ReduceSum <noop_with_empty_axes = 1>", CUBE, axes(1)),
    *(
        case(spelling, f"{op} <keepdims = {keeps}>", x, along)
        for spelling, op in {
            "ReduceSumSquareAsSum": "ReduceSumSquare",
            "ReduceL1AsSum": "ReduceL1",
            "ReduceL2ByPeak": "ReduceL2",
            "ReduceLogSumAsSum": "ReduceLogSum",
            "ReduceLogSumExpByPeak": "ReduceLogSumExp",
            "ReduceMeanAsSum": "ReduceMean",
            "ReduceSumAsMatMul": "ReduceSum",
            "OppositeExtreme": "ReduceMin",
        }.items()
        for x, along, keeps in ((abs(CUBE), axes(0, -1), 0), (abs(CUBE), None, 1), (EMPTY, axes(1), 1))
    ),
    case(
        "ReduceL2ByPeak",
        "ReduceL2",
        F32([[0, 0], [3e30, -4e30], [np.inf, 1]]),
        axes(1),
        oracle=exactly(lambda x: np.hypot(x[:, :1], x[:, 1:])),
    ),
    *(
        case(s, op, LOUD, axes(2))
        for s, op in (("ReduceL2ByPeak", "ReduceL2"), ("ReduceMeanAsSum", "ReduceMean"))
    ),
    case("ReduceL2OfIntegers", "ReduceL2", ints(30000, -40000, 90000, dtype=np.int32)),
    case(
        "ReduceLogSumExpByPeak",
        "ReduceLogSumExp",
        np.vstack([SCORES, F32([[-np.inf] * 3, [np.inf, 0, 1]])]),
        axes(1),
        oracle=exactly(lambda x: np.logaddexp.reduce(x, 1, keepdims=True)),
    ),
    case(
        "ReduceMeanAsSum", "ReduceMean <keepdims = 0>", ints([7, -2, 0], [-7, -1, 0], dtype=np.int32), axes(1)
    ),
    *each("ReduceBooleans", ["ReduceMax", "ReduceMin"], np.array([[1, 1], [0, 1], [0, 0]], bool), axes(1)),
    *each("OppositeExtreme", ["ReduceMax", "ArgMax", "ArgMin <select_last_index = 1>"], np.tile(WHOLE, 2)),
    *each(
        "LastExtremeByReversing",
        [f"{op} <axis = -1, select_last_index = 1>" for op in ("ArgMax", "ArgMin")],
        np.tile(CUBE, 2),
    ),
    *each(
        "GlobalPoolAsReduction",
        ["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool", "GlobalLpPool <p = 1>"],
        IMAGE,
    ),
    *each("SoftmaxByExp", ["Softmax", "LogSoftmax"], SCORES),
    case("SoftmaxByExp", "Softmax <axis = 1>", CUBE, opset=11),
    case("SoftmaxByExp", "Softmax <axis = 1>", LOUD),
    case(
        "LayerNormalizationByMeans",
        "LayerNormalization <axis = 1>",
        CUBE + 10,
        normal(3, 4),
        normal(3, 4),
        results=3,
        floor=1e-5,
    ),
    case("LayerNormalizationByMeans", "LayerNormalization", LOUD, normal(64, dtype=F16)),
    *(case("RMSNormalizationByMean", "RMSNormalization", x, x[0, 0] / 8, opset=23) for x in (CUBE, LOUD)),
    *(
        case("InstanceNormalizationByMeans", "InstanceNormalization", x, *normal(2, 4, dtype=x.dtype))
        for x in (IMAGE, LOUD)
    ),
    *(
        case(
            "GroupNormalizationAsInstances",
            "GroupNormalization <num_groups = 2>",
            x,
            *normal(2, 4, dtype=x.dtype),
        )
        for x in (IMAGE, IMAGE.astype(np.float64))
    ),
    case("BatchNormalizationAsScaling", "BatchNormalization", IMAGE, *abs(normal(4, 4))),
    case(
        "BatchNormalizationAsScaling",
        "BatchNormalization <training_mode = 1>",
        IMAGE,
        *abs(normal(4, 4)),
        results=3,
    ),
    *each(
        "LpNormalizationByPeak",
        ["LpNormalization", "LpNormalization <p = 1>"],
        F32([[0, 0], [3e9, -4e9], [1e-9, 2e-9]]),
    ),
    case("LRNByShifting", "LRN <size = 3, alpha = 0.5>", IMAGE),
    case(
        "GemmAsMatMul",
        "Gemm <transA = 1, transB = 1, alpha = 0.5, beta = 2.0>",
        normal(3, 2),
        normal(4, 3),
        normal(4),
    ),
    case("GemmAsMatMul", "Gemm <beta = 0.0>", normal(2, 3), normal(3, 4), F32([np.nan])),
    *(case("MatMulAsGemm", "MatMul", x, normal(4, 5)) for x in (CUBE, CUBE[0], CUBE[0, 0], EMPTY)),
    case(
        "RecurrentTimeFirst",
        "LSTM <layout = 1, hidden_size = 2>",
        CUBE,
        normal(1, 8, 4),
        normal(1, 8, 2),
        results=2,
        oracle=reference,
    ),
    case("UndilatedPool", "AveragePool <kernel_shape = [2, 2], dilations = [1, 1]>", IMAGE),
    case("DropoutAtInference", "Dropout", CUBE, F32(0.3), Fixed(False), results=2),
    *each("ShapeBySlicing", ["Shape <start = -2>", "Shape <start = 1, end = -1>", "Shape <end = 9>"], CUBE),
    case("SizeAsProduct", "Size", CUBE),
    case("ConstantOfShapeAsExpand", "ConstantOfShape <value = int32[1] {7}>", ints(2, 0, 3)),
    *(
        case("ReshapeWithoutZeros", "Reshape <allowzero = 1>", EMPTY, axes(*target))
        for target in ((4, 0, 2), (0, 8), (-1, 4))
    ),
    *(
        case("ReshapeThroughExpand", "Reshape <allowzero = 1>", EMPTY, ints(*target))
        for target in ((0, 3, 0, 5), (-1, 4))
    ),
    *(
        case("ReshapeThroughExpand", "Reshape <allowzero = 1>", CUBE, ints(*target))
        for target in ((6, 4), (2, -1))
    ),
    case("SplitBySizes", "Split <axis = -1, num_outputs = 3>", normal(2, 7), results=3),
    case("PadAllAxes", "Pad", CUBE, ints(1, 0, -1, 2), F32(5), axes(-1, 0)),
    *each(
        "PadByGathering",
        [f'Pad <mode = "{mode}">' for mode in ("wrap", "edge", "reflect")],
        CUBE,
        axes(0, 2, 1, 1, 0, 3),
    ),
    case("ResizeAllAxes", 'Resize <axes = [3, 2], mode = "linear">', IMAGE, None, F32([0.5, 2])),
    case("ResizeAllAxes", "Resize <axes = [3, 2]>", IMAGE, None, None, ints(5, 7)),
    case(
        "ResizeAllAxes",
        'Resize <axes = [3, 2], mode = "linear", coordinate_transformation_mode = "tf_crop_and_resize">',
        IMAGE,
        F32([0.1, 0.3, 0.9, 0.6]),
        None,
        ints(5, 7),
    ),
    *(
        case("TriluByPositions", f"Trilu <upper = {upper}>", x, *k)
        for upper in (0, 1)
        for x, *k in ([SCORES], [CUBE > 0, np.int64(-1)])
    ),
    case("PlainQuantize", "QuantizeLinear <output_dtype = 3, axis = -1, saturate = 0>", CUBE * 99, SCALES),
    case("PlainDequantize", "DequantizeLinear <axis = 0>", CODES, F16(0.3), np.int8(3)),
    case("DequantizeByArithmetic", "DequantizeLinear", CODES, SCALES, BYTES[:4]),
    case("DequantizeByArithmetic", "DequantizeLinear <block_size = 3>", CODES, normal(2, 2, 3)),
    case("QuantizeByArithmetic", "QuantizeLinear <axis = 0>", np.tile(EDGES, (4, 1)), SCALES, BYTES[:4]),
    case("InWiderType", "Mul", *pairs(BYTES)),
    case("InWiderType", "Relu", BYTES),
    case("InWiderType", "ReduceMax", BYTES.reshape(2, 3), axes(1)),
    case("InWiderType", "MaxPool <kernel_shape = [2]>", CODES),
    case("InWiderType", "Pad", CUBE > 0, axes(0, 1, 0, 1, 0, 2)),
    case("InWiderType", "IsInf", np.append(HALVES, F16(np.inf))),
]


def one_node(node, operands, results, opset, has_names):
    """The model and its feed. With `has_names` each float or boolean operand's sizes are names."""
    names = ["" if operand is None else f"x{index}" for index, operand in enumerate(operands)]
    outputs = [f"y{index}" for index in range(results)]
    parsed = onnx.parser.parse_node(f"y = {node} (x)")
    parsed.input[:], parsed.output[:] = names, outputs
    graph = helper.make_graph([parsed], "g", [], map(helper.make_empty_tensor_value_info, outputs))
    feed = {}
    for name, operand in zip(names, operands):
        if isinstance(operand, Fixed):
            graph.initializer.append(onnx.numpy_helper.from_array(operand.array, name))
        elif operand is not None:
            array = feed[name] = np.asarray(operand)
            is_named = has_names and name == "x0" and array.dtype != np.int64
            shape = [f"n{axis}" if is_named and size != 1 else size for axis, size in enumerate(array.shape)]
            graph.input.append(
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)
            )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10), feed


class Watched:
    """A spelling that notes whether it was for the op."""

    def __init__(self, spelling):
        self.roots, self.is_exact, self._spelling, self.was_used = (
            spelling.roots,
            spelling.is_exact,
            spelling,
            False,
        )

    def spell(self, op, edit):
        spelled = self._spelling.spell(op, edit)
        self.was_used |= spelled is not None
        return spelled


@pytest.mark.parametrize("spelling, node, operands, results, opset, floor, oracle", CASES)
def test_a_spelling_gives_what_its_op_does(spelling, node, operands, results, opset, floor, oracle):
    for has_names in (True, False):
        model, feed = one_node(node, operands, results, opset, has_names)
        module = api.from_proto(model)
        function, watched = api.entry_function(module), Watched(BY_NAME[spelling])
        target, trial = function.body.block.last_op.prev_op, Trial.of(module)

        def refusal(op, target=target, trial=trial):
            return "it is under test" if op is target else trial.lack(op)

        assert spell_refused(function, Inference.of(function), refusal, [watched]).refused == []
        # With numbers for sizes, an op that reads only sizes is folded instead.
        assert watched.was_used or not has_names
        api.verify(module)
        result = api.to_proto(module, opset=min(opset, 24))
        onnx.checker.check_model(result, full_check=True)
        got, wanted = run(result, feed), oracle(model, feed)
        assert_same(got, wanted, floor)
        if watched.is_exact and oracle is run:
            np.testing.assert_equal([array + 0 for array in got], [array + 0 for array in wanted])


def test_every_spelling_of_these_families_has_a_case():
    assert {param.values[0] for param in CASES} == BY_NAME.keys()
