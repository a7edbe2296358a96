"""Which named op each form gets, and that IREE computes the same with it."""

import subprocess
import sys
from pathlib import Path

import pytest
from support.lowering import check, compiled_together, context, f16, f32, flags, i32, node, u8, u32, weights
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.parser import Parser

from xdsl_npu import api
from xdsl_npu.interop.mlir import print_mlir
from xdsl_npu.interop.style import Style
from xdsl_npu.passes.lowering import ToLinalgPass

NAMED = ("matmul", "batch_matmul", "transpose", "broadcast", "reduce")
FORMS = [
    ("matmul", node("MatMul", f32("a", "b", "h"), f32("h", "w"))),
    ("matmul", node("MatMul", f32(1, "a", 6), f32(1, 6, "b"))),
    ("matmul", node("MatMul", f32("z", "a", 6), weights(6, 5))),
    ("matmul", node("MatMul", f16("a", 3000).within(1, 2), f16(3000, "b").within(1, 2))),
    ("matmul", node("MatMul", u32("a", "b").within(0, 2**32), u32("b", "h").within(0, 2**32))),
    ("matmul", node("MatMulInteger", u8("a", "h").within(0, 256), u8("h", "b").within(0, 256))),
    ("matmul transpose", node("Gemm", f32("a", "b"), f32("h", "b"), transB=1)),
    ("matmul transpose", node("Einsum", f32("a", "b", "h"), f32("h", "b", "w"), equation="ijk,kjl->il")),
    ("", node("Einsum", f32("a", "b"), f32("b", "h"), equation="ij,jk->ki")),
    ("", node("Einsum", f32("a", "b", "c"), f32("b", "h"), equation="ijl,jk->ik")),
    ("", node("MatMul", f32("a", "h"), f32("h"))),
    ("", node("MatMul", f32("a", "b", "h"), f32("a", "h", "w"))),
    ("transpose", node("Transpose", f32("a", 4, "h"), perm=[1, 2, 0])),
    ("transpose", node("Transpose", flags("a", "h"))),
    ("broadcast", node("Expand", f32(1, "a", 1, "h", 1), [2, 3, 1, 4, 1, 5])),
    ("broadcast", node("Expand", i32(1, 1), [2, 3])),
    ("broadcast", node("Expand", f16(), [2, 3])),
    ("", node("Expand", f32("u"), [2, 5])),
    ("reduce", node("ReduceSum", f32("a", "b", "h"), [2, 0])),
    ("reduce", node("ReduceMax", u8("h", "b").within(0, 256), [0])),
    ("reduce", node("ReduceProd", i32("a", "b"))),
    ("", node("ReduceSumSquare", f32("a", "h"), [1])),
    ("", node("ReduceSum", f16("a", "h"), [1])),
]
BATCHED = [
    node("MatMul", f32("a", "b", "h"), f32("a", "h", "w")),
    node("MatMul", f16("a", 2, "b", "h"), f16("a", 2, "h", "w")),
    node("MatMul", i32("u", "h", "a"), i32("v", "a", "w")),
    node("Einsum", f32("a", "h", "b"), f32("a", "w", "b"), equation="bik,bjk->bij"),
]


def lowered(cases, **options):
    functions = [api.entry_function(case.module()) for case in cases]
    for index, function in enumerate(functions):
        function.detach()
        function.sym_name = StringAttr(f"case{index}")
    ToLinalgPass(**options).apply(Context(), module := ModuleOp(functions))
    api.verify(module)
    return module


def named_in(case, **options):
    text = api.to_text(lowered([case], **options))
    Parser(context(), text).parse_module().verify()
    return {name for name in NAMED if f"linalg.{name}" in text}


@pytest.mark.parametrize(("names", "case"), FORMS, ids=[case.name for _, case in FORMS])
def test_a_named_op_is_used_where_it_fits(names, case):
    assert named_in(case) == set(names.split())


@pytest.mark.parametrize("case", BATCHED, ids=lambda case: case.name)
def test_batch_matmul_is_used_when_asked_for(case):
    assert "batch_matmul" in named_in(case, batch_matmul=True) - named_in(case)


test_results = compiled_together([case for _, case in FORMS])


@pytest.mark.iree
def test_batch_matmul_results():
    from support.iree_cpu import Compiled

    compiled = Compiled(api.to_text(lowered(BATCHED, batch_matmul=True)))
    for index, case in enumerate(BATCHED):
        check(case, lambda arrays, index=index: compiled.run(f"case{index}", arrays))


@pytest.mark.iree
@pytest.mark.parametrize("style", [Style(generic=True), Style(debuginfo=True)], ids=["generic", "debuginfo"])
def test_upstream_reads_the_other_styles(style):
    text = print_mlir(lowered([*(case for _, case in FORMS), *BATCHED], batch_matmul=True), style)
    tool = Path(sys.executable).with_name("iree-opt")
    done = subprocess.run([tool], input=text, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    assert [name for name in NAMED if f"linalg.{name} " not in done.stdout] == []
