"""The steps of fitting a module to a device."""

from collections.abc import Sequence
from itertools import chain

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation

from ...devices import Device, load_device
from ...dialects.npu.core.graphs import entry_function, opset_of
from ...dialects.npu.rewrite.kernels import open_kernels
from ...dialects.npu.rewrite.refinement import refine_types
from ...dialects.npu.support.errors import NpuError
from ...interop.onnx.exporter import DEFAULT_OPSET
from ...interop.onnx.features import features_at
from ...interop.onnx.headroom import highest_harmless_opset
from ...interop.onnx.moving import read_opset_of
from ...interop.onnx.trial import Trial, all_ops
from ..base import map_graphs
from ..inline import InlinePass
from .binary_inputs import clip_binary_inputs
from .exclusion import Exclusion
from .fitter import Fitter
from .fusing import fuse_for
from .opset import SetOpsetPass
from .quantised_weights import separate_quantised_weights


def fit_to_device(
    module: ModuleOp,
    device_name: str,
    samples: Sequence[str],
    keeps_opset: bool,
    exclusion: Exclusion | None,
) -> list[str]:
    """Rewrite `module` for the device, and return what the user should hear of that."""
    device = load_device(device_name)
    if any(isinstance(op, CallOp) for op in all_ops(module)):
        # Only at a call are the sizes of a function's arguments known.
        InlinePass().apply(Context(), module)
    _lower_opset(module, device, keeps_opset)
    opset = _working_opset(module, device, keeps_opset)
    trial = Trial(opset or DEFAULT_OPSET, read_opset_of(module))

    def objection(op: Operation, is_new: bool) -> str | None:
        excluded = exclusion and exclusion.excluded_type(op)
        return excluded or (trial.lack(op) if is_new and opset else None)

    fitter, assumptions = Fitter(device, objection), list[str]()

    def fit(graph: Operation) -> list[str]:
        open_kernels(graph, fitter.refusal)
        facts = refine_types(graph)
        if samples and isinstance(graph, FuncOp) and graph is entry_function(module):
            assumptions.extend(clip_binary_inputs(graph, device.abilities, samples))
            facts = refine_types(graph) if assumptions else facts
        fuse_for(device, graph, facts, features_at(opset))
        return fitter.fit(graph, facts)

    notes = map_graphs(module, fit)
    range_notes: Sequence[str] = ()
    if device.abilities.arithmetic:
        from .ranges import keep_in_range

        # Only now, since a spelling may overflow where its op didn't.
        before = set(all_ops(module))
        findings = keep_in_range(module, device.abilities.arithmetic, samples)
        if any(op not in before and fitter.refusal(op) for op in all_ops(module)):
            notes = map_graphs(module, lambda graph: fitter.fit(graph, refine_types(graph)))
        range_notes = findings.notes()
    map_graphs(module, separate_quantised_weights)
    return list(chain(assumptions, *notes.values(), range_notes))


def _lower_opset(module: ModuleOp, device: Device, keeps_opset: bool) -> None:
    """Move `module` down to the highest opset that the device reads, if it is above that."""
    own, limit = opset_of(module), device.abilities.opset
    if limit is None or (own or DEFAULT_OPSET) <= limit:
        return
    if keeps_opset:
        raise NpuError(f"{device.name} reads opsets up to {limit}, so the model can't stay at {own}")
    SetOpsetPass(limit, strict=False).apply_to_graph(module)


def _working_opset(module: ModuleOp, device: Device, keeps_opset: bool) -> int | None:
    """The opset whose ops fitting may bring in, or None if there is no limit."""
    limit = device.abilities.opset
    if limit is None or keeps_opset:
        return opset_of(module) or limit
    return highest_harmless_opset(module, limit)
