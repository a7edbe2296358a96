"""The rules of docs/architecture.md."""

import ast
import re
import subprocess
import sys
import tomllib
from functools import cache
from graphlib import TopologicalSorter
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path
from typing import Protocol

import onnx
import pytest
from support.reference import PAGES

from xdsl_npu.dialects.npu import NPU, NpuOp
from xdsl_npu.interop.onnx import schema_table
from xdsl_npu.interop.onnx.schemas import TABLE, newest_opset
from xdsl_npu.passes import PASSES

ROOT = Path(__file__).parents[2]
PACKAGES = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"]
SOURCES = {
    ".".join(("xdsl_npu", *path.relative_to(ROOT).with_suffix("").parts)).removesuffix(".__init__"): path
    for folder in PACKAGES.values()
    for path in sorted((ROOT / folder).rglob("*.py"))
}


@cache
def imports_of(module):
    """Wherever they stand, and by string too."""
    path, found = SOURCES[module], set()
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            found |= {inner if (inner := f"{base}.{alias.name}") in SOURCES else base for alias in node.names}
        elif isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            name = ast.literal_eval(node.args[0])
            assert not name.startswith((".", "xdsl_npu")), f"import-linter can't see {name} in {path}"
            found.add(name)
    return found


def test_no_module_is_in_a_circle():
    """import-linter holds the rows, but doesn't look for circles through an `__init__`."""
    order = TopologicalSorter({module: imports_of(module) & SOURCES.keys() for module in SOURCES})
    assert set(order.static_order()) == set(SOURCES)


def test_only_interop_onnx_knows_onnx():
    for module in SOURCES:
        packages = {name.partition(".")[0] for name in imports_of(module)}
        assert packages.isdisjoint(("onnx", "google")) or module.startswith("xdsl_npu.interop.onnx"), module
        assert "onnxruntime" not in packages or module == "xdsl_npu.interop.onnx.runtime", module


def test_each_public_definition_has_a_docstring():
    """An override has that of its base, and a protocol's members those of what implements it."""
    missing = []
    for module, path in SOURCES.items():
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and not node.name.startswith("_"):
                missing += [] if ast.get_docstring(node) else [f"{module}.{node.name}"]
                bases = getattr(getattr(import_module(module), node.name), "__mro__", ())[1:]
                missing += [
                    f"{module}.{node.name}.{method.name}"
                    for method in (node.body if bases and Protocol not in bases else ())
                    if isinstance(method, ast.FunctionDef)
                    and not (method.name.startswith("_") or ast.get_docstring(method))
                    and not any(hasattr(base, method.name) for base in bases)
                    and "overload" not in map(ast.unparse, method.decorator_list)
                ]
    assert missing == []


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
print(sorted({{"onnx", "sympy", "scipy", "ml_dtypes", "onnxruntime"}} & sys.modules.keys()))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"


def test_text_without_constants_does_not_import_numpy():
    program = f"""
import sys
from xdsl_npu.tools.npu_opt import main
assert main([{str(ROOT / "examples/pack.mlir")!r}]) == 0
assert "numpy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
