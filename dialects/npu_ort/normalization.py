"""Layer normalisation, alone or fused with what comes before it."""

from collections.abc import Sequence

from ..npu import FloatProperty, Input, IntProperty, OptionalInput, ops
from ..npu.dtypes import F16, F32, I32
from ..npu.ops.expansion import ExpandingOp
from ..npu.ops.terms import Builder, Term
from .common import INT32, MICROSOFT, UP_TO_F32, UP_TO_F64, plus, require_together

__all__ = [
    "EmbedLayerNormalizationOp",
    "LayerNormalizationOp",
    "SimplifiedLayerNormalizationOp",
    "SkipLayerNormalizationOp",
    "SkipSimplifiedLayerNormalizationOp",
]

_F16_OR_F32 = frozenset({F16, F32})


class _NormalizationOp(ExpandingOp):
    precision = "sensitive"
    made_of = ops.LayerNormalizationOp.made_of


class _TrailingAxesOp(_NormalizationOp):
    x = Input(UP_TO_F64)
    scale = Input(UP_TO_F64)
    axis = IntProperty(-1)
    epsilon = FloatProperty(1e-5)
    stash_type = IntProperty(1, choices=(1,))
    owner_mixes_types = True


class LayerNormalizationOp(_TrailingAxesOp):
    """`npu.layer_normalization`, as onnxruntime writes it below opset 17, where ONNX lacks it.

    From opset 17 on, the node that export writes is the standard one.
    """

    name = "npu_ort.layer_normalization"
    onnx_type = ("", "LayerNormalization")
    bias = OptionalInput(UP_TO_F64)
    result_range = (1, 3)

    def expand(self, build: Builder, x: Term, scale: Term, bias: Term | None) -> Sequence[Term]:
        return _standardized(build, x, scale, bias, self.axis, self.epsilon)


class SimplifiedLayerNormalizationOp(_TrailingAxesOp):
    """`npu.rms_normalization`. The optional result is the inverse of the root mean square, in f32."""

    name = "npu_ort.simplified_layer_normalization"
    onnx_type = ("", "SimplifiedLayerNormalization")
    made_of = ops.RMSNormalizationOp.made_of
    result_range = (1, 2)

    def expand(self, build: Builder, x: Term, scale: Term) -> Sequence[Term | None]:
        normalized = build.add(ops.RMSNormalizationOp, x, scale, axis=self.axis, epsilon=self.epsilon)
        return normalized, _inverse_rms(build, x, self.axis, self.epsilon) if build.wants(1) else None


class _SkipOp(_NormalizationOp):
    input = Input(UP_TO_F32)
    skip = Input(UP_TO_F32)
    gamma = Input(UP_TO_F32)
    epsilon = FloatProperty(1e-12)
    result_range = (1, 4)

    def total(self, input: Term, skip: Term, bias: Term | None) -> Term:
        """`input + skip + bias`, which has the shape of `input`."""
        input.fact.require_rank("'input'", 2, 3)
        return plus(input + skip, bias).having(input.fact.shape)


class SkipLayerNormalizationOp(_SkipOp):
    """`layer_normalization(input + skip + bias, gamma, beta)` along the last axis.

    The optional results are the mean and the inverse standard deviation, in f32, and the sum.
    """

    name = "npu_ort.skip_layer_normalization"
    onnx_type = (MICROSOFT, "SkipLayerNormalization")
    beta = OptionalInput(UP_TO_F32)
    bias = OptionalInput(UP_TO_F32)

    def expand(
        self, build: Builder, input: Term, skip: Term, gamma: Term, beta: Term | None, bias: Term | None
    ) -> Sequence[Term | None]:
        total = self.total(input, skip, bias)
        normalized, *statistics = _standardized(build, total, gamma, beta, -1, self.epsilon)
        return normalized, *(statistics or (None, None)), total


