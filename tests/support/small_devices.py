"""Fits models to devices whose files a test writes."""

from typing import NamedTuple

import numpy as np
import onnx
from xdsl.context import Context

from xdsl_npu import api
from xdsl_npu.dialects.npu.core.verify import verify
from xdsl_npu.interop.onnx.exporter import to_proto
from xdsl_npu.interop.onnx.importer import from_proto
from xdsl_npu.passes.fit.fit import FitPass
from xdsl_npu.passes.fit.partition.plan import plan_parts

from .oracle import parse, run
from .spelling import assert_same

TYPES = ("f32", "i32", "i1")


def device_file(folder, max_rank=4, types=TYPES, runs="", casts=None):
    """The path of a device that has every cast among its `types`, unless there are `casts`."""
    casts = casts or {source: [target for target in types if target != source] for source in types}
    lines = [f"{source} = {targets}" for source, targets in casts.items()]
    head = ['format_version = 2\nname = "small"\n[casts.native]', *lines]
    path = folder / f"device{len(list(folder.iterdir()))}.toml"
    path.write_text("\n".join([*head, f"[runs]\nmax_rank = {max_rank}\ntypes = {list(types)}", runs]))
    return str(path)


def model_of(inputs, body, output="float y", opset=18, **constants):
    """A model whose outputs get their shapes from ONNX's inference."""
    model = parse(f"g ({inputs}) => ({output}) {{ {body} }}", opset)
    for name, value in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    for node in model.graph.node:
        node.name = node.output[0]
    for info in model.graph.output:
        info.type.tensor_type.ClearField("shape")
    return onnx.shape_inference.infer_shapes(model, strict_mode=True)


def feed_for(model, seed=0, unknown=3):
    """Inputs that f16 holds exactly, with the size `unknown` wherever the model names one."""
    random, feed = np.random.default_rng(seed), {}
    for info in model.graph.input:
        tensor = info.type.tensor_type
        shape = [unknown if dim.dim_param else dim.dim_value for dim in tensor.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        numbers = random.integers(0 if dtype.kind in "ub" else -40, 2 if dtype.kind == "b" else 40, shape)
        feed[info.name] = np.asarray(numbers / 16 if dtype.kind == "f" else numbers, dtype)
    return feed


class Fitted(NamedTuple):
    model: onnx.ModelProto
    notes: list[str]
    on_host: dict
    """The reason for each op that the device refuses."""

    @property
    def inner_host_ops(self):
        """The ops on the host, but for the casts and reshapes that lead from an input or to an output."""
        return [f"{op.name}: {why.text}" for op, why in self.on_host.items() if not _is_at_interface(op)]


def _adapts(op):
    return getattr(op, "name", None) in [
        f"npu.{name}" for name in ("cast", "reshape", "squeeze", "unsqueeze")
    ]


def _is_at_interface(op):
    def leads_in(op):
        return _adapts(op) and (op.operands[0] in op.parent.args or leads_in(op.operands[0].owner))

    def leads_out(op):
        readers = [use.operation for use in op.results[0].uses]
        return _adapts(op) and any(reader is op.parent.last_op or leads_out(reader) for reader in readers)

    return leads_in(op) or leads_out(op)


def fit(model, device, feeds=None, compare=assert_same):
    """`model` fitted to `device`. Its results must hold, and a second run must change nothing."""
    module, step = from_proto(model), FitPass(device=device)
    step.apply(Context(), module)
    verify(module)
    notes, result = list(step.notes(module)), to_proto(module)
    onnx.checker.check_model(result, full_check=True)
    for feed in [feed_for(model)] if feeds is None else feeds:
        compare(run(result, feed), run(model, feed))
    FitPass(device=device).apply(Context(), module)
    assert to_proto(module).graph.node == result.graph.node
    reasons = plan_parts(api.entry_function(module), api.load_device(device)).host_reasons
    return Fitted(result, notes, {op: why for op, why in reasons.items() if why.kind != "company"})
