"""The interpreter runs arith, math and tensor. The oracles are Python's own numbers and NumPy's indexing."""

import itertools
import math
import operator
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from support.commands import npu_opt
from xdsl.dialects import arith, tensor
from xdsl.dialects import math as math_dialect

from xdsl_npu import api
from xdsl_npu.dialects.npu.support.errors import RunError
from xdsl_npu.interpreter.foreign import arith_ops, math_ops, tensor_ops


def module_text(body, arguments, results):
    listed = ", ".join(f"%{name}: {declared}" for name, declared in zip("abcd", arguments))
    names, types = ", ".join(("%r", "%s")[: len(results)]), ", ".join(results)
    return f"func.func @main({listed}) -> ({types}) {{\n{body}\nfunc.return {names} : {types}\n}}"


def run(body, arguments, results, *arrays):
    inputs = {f"arg{index}": array for index, array in enumerate(arrays)}
    return list(api.run(api.parse(module_text(body, arguments, results)), inputs).values())


def apply(name, elements, results, *arrays, properties="", scalars=False):
    """The results of one op in its generic form, on vectors or else on each of their elements in turn."""
    arguments, results = ([t if scalars else f"tensor<?x{t}>" for t in ts] for ts in (elements, results))
    names, operands = (
        ", ".join(("%r", "%s")[: len(results)]),
        ", ".join(f"%{n}" for n in "abc"[: len(arrays)]),
    )
    body = f'{names} = "{name}"({operands}) {properties} : ({", ".join(arguments)}) -> ({", ".join(results)})'
    module = api.parse(module_text(body, arguments, results))
    rows = zip(*arrays) if scalars else [arrays]
    outputs = [api.run(module, {f"arg{i}": x for i, x in enumerate(row)}).values() for row in rows]
    return [np.hstack(parts) for parts in zip(*outputs)]


def test_every_op_has_a_kernel():
    ops = {*arith.Arith.operations, *math_dialect.Math.operations, *tensor.Tensor.operations}
    assert ops - {*arith_ops.KERNELS, *math_ops.KERNELS, *tensor_ops.KERNELS} == {
        arith.ConstantOp,
        tensor.YieldOp,
    }


def integers(numbers, bits):
    patterns = np.array([number % 2**bits for number in numbers], f"u{max(bits // 8, 1)}")
    return patterns.view(bool if bits == 1 else f"i{bits // 8}")


def edges(bits, is_signed):
    least = -(2 ** (bits - 1)) if is_signed else 0
    return sorted(
        {(n - least) % 2**bits + least for n in (0, 1, 2, 7, -1, -3, 2 ** (bits - 1), 2 ** (bits - 1) - 1)}
    )


def quotient(rounding):
    return lambda a, b, bits: rounding(Fraction(a, b)) if b and (a, b) != (-(2 ** (bits - 1)), -1) else None


def plain(function):
    return lambda a, b, bits: function(a, b)


# None stands for operands on which the op is undefined.
SIGNED = {
    "arith.addi": plain(operator.add),
    "arith.subi": plain(operator.sub),
    "arith.muli": plain(operator.mul),
    "arith.andi": plain(operator.and_),
    "arith.ori": plain(operator.or_),
    "arith.xori": plain(operator.xor),
    "arith.minsi": plain(min),
    "arith.maxsi": plain(max),
    "arith.divsi": quotient(math.trunc),
    "arith.floordivsi": quotient(math.floor),
    "arith.ceildivsi": quotient(math.ceil),
    "arith.remsi": lambda a, b, bits: a - b * math.trunc(Fraction(a, b)) if b else None,
    "arith.shrsi": lambda a, b, bits: a >> min(b % 2**bits, bits),
    "arith.mulsi_extended": lambda a, b, bits: (a * b, a * b >> bits),
    "math.ipowi": lambda a, b, bits: math.trunc(Fraction(a) ** b) if abs(b) < 9 and (a or b >= 0) else None,
}
UNSIGNED = {
    "arith.minui": plain(min),
    "arith.maxui": plain(max),
    "arith.divui": quotient(math.floor),
    "arith.ceildivui": quotient(math.ceil),
    "arith.remui": lambda a, b, bits: a % b if b else None,
    "arith.shli": lambda a, b, bits: a << min(b, bits),
    "arith.shrui": lambda a, b, bits: a >> min(b, bits),
    "arith.mului_extended": lambda a, b, bits: (a * b, a * b >> bits),
    "arith.addui_extended": lambda a, b, bits: (a + b, a + b >> bits),
}
WIDTHS = [(1, False), (8, False), (64, False), (1, True), (32, True)]


