"""The rules of docs/architecture.md."""

import ast
import re
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import onnx
import pytest
from support.reference import PAGES

from xdsl_npu.dialects.npu import NPU, NpuOp
from xdsl_npu.interop.onnx import schema_table
from xdsl_npu.interop.onnx.schemas import TABLE, newest_opset
from xdsl_npu.passes import PASSES

ROOT = Path(__file__).parents[2]
MAY_IMPORT = {
    "dialects": set(),
    "devices": {"dialects"},
    "interpreter": {"dialects"},
    "interop": {"dialects", "interpreter"},
    "analysis": {"dialects", "interpreter"},
    "passes": {"dialects", "devices", "interpreter", "analysis", "interop"},
    "reports": {"dialects", "devices", "interpreter", "analysis", "passes"},
    "tools": {"dialects", "devices", "interpreter", "interop", "passes", "reports"},
    "api": {"dialects", "devices", "interpreter", "interop", "passes", "reports"},
}


def imports_of(path):
    package = ".".join(("xdsl_npu", *path.relative_to(ROOT).parent.parts))
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield resolve_name("." * node.level + (node.module or ""), package)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_point_one_way_and_only_interop_knows_onnx(layer):
    for path in (ROOT / layer).rglob("*.py"):
        for top, second, *_ in ([*name.split("."), ""] for name in imports_of(path)):
            assert top != "xdsl_npu" or second in {layer, *MAY_IMPORT[layer]}, path
            assert top not in ("onnx", "google") or layer == "interop", path
            assert top != "onnxruntime", path


def test_each_op_has_a_docstring_a_kernel_and_a_lit_test():
    tested = set(
        re.findall(r"npu\.\w+", "".join(p.read_text() for p in ROOT.glob("tests/filecheck/dialects/*.mlir")))
    )
    for op in NPU.operations:
        assert vars(op).get("__doc__"), op.name
        assert op.compute is not NpuOp.compute or op.run is not NpuOp.run or op.name == "npu.yield", op.name
        assert op.name in tested


def test_each_pass_has_a_docstring_and_its_own_name():
    for name, factory in PASSES.items():
        assert factory().name == name
        assert not factory().__doc__.startswith(factory().__name__ + "(")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_generated_pages_are_current(page):
    assert page.read_text() == PAGES[page](), f"{page.name} is stale; run make docs"


def test_the_table_of_onnx_schemas_is_current():
    """A newer onnx may know more than the table does, which only a new release of ours can add."""
    if onnx.defs.onnx_opset_version() == newest_opset():
        assert TABLE.read_text() == schema_table.generate()
    else:
        assert onnx.defs.onnx_opset_version() > newest_opset()


@pytest.mark.parametrize("output", ["out.onnx", "out.mlir"])
def test_a_run_imports_nothing_slow_that_it_does_not_use(tmp_path, output):
    program = f"""
import sys
from xdsl_npu.tools.npu_opt import main
assert main([{str(ROOT / "tests/formats/v1/model.mlir")!r}, "-O3", "-o", {str(tmp_path / output)!r}]) == 0
print(sorted({{"onnx", "sympy", "scipy", "ml_dtypes"}} & sys.modules.keys()))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"
