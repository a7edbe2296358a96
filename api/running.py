"""Registering the passes, transforming a module, and running it."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass, PassPipeline

from ..dialects.npu import Inference
from ..dialects.npu.core.graphs import entry_function
from ..dialects.npu.core.verify import verify
from ..dialects.npu.dtypes import Array, widen
from ..dialects.npu.rewrite import driver
from ..dialects.npu.rewrite.demotion import demote_declared_shapes
from ..dialects.npu.rewrite.pattern import Pattern
from ..dialects.npu.support.errors import NpuError
from ..interop.context import register_dialects
from ..interpreter import Interpreter
from ..passes import PASSES
from ..passes.pipelines import INTEGER_PRECISIONS, Pipeline, pipeline_passes
from ..passes.planned import arena_of


def register(context: Context) -> dict[str, Callable[[], type[ModulePass]]]:
    """Register `npu`, and those of xDSL's dialects that it works with. Doing so twice does no harm.

    A Context holds no passes, so ours are returned, in the form that `PassPipeline.parse_spec` takes.
    """
    register_dialects(context)
    return dict(PASSES)


def pipeline(
    level: int,
    *,
    cut_from: Iterable[str] = (),
    cut_to: Iterable[str] = (),
    dims: Mapping[str, int] | None = None,
    input_shapes: Mapping[str, Sequence[int | str | None]] | None = None,
    input_values: Mapping[str, ArrayLike | os.PathLike[str]] | None = None,
    freeze_defaults: bool = False,
    opset: int | None = None,
    precision: Literal["fp16", "bf16", "int8", "int16x8"] | None = None,
    calibrate: Iterable[str | os.PathLike[str]] = (),
    min_sqnr: float | None = None,
    device: str | os.PathLike[str] | None = None,
    excess_precision: bool = True,
    fit: bool = False,
    without_ops: Iterable[str] = (),
    kernels: bool = False,
    profile: bool = False,
    fold_budget: int | None = None,
    disable: Iterable[str] = (),
) -> PassPipeline:
    """The passes that `npu-opt -O{level}` runs with the flags of these names.

    In `input_shapes`, None leaves a size as it is. Each of `input_values` is an array or a number, which is
    broadcast to the input's shape, or the path of a `.npy` file. `kernels` forms kernels and plans memory, as
    `--emit-ascend` does.
    """
    shapes = dict(input_shapes or {})
    values: list[str] = []
    for name, value in (input_values or {}).items():
        if isinstance(value, str | os.PathLike):
            values.append(f"{name}={os.fspath(value)}")
        elif (array := widen(np.asarray(value))).size:
            values.append(f"{name}={json.dumps(array.tolist(), default=repr)}")
        else:
            # JSON can't spell the sizes that follow a 0.
            shapes.setdefault(name, array.shape)
            values.append(f"{name}=0")
    samples = tuple(os.fspath(path) for path in calibrate)
    if samples and precision is None and not fit:
        raise NpuError("samples to calibrate on need a precision, or fitting")
    if min_sqnr is not None and precision not in INTEGER_PRECISIONS:
        raise NpuError("min_sqnr needs the precision int8 or int16x8")
    conversion: dict[str, object] = {"precision": precision, "calibrate": samples}
    if min_sqnr is not None:
        conversion["min_sqnr"] = min_sqnr
    if fit and device is None:
        raise NpuError("fitting needs a device")
    if kernels and device is None:
        raise NpuError("forming kernels needs a device")
    passes = pipeline_passes(
        level,
        cut_from=_names(cut_from),
        cut_to=_names(cut_to),
        dims=dims,
        input_shapes=[f"{name}={','.join(map(str, shape))}" for name, shape in shapes.items()],
        input_values=values,
        freeze_defaults=freeze_defaults,
        opset=opset,
        fold_budget=fold_budget,
        precision=None if precision is None else conversion,
        device=None if device is None else os.fspath(device),
        excess_precision=excess_precision,
        fit={"calibrate": samples} if fit else None,
        without=tuple(without_ops),
        kernels=kernels,
        profile=profile,
        disabled=disable,
    )
    return Pipeline(tuple(passes))


def _names(given: Iterable[str]) -> tuple[str, ...]:
    """`given` as a tuple. A lone string is one name, rather than its letters."""
    return (given,) if isinstance(given, str) else tuple(given)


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
    module: ModuleOp, inputs: Mapping[str, ArrayLike], *, function: str | None = None, seed: int = 0
) -> dict[str, Array]:
    """Run `main`, or else the only public function, with NumPy.

    Arrays go by input and output name, or `arg0` and `result0` onwards where there is none.
    A function with a memory plan runs inside its arena. `seed` is for random ops that have none of their own.
    """
    entry = entry_function(module, function)
    return Interpreter(entry, seed=seed, arena=arena_of(entry)).run(inputs)