@pytest.mark.parametrize("name", SIGNED | UNSIGNED)
def test_binary_integer_ops(name):
    oracle = (SIGNED | UNSIGNED)[name]
    for bits, scalars in WIDTHS:
        pairs = [
            p
            for p in itertools.product(edges(bits, name in SIGNED), repeat=2)
            if oracle(*p, bits) is not None
        ]
        expected = np.array([oracle(*pair, bits) for pair in pairs], object).reshape(len(pairs), -1).T
        widths = [bits, 1 if name == "arith.addui_extended" else bits][: len(expected)]
        operands = [integers(column, bits) for column in zip(*pairs)]
        results = apply(name, [f"i{bits}"] * 2, [f"i{w}" for w in widths], *operands, scalars=scalars)
        for result, numbers, width in zip(results, expected, widths, strict=True):
            np.testing.assert_array_equal(result, integers(numbers, width), strict=True)


@pytest.mark.parametrize("bits, scalars", WIDTHS)
def test_bit_counts_and_integer_comparisons(bits, scalars):
    element, numbers = f"i{bits}", edges(bits, False)
    for name, oracle in {
        "math.ctlz": lambda n: bits - n.bit_length(),
        "math.cttz": lambda n: (n & -n).bit_length() - 1 if n else bits,
        "math.ctpop": int.bit_count,
        "math.absi": lambda n: min(n, 2**bits - n),
    }.items():
        (result,) = apply(name, [element], [element], integers(numbers, bits), scalars=scalars)
        np.testing.assert_array_equal(result, integers(map(oracle, numbers), bits), name)
    for number, word in enumerate(arith.CMPI_COMPARISON_OPERATIONS):
        pairs = list(itertools.product(edges(bits, word[0] == "s"), repeat=2))
        operands = [integers(column, bits) for column in zip(*pairs)]
        predicate = f"<{{predicate = {number}}}>"
        (result,) = apply("arith.cmpi", [element] * 2, ["i1"], *operands, properties=predicate, scalars=True)
        assert result.tolist() == [getattr(operator, word[-2:])(*pair) for pair in pairs], word


def test_float_comparisons():
    pairs = list(itertools.product([-1.0, 0.0, math.inf, math.nan], repeat=2))
    for number, word in enumerate(arith.CMPF_COMPARISON_OPERATIONS):
        operands, predicate = np.array(pairs, np.float16).T, f"<{{predicate = {number}}}>"
        results = apply("arith.cmpf", ["f16"] * 2, ["i1"], *operands, properties=predicate, scalars=True)
        for (a, b), result in zip(pairs, results[0], strict=True):
            if math.isnan(a) or math.isnan(b):
                assert result == (word[0] in "ut"), word
            else:
                fixed = {"false": False, "true": True, "ord": True, "uno": False}
                assert result == (fixed[word] if word in fixed else getattr(operator, word[1:])(a, b)), word


UNARY = (
    "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf exp exp2 expm1 floor log log10 log1p log2 sin"
)
FLOATS = {f"math.{name}": getattr(math, name) for name in f"{UNARY} sinh sqrt tan tanh trunc".split()}
FLOATS |= {"math.absf": abs, "math.rsqrt": lambda x: x**-0.5, "arith.negf": operator.neg}
BINARY = {"math.atan2": math.atan2, "math.copysign": math.copysign, "math.powf": math.pow}
BINARY |= {f"arith.{name}f": getattr(operator, name) for name in ("add", "sub", "mul")}
BINARY |= {"arith.divf": operator.truediv}


@pytest.mark.parametrize("name", FLOATS | BINARY)
def test_float_functions(name):
    operands = np.array([[0.25, 0.875], [-3, 0.5]][: 1 + (name in BINARY)]) + (name == "math.acosh")
    expected = list(map((FLOATS | BINARY)[name], *operands.tolist()))
    for element, dtype, scalars in (("f16", "f2", False), ("f32", "f4", True), ("f64", "f8", False)):
        (result,) = apply(
            name, [element] * len(operands), [element], *operands.astype(dtype), scalars=scalars
        )
        assert result.dtype == dtype
        np.testing.assert_allclose(result, expected, rtol=5 * np.finfo(dtype).eps)


NAN, INF, NEAR_HALF = math.nan, math.inf, 0.5 - 2**-25
DTYPES = {
    "i1": "?",
    "i8": "i1",
    "i32": "i4",
    "i64": "i8",
    "index": "i8",
    "f16": "f2",
    "f32": "f4",
    "f64": "f8",
}
PAIRS = [0.0, -0.0, NAN, 1], [-0.0, 0.0, 2, NAN]


