"""What can be checked without compiling."""

from importlib import import_module
from pathlib import Path

from xdsl_npu.dialects.npu import NPU
from xdsl_npu.passes.lowering.pattern import LOWERINGS

HERE = Path(__file__).parent


def compiled_cases():
    for path in sorted(HERE.glob("test_lowered_*.py")):
        for test in vars(import_module(path.stem)).values():
            yield from getattr(test, "cases", ())


def test_each_lowering_has_a_compiled_case():
    assert set(LOWERINGS) - {type(op) for case in compiled_cases() for op in case.module().walk()} == set()


def test_the_manual_lists_the_ops_without_a_lowering():
    section = (HERE.parents[1] / "docs/lowering.md").read_text().partition("## What is not lowered")[2]
    listed = set(section.split("\n\n")[1].split("`")[1::2])
    inlined = {"composite", "kernel", "yield"}
    resolved_otherwise = inlined | {"after_all", "rank", "shape", "size", "start_of_sequence"}
    unlowered = {op.name.removeprefix("npu.") for op in NPU.operations if op not in LOWERINGS}
    assert listed == unlowered - resolved_otherwise
