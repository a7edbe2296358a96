"""Bounds the inputs that samples show to be masks, where the device's integers need that."""

from collections.abc import Sequence

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...analysis.calibration import read_sample, sample_files
from ...devices.abilities import Abilities
from ...dialects.npu.core.graphs import input_names, ops_in
from ...dialects.npu.ops import ClipOp, ConstantOp
from ...dialects.npu.support.text import printable
from ...dialects.npu.tensors.types import dtype_of, spec_of
from .premises import Prover


def clip_binary_inputs(function: FuncOp, abilities: Abilities, samples: Sequence[str]) -> list[str]:
    """Clip to [0, 1] each input that holds nothing else in `samples`, and without which an op may overflow.

    Returns a note for each. The clip puts the bound into the graph, where every later proof finds it.
    """
    prover = Prover(abilities)
    blamed = {premise for op in ops_in(function) for premise in prover.blamed_for(op)}
    masks = {name: x for name, x in zip(input_names(function), function.args) if x in blamed}
    has_ones: set[str] = set()
    for path in sample_files(samples) if masks else ():
        sample = read_sample(path, function)
        masks = {
            name: x for name, x in masks.items() if name in sample and np.isin(sample[name], (0, 1)).all()
        }
        has_ones.update(name for name in masks if sample[name].any())
    # Zeros alone are more likely a counter at its start.
    masks = {name: x for name, x in masks.items() if name in has_ones and spec_of(x.type).shape}
    for mask in masks.values():
        _clip(mask)
    return [
        f"assumes that '{printable(name)}' holds only 0 and 1, as in the samples, and clips it to that"
        for name in masks
    ]


def _clip(mask: BlockArgument) -> None:
    ends = [ConstantOp(np.array(end, dtype_of(mask).numpy)) for end in (0, 1)]
    operands: list[SSAValue] = [mask, *(end.result for end in ends)]
    clip = ClipOp.assemble(operands, {}, [mask.type])
    mask.replace_uses_with_if(clip.result, lambda use: use.operation is not clip)
    Rewriter.insert_op([*ends, clip], InsertPoint.at_start(mask.block))
