from math import inf, nan

import numpy as np
from support.lowering import Given, compiled_together, f16, f32, f64, flags, i32, i64, node, u8, weights

X = f32("a", "b", "h")
TIES = f32("a", "h", "w").of(-inf, -1, 2, 2, inf)
WITH_NAN = f32("h", "w").of(nan, *range(12))
REDUCTIONS = "L1 L2 LogSumExp Max Mean Min Prod Sum SumSquare"

test_reductions = compiled_together(
    [
        *(node(f"Reduce{name}", X, [0, -1]) for name in REDUCTIONS.split()),
        *(node(f"Reduce{name}", i32("a", "h"), [1], keepdims=0) for name in ("L1", "Max", "Mean", "Prod")),
        node("ReduceL2", i32("a", "h"), [1]),
        node("ReduceLogSum", X.within(0, 4), [1], keepdims=0),
        node("ReduceLogSumExp", f32("h", "b").of(-inf, 500, 499, -inf), [1]).by_numpy(
            lambda x: np.logaddexp.reduce(x, 1, keepdims=True)
        ),
        node("ReduceSum", X),
        node("ReduceSum", X, keepdims=0),
        node("ReduceSum", f32()),
        node("ReduceSumSquare", X, noop_with_empty_axes=1),
        node("ReduceMean", f16("a", 3000).within(20, 40), [1]),
        node("ReduceMean", f64("a", "b"), [0]),
        node("ReduceMin", u8("h", "b").within(0, 256), [1]),
        node("ReduceMax", flags("h", "a"), [1]),
        node("ReduceMin", flags("h", "a"), [1]),
        node("ReduceMax", WITH_NAN, [1]).by_numpy(lambda x: x.max(1, keepdims=True)),
        *(
            node(name, TIES, axis=1, select_last_index=last)
            for name in ("ArgMax", "ArgMin")
            for last in (0, 1)
        ),
        node("ArgMax", i32("a", "h"), axis=-1, keepdims=0),
        node("ArgMin", WITH_NAN, axis=1, keepdims=0).by_numpy(lambda x: x.argmin(1)),
        *(node("CumSum", X, 1, exclusive=e, reverse=r) for e in (0, 1) for r in (0, 1)),
        node("CumProd", X, 2, exclusive=1, opset=26),
        node("Hardmax", TIES, axis=1),
        node("Hardmax", TIES, axis=0, opset=11),
        *(node(name, X, axis=1, opset=11) for name in ("Softmax", "LogSoftmax", "Hardmax")),
        node("CumSum", i64("a", "h"), -1),
    ]
)

test_products = compiled_together(
    [
        node("MatMul", f32("a", "b"), f32("b", "h")),
        node("MatMul", f32("a", "h", 6), weights(6, 5)),
        node("MatMul", f32("a", 1, "h", "b"), f32("c", "b", "w")),
        node("MatMul", f32("u", "h", "a"), f32("v", "a", "w")),
        node("MatMul", f32("h"), f32("a", "h", "w")),
        node("MatMul", f32("a", "h", "w"), f32("w")),
        node("MatMul", f32("h"), f32("h")),
        node("MatMul", f32("a", 1), f32(1, "b")),
        node("MatMul", i32("a", "b"), i32("b", "h")),
        node("MatMul", f16("a", "w"), f16("w", "h")),
        node("Gemm", f32("a", "b"), f32("b", "h")),
        node("Gemm", f32("b", "a"), f32("h", "b"), f32("h"), transA=1, transB=1, alpha=0.5, beta=-2.0),
        node("Gemm", f32("a", "h"), f32("h", "b"), f32("a", "v")),
        node("Einsum", f32("a", "h", "b"), f32("a", "w", "b"), equation="bik,bjk->bij"),
        node("Einsum", f32("a", "b", "b"), equation="...ii->...i"),
        node("Einsum", f32("b", "b"), equation="ii"),
        node("Einsum", f32("a", "b"), equation="ij->ji"),
        node("Einsum", f32("a", "b"), f32("b", "c"), f32("c"), equation="ij,jk,k->i"),
    ]
)

test_indexing = compiled_together(
    [
        node("Gather", weights(9, 4), i64("a", "b").within(-9, 9)),
        node("Gather", X, i32("c", 2).within(-3, 3), axis=1),
        node("Gather", X, -1, axis=2),
        node("Gather", flags("h", "w"), [0, -2]),
        node("GatherElements", X, i64("a", 2, "w").within(-7, 7), axis=-1),
        node("GatherND", X, i64("c", 2).within(-2, 2)),
        node("GatherND", X, i64("a", "c", 1).within(-3, 3), batch_dims=1),
        node("OneHot", i64("a", "b").within(-7, 7), 5, np.float32([-inf, 2]), axis=1),
        node("OneHot", i64("h"), Given(3, 6), i64(2)),
        node("EyeLike", i32("h", "w"), k=-2, dtype=1),
        node("Trilu", X),
        node("Trilu", i64("h", "w"), Given(-2, 3), upper=0),
    ]
)