@pytest.mark.parametrize(
    "name, types, columns",
    [
        ("arith.minimumf", "f32 f32 f32", [*PAIRS, [-0.0, -0.0, NAN, NAN]]),
        ("arith.maximumf", "f32 f32 f32", [*PAIRS, [0.0, 0.0, NAN, NAN]]),
        ("arith.minnumf", "f32 f32 f32", [*PAIRS, [-0.0, -0.0, 2, 1]]),
        ("arith.maxnumf", "f32 f32 f32", [*PAIRS, [0.0, 0.0, 2, 1]]),
        ("math.round", "f32 f32", [[2.5, -2.5, NEAR_HALF, -0.25, INF], [3, -3, 0, -0.0, INF]]),
        ("math.roundeven", "f32 f32", [[2.5, -3.5], [2, -4]]),
        ("math.fpowi", "f32 i64 f32", [[-2, 2, -1], [3, -2, 2**60 + 1], [-8, 0.25, -1]]),
        ("math.fma", "f32 f32 f32 f32", [[1 + 2**-12], [1 + 2**-12], [2**-80], [1 + 2**-11 + 2**-23]]),
        ("math.fma", "f64 f64 f64 f64", [[1 + 2**-30, 1e308], [1 - 2**-30, 9], [-1, 0], [-(2**-60), INF]]),
        ("arith.select", "i1 f32 f32 f32", [[1, 0], [1, 2], [3, 4], [1, 4]]),
        ("arith.extsi", "i1 i8", [[0, 1], [0, -1]]),
        ("arith.extui", "i8 i32", [[-1, 3], [255, 3]]),
        ("arith.trunci", "i32 i8", [[511, 256], [-1, 0]]),
        ("arith.trunci", "i32 i1", [[2, 3], [0, 1]]),
        ("arith.index_cast", "i8 index", [[-1], [-1]]),
        ("arith.index_cast", "index i32", [[2**32 + 5], [5]]),
        ("arith.sitofp", "i1 f32", [[1], [-1]]),
        ("arith.uitofp", "i64 f32", [[-1], [2.0**64]]),
        ("arith.fptosi", "f32 i8", [[-1.9, 1.9, 300, -INF, NAN], [-1, 1, 127, -128, 0]]),
        ("arith.fptosi", "f64 i64", [[2.0**63, -(2.0**63)], [2**63 - 1, -(2**63)]]),
        ("arith.fptoui", "f32 i8", [[200.5, -3], [-56, 0]]),
        ("arith.truncf", "f64 f16", [[1 + 2**-11 + 2**-40], [1 + 2**-10]]),
        ("arith.extf", "f16 f64", [[0.5], [0.5]]),
        ("arith.bitcast", "f32 i32", [[1], [0x3F800000]]),
    ],
)
def test_edge_cases(name, types, columns):
    *elements, result = types.split()
    *operands, expected = (np.array(column, DTYPES[t]) for column, t in zip(columns, types.split()))
    # xDSL's verifier lets a select, and a cast to or from integers, take only scalars.
    takes_tensors = "math" in name or name.endswith(("f", "bitcast"))
    for scalars in (False, True) if takes_tensors else (True,):
        (actual,) = apply(name, elements, [result], *operands, scalars=scalars)
        assert actual.dtype == expected.dtype and repr(actual.tolist()) == repr(expected.tolist())


X = np.arange(12, dtype=np.float32).reshape(3, 4)
M, V = "tensor<?x4xf32>", "tensor<?xf32>"
TWO = "%two = arith.constant 2 : index\n%x = arith.constant -1.0 : f32\n"


def changed(index, value):
    result = X.copy()
    result[index] = value
    return result