class SkipSimplifiedLayerNormalizationOp(_SkipOp):
    """`rms_normalization(input + skip + bias, gamma)` along the last axis.

    The optional results are a mean of 0 and the inverse of the root mean square, in f32, and the sum.
    """

    name = "npu_ort.skip_simplified_layer_normalization"
    onnx_type = (MICROSOFT, "SkipSimplifiedLayerNormalization")
    bias = OptionalInput(UP_TO_F32)
    made_of = ops.RMSNormalizationOp.made_of

    def expand(
        self, build: Builder, input: Term, skip: Term, gamma: Term, bias: Term | None
    ) -> Sequence[Term | None]:
        total = self.total(input, skip, bias)
        normalized = build.add(ops.RMSNormalizationOp, total, gamma, epsilon=self.epsilon)
        if not (build.wants(1) or build.wants(2)):
            return normalized, None, None, total
        inverse = _inverse_rms(build, total, -1, self.epsilon)
        mean = build.add(ops.ExpandOp, inverse.like(0), build.add(ops.ShapeOp, inverse))
        return normalized, mean.having(inverse.fact.shape), inverse, total


class EmbedLayerNormalizationOp(_NormalizationOp):
    """BERT's first layer: `layer_normalization` of the sum of each token's three embeddings.

    Without `position_ids` the positions count from 0. The optional results are the number of ones in each
    row of `mask`, or 0 without a mask, and the sum.
    """

    name = "npu_ort.embed_layer_normalization"
    onnx_type = (MICROSOFT, "EmbedLayerNormalization")
    input_ids = Input(INT32, shared=False)
    segment_ids = OptionalInput(INT32, shared=False)
    word_embedding = Input(_F16_OR_F32)
    position_embedding = Input(_F16_OR_F32)
    segment_embedding = OptionalInput(_F16_OR_F32)
    gamma = Input(_F16_OR_F32)
    beta = Input(_F16_OR_F32)
    mask = OptionalInput(INT32, shared=False)
    position_ids = OptionalInput(INT32, shared=False)
    epsilon = FloatProperty(1e-12)
    mask_index_type = IntProperty(1, choices=(0, 1))
    result_range = (1, 3)

    def expand(
        self,
        build: Builder,
        ids: Term,
        segment_ids: Term | None,
        words: Term,
        positions: Term,
        segments: Term | None,
        gamma: Term,
        beta: Term,
        mask: Term | None,
        position_ids: Term | None,
    ) -> Sequence[Term]:
        require_together(segment_ids=segment_ids, segment_embedding=segments)
        ids, words = ids.ranked(2, "'input_ids'"), words.ranked(2, "'word_embedding'")
        places = position_ids or build.count_to(ids.size(1))
        total = words.gather(0, ids) + positions.gather(0, places)
        if segments and segment_ids:
            total += segments.gather(0, segment_ids.having(ids.shape))
        total = total.having((*ids.shape, words.shape[1]))
        normalized = build.add(ops.LayerNormalizationOp, total, gamma, beta, epsilon=self.epsilon)
        return normalized, self._lengths(build, ids, mask).having(ids.shape[:1]), total

    def _lengths(self, build: Builder, ids: Term, mask: Term | None) -> Term:
        if mask is None:
            return build.add(ops.ExpandOp, ids.like(0), build.vector(ids.size(0)))
        ones = mask.having(ids.shape).equals(1).cast(I32)
        return build.add(ops.ReduceSumOp, ones, build.constant([1]), keepdims=False)


def _standardized(
    build: Builder, x: Term, scale: Term, bias: Term | None, axis: int, epsilon: float
) -> list[Term]:
    """The result of a layer normalisation, and its two statistics if results 1 or 2 are wanted."""
    results = 3 if build.wants(1) or build.wants(2) else 1
    properties = {"axis": axis, "epsilon": epsilon}
    return build.add_op(ops.LayerNormalizationOp, [x, scale, bias], properties, results)


def _inverse_rms(build: Builder, x: Term, axis: int, epsilon: float) -> Term:
    """`1 / sqrt(mean(x * x) + epsilon)` over the axes from `axis` on, in f32."""
    wide = x.widened()
    axes = build.constant(range(axis, 0 if axis < 0 else x.rank))
    return (1 / build.add(ops.SqrtOp, build.add(ops.ReduceMeanOp, wide * wide, axes) + epsilon)).cast(F32)
