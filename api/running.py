"""Registering the passes, transforming a module, and running it."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal

from numpy.typing import ArrayLike
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass, PassPipeline

from ..dialects.npu import Inference
from ..dialects.npu.core.graphs import entry_function
from ..dialects.npu.core.verify import verify
from ..dialects.npu.dtypes import Array
from ..dialects.npu.rewrite import driver
from ..dialects.npu.rewrite.demotion import demote_declared_shapes
from ..dialects.npu.rewrite.pattern import Pattern
from ..dialects.npu.support.errors import NpuError
from ..interop.context import register_dialects
from ..interpreter import Interpreter
from ..passes import PASSES
from ..passes.pipelines import Pipeline, pipeline_passes


def register(context: Context) -> dict[str, Callable[[], type[ModulePass]]]:
    """Register `npu`, and those of xDSL's dialects that it works with. Doing so twice does no harm.

    A Context holds no passes, so ours are returned, in the form that `PassPipeline.parse_spec` takes.
    """
    register_dialects(context)
    return dict(PASSES)


def pipeline(
    level: int,
    *,
    dims: Mapping[str, int] | None = None,
    precision: Literal["fp16", "bf16"] | None = None,
    calibrate: Iterable[str | os.PathLike[str]] = (),
    device: str | os.PathLike[str] | None = None,
    excess_precision: bool = True,
    without_ops: Iterable[str] = (),
    profile: bool = False,
    fold_budget: int | None = None,
    disable: Iterable[str] = (),
) -> PassPipeline:
    """The passes that `npu-opt -O{level}` runs with the flags of these names."""
    samples = tuple(os.fspath(path) for path in calibrate)
    if samples and precision is None:
        raise NpuError("samples to calibrate on need a precision")
    passes = pipeline_passes(
        level,
        dims=dims,
        fold_budget=fold_budget,
        precision=None if precision is None else {"precision": precision, "calibrate": samples},
        device=None if device is None else os.fspath(device),
        excess_precision=excess_precision,
        without=tuple(without_ops),
        profile=profile,
        disabled=disable,
    )
    return Pipeline(tuple(passes))


def optimize(module: ModuleOp, passes: int | PassPipeline = 2) -> None:
    """Run an -O level or a pipeline on `module`, in place, and verify what it leaves."""
    context = Context()
    register_dialects(context)
    if isinstance(passes, int):
        passes = pipeline(passes)
    passes.apply(context, module)
    verify(module)


def apply_patterns(graph: Operation, patterns: Sequence[Pattern]) -> bool:
    """Infer a function's shapes, then apply the patterns until none matches. Returns whether any did."""
    demote_declared_shapes(graph)
    return driver.apply_patterns(graph, patterns, Inference.of(graph))


def run(
    module: ModuleOp, inputs: Mapping[str, ArrayLike], *, function: str | None = None
) -> dict[str, Array]:
    """Run `main`, or else the only public function, with NumPy.

    Arrays go by input and output name, or `arg0` and `result0` onwards where there is none.
    """
    return Interpreter(entry_function(module, function)).run(inputs)