@pytest.mark.parametrize(
    "body, result, expected",
    [
        (f"%r = tensor.dim %a, %b : {M}", "index", np.int64(4)),
        (f"%r = tensor.extract %a[%two, %b] : {M}", "f32", X[2, 1]),
        (f"%r = tensor.insert %x into %a[%two, %b] : {M}", M, changed((2, 1), -1)),
        (f"%r = tensor.empty(%two) : {M}", M, np.zeros((2, 4), np.float32)),
        (f"%r = tensor.splat %x[%two] : {M}", M, np.full((2, 4), -1, np.float32)),
        ("%r = tensor.from_elements %two, %b : tensor<2x1xindex>", "tensor<2x1xindex>", np.array([[2], [1]])),
        (f"%r = tensor.concat dim(0) %a, %a : ({M}, {M}) -> {M}", M, np.vstack([X, X])),
        (f"%r = tensor.collapse_shape %a [[0, 1]] : {M} into {V}", V, X.ravel()),
        (
            f"""%three = arith.addi %two, %b : index
            %r = tensor.expand_shape %a [[0], [1, 2]] output_shape [%three, 2, 2]
                : {M} into tensor<?x2x2xf32>""",
            "tensor<?x2x2xf32>",
            X.reshape(3, 2, 2),
        ),
        (
            f"""%shape = arith.constant dense<[6, 2]> : tensor<2xindex>
            %fixed = tensor.cast %a : {M} to tensor<3x4xf32>
            %r = tensor.reshape %fixed(%shape) : (tensor<3x4xf32>, tensor<2xindex>) -> tensor<6x2xf32>""",
            "tensor<6x2xf32>",
            X.reshape(6, 2),
        ),
        (f"%r = tensor.extract_slice %a[%b, 1] [1, %two] [1, 2] : {M} to {V}", V, X[1, 1::2]),
        (f"%r = tensor.extract_slice %a[2, 0] [%two, 4] [-1, 1] : {M} to {M}", M, X[:0:-1]),
        (
            f"""%row = tensor.splat %x[%two] : {V}
            %r = tensor.insert_slice %row into %a[0, %b] [%two, 1] [2, 1] : {V} into {M}""",
            M,
            changed(np.s_[::2, 1], -1),
        ),
        (
            f"""%r = tensor.pad %a low[%b, 0] high[%two, 0] {{
            ^bb0(%i: index, %j: index):
              %n = arith.index_cast %i : index to i32
              %f = arith.sitofp %n : i32 to f32
              tensor.yield %f : f32
            }} : {M} to {M}""",
            M,
            np.vstack([[0] * 4, X, [4] * 4, [5] * 4]).astype(np.float32),
        ),
    ],
    ids=lambda value: value.partition("%r = ")[2].split(" ")[0] if isinstance(value, str) else "",
)
def test_tensor_ops(body, result, expected):
    given = X.copy()
    (actual,) = run(TWO + body, [M, "index"], [result], given, 1)
    np.testing.assert_array_equal(actual, expected, strict=True)
    np.testing.assert_array_equal(given, X)
    text = module_text(TWO + body, [M, "index"], [result])
    assert "the results hold" in npu_opt("-O2", "--check", stdin=text.encode()).err


@pytest.mark.parametrize(
    "body, result, message",
    [
        (f"%r = tensor.extract %a[%b, %b] : {M}", "f32", r"tensor.extract: the position \[-1, -1\]"),
        (
            f"%r = tensor.extract_slice %a[2, 0] [%two, 4] [1, 1] : {M} to {M}",
            M,
            "elements 2 to 3 are outside",
        ),
        (f"%r = tensor.empty(%b) : {M}", M, "can't be negative"),
        (f"%r = tensor.dim %a, %two : {M}", "index", "no axis 2"),
        (f"%r = tensor.cast %a : {M} to tensor<2x4xf32>", "tensor<2x4xf32>", r"gives shape \[3, 4\]"),
        (f"%e = tensor.empty(%two) : {M}\n%r = arith.addf %a, %e : {M}", M, "must have one shape"),
        ("%z = arith.subi %b, %b : index\n%r = arith.remui %b, %z : index", "index", "divides by zero"),
    ],
)
def test_undefined_behaviour_is_an_error(body, result, message):
    with pytest.raises(RunError, match=message):
        run(TWO + body, [M, "index"], [result], X, -1)


@pytest.mark.parametrize(
    "body, words",
    [
        ('%r = "test.op"(%a) : (f32) -> f32', ["test.op: can't be run"]),
        ('%r = "mine.thing"(%a) : (f32) -> f32', ["mine.thing: can't be run"]),
        ("%n = arith.fptosi %a : f32 to i4\n%r = arith.sitofp %n : i4 to f32", ["arith.fptosi", "hold i4"]),
    ],
)
def test_what_cannot_run_is_refused_by_name_and_line(body, words):
    text = module_text(body, ["f32"], ["f32"]).encode()
    npu_opt("-O1", "--check", "--allow-unregistered-dialect", stdin=text).assert_refused(
        ":2:1: error", *words
    )


def test_a_scalar_input_is_checked():
    with pytest.raises(RunError, match=r"has shape \[3, 4\], but takes f32"):
        run("%r = arith.negf %a : f32", ["f32"], ["f32"], X)


def test_the_dialects_are_imported_only_when_needed():
    script = (
        "import sys, xdsl_npu.passes.checking, xdsl_npu.passes.inline;"
        "assert not {'xdsl.dialects.math', 'xdsl.dialects.tensor'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
