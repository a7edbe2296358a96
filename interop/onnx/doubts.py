"""Finds the ops whose shapes ONNX's own inference may work out otherwise than runtimes do.

Asking ONNX takes longer than optimising most models, so export asks only about a model with such an op.
"""

from collections.abc import Callable, Mapping
from typing import Any

from xdsl.ir import Operation, SSAValue

from ...dialects.npu import ops
from ...dialects.npu.core.graphs import blocks_of, opset_of
from ...dialects.npu.core.op import UNREACHABLE
from ...dialects.npu.dtypes import I32
from ...dialects.npu.ops.constant import constant_data
from ...dialects.npu.ops.control import yielded
from ...dialects.npu.ops.nn.windows import WindowOp, slack
from ...dialects.npu.ops.opaque import STANDARD_DOMAINS, CarriedOp
from ...dialects.npu.tensors.types import spec_of


def is_doubtful(op: Operation) -> bool:
    """Whether ONNX's inference may contradict the types that are written for `op`."""
    test = _TESTS.get(type(op))
    return test is not None and test(op)


def _numbers(value: SSAValue | None) -> list[Any]:
    """The elements of a constant, and none for any other value."""
    data = constant_data(value)
    return [] if data is None else data.array().ravel().tolist()


def _fixed_sizes(value: SSAValue) -> dict[int, int]:
    """The size of each axis of `value` that is a number."""
    return {axis: size for axis, size in enumerate(spec_of(value.type).shape or ()) if isinstance(size, int)}


def _pool(op: WindowOp) -> bool:
    """ONNX counts a last window that starts in the padding, and none that is longer than the axis."""
    sizes, rounds_up = _fixed_sizes(op.operands[0]), getattr(op, "ceil_mode", False)
    if op.auto_pad != "NOTSET" and (rounds_up or max(op.dilations, default=1) > 1):
        return True
    return any(
        slack(sizes[axis], taps, slide) < 0 or (rounds_up and slide.after + slide.stride > slide.span(taps))
        for axis, (taps, slide) in enumerate(zip(op.kernel_shape, op.slides(len(op.kernel_shape))), 2)
        if axis in sizes and not op.keeps_size
    )


def _conv(op: WindowOp) -> bool:
    """ONNX lets `pads` win over `auto_pad`."""
    return op.auto_pad != "NOTSET" and bool(op.pads)


def _conv_transpose(op: ops.ConvTransposeOp) -> bool:
    return op.auto_pad != "NOTSET" or bool(op.output_shape)


def _resize(op: ops.ResizeOp) -> bool:
    """ONNX scales a length in f64, and runtimes in f32."""
    if op.keep_aspect_ratio_policy != "stretch" or op.coordinate_transformation_mode == "tf_crop_and_resize":
        return True
    before, after, scales = _fixed_sizes(op.x), _fixed_sizes(op.result), _numbers(op.scales)
    rank = len(spec_of(op.x.type).shape or ()) or 1
    axes = [axis % rank for axis in op.axes] or range(len(scales))
    return any(
        int(before[axis] * scale) != after.get(axis) for axis, scale in zip(axes, scales) if axis in before
    )


def _range(op: ops.RangeOp) -> bool:
    """ONNX subtracts the bounds in their own type."""
    numbers = [number for value in op.operands for number in _numbers(value)]
    return len(numbers) == 3 and any(isinstance(n, float) or abs(n) > I32.info.max // 2 for n in numbers)


def _slice(op: ops.SliceOp) -> bool:
    """Going backwards, ONNX clamps otherwise on an empty axis and at the largest end."""
    if min(_numbers(op.steps), default=1) > 0:
        return False
    return 0 in _fixed_sizes(op.data).values() or max(_numbers(op.ends), default=0) >= I32.info.max


def _prelu(op: ops.PReluOp) -> bool:
    """onnxruntime lets the slope enlarge the result, and ONNX doesn't."""
    return spec_of(op.operands[0].type).shape != spec_of(op.result.type).shape


def _meets_emptiness(op: Operation) -> bool:
    """ONNX refuses or misreads an empty list of axes or indices, and a count of 0."""
    return any(0 in (spec_of(value.type).shape or ()) for value in (*op.operands, *op.results))


def _concat(op: ops.ConcatOp) -> bool:
    """ONNX takes the other sizes of an empty operand too, which onnxruntime skips."""
    return _meets_emptiness(op) and len(spec_of(op.result.type).shape or ()) > 1


def _einsum(op: ops.EinsumOp) -> bool:
    """ONNX wants every ellipsis to stand for as many axes."""
    ranks = (len(spec_of(value.type).shape or ()) for value in op.inputs if value is not None)
    terms = op.equation.replace(" ", "").partition("->")[0].split(",")
    return len({rank - len(term) for rank, term in zip(ranks, terms) if "..." in term}) > 1


def _stft(op: ops.STFTOp) -> bool:
    """ONNX counts the frames in floats, and has taken another default for `onesided`."""
    return 1 in _fixed_sizes(op.signal) or "onesided" not in op.properties


def _if(op: ops.IfOp) -> bool:
    """Before opset 11 ONNX wants the branches to give equal shapes."""
    first, second = ([value.type for value in yielded(block)] for block in blocks_of(op))
    return first != second and (opset_of(op) or 0) < 11


def _carried(op: CarriedOp) -> bool:
    return op.domain in STANDARD_DOMAINS


def _yield(op: Operation) -> bool:
    """A branch that would fail may pass ONNX's inference only for as long as its sizes are unknown."""
    return UNREACHABLE in op.attributes


def _always(op: Operation) -> bool:
    return True


_TESTS: Mapping[type[Operation], Callable[[Any], bool]] = {
    **dict.fromkeys((ops.AveragePoolOp, ops.LpPoolOp, ops.MaxPoolOp), _pool),
    **dict.fromkeys((ops.ConvOp, ops.ConvIntegerOp, ops.QLinearConvOp), _conv),
    **dict.fromkeys((ops.CompositeOp, ops.OpaqueOp), _carried),
    **dict.fromkeys((ops.DFTOp, ops.LoopOp, ops.ScanOp), _always),
    **dict.fromkeys((ops.GatherNDOp, ops.ReshapeOp, ops.SqueezeOp, ops.TopKOp), _meets_emptiness),
    **dict.fromkeys((ops.ConcatFromSequenceOp, ops.SequenceAtOp, ops.SequenceMapOp), _always),
    ops.OptionalGetElementOp: _always,
    ops.ConcatOp: _concat,
    ops.ConvTransposeOp: _conv_transpose,
    ops.EinsumOp: _einsum,
    ops.IfOp: _if,
    ops.PReluOp: _prelu,
    ops.RangeOp: _range,
    ops.ResizeOp: _resize,
    ops.SliceOp: _slice,
    ops.STFTOp: _stft,
    ops.YieldOp: _yield,
}
