"""Rotary position embedding."""

from collections.abc import Sequence

import numpy as np

from ..npu import BoolProperty, Fact, FloatProperty, Inference, Input, IntProperty, OpError
from ..npu.dtypes import I64
from ..npu.ops.expansion import ExpandingOp
from ..npu.ops.terms import Builder, Size, Term
from .common import MICROSOFT, UP_TO_F32

__all__ = ["RotaryEmbeddingOp"]


class RotaryEmbeddingOp(ExpandingOp):
    """Turns pairs of each head's channels by the angles that the two caches list for a token's position.

    `input` is [batch, tokens, heads * size] or [batch, heads, tokens, size]. `position_ids` is
    [batch, tokens], or else holds just the first token's position. A pair is two neighbours if `interleaved`,
    and otherwise one channel from each half. A `rotary_embedding_dim` turns only that many channels.
    """

    name = "npu_ort.rotary_embedding"
    onnx_type = (MICROSOFT, "RotaryEmbedding")
    input = Input(UP_TO_F32)
    position_ids = Input(frozenset({I64}), shared=False)
    cos_cache = Input(UP_TO_F32)
    sin_cache = Input(UP_TO_F32)
    interleaved = BoolProperty(False)
    num_heads = IntProperty(0)
    rotary_embedding_dim = IntProperty(0)
    is_packed_batching = IntProperty(0, choices=(0,))
    scale = FloatProperty(1.0)
    made_of = ("mul", "add", "sub")

    def expand(self, build: Builder, x: Term, positions: Term, cos: Term, sin: Term) -> Term:
        if self.scale != 1:
            raise OpError(f"'scale' must be 1, not {self.scale}")
        if self.rotary_embedding_dim and self.num_heads < 1:
            raise OpError("'rotary_embedding_dim' needs 'num_heads'")
        x.fact.require_rank("'input'", 3, 4)
        cos = cos.ranked(2, "'cos_cache'")
        turned = 2 * cos.shape[1]
        if self.rotary_embedding_dim:
            build.facts.equal(
                self.rotary_embedding_dim, turned, "'rotary_embedding_dim' and twice the angles"
            )
        token_axis = x.rank - 2
        if positions.rank < 2:
            positions = (positions.reshape(1) + build.count_to(x.size(token_axis))).unsqueeze(0)
        heads = x if x.rank == 4 else x.reshape(0, 0, *self._heads(x.size(2), cos.size(1)))
        if not self.rotary_embedding_dim:
            heads = heads.having((*heads.shape[:3], turned))
        angles = angles_at(positions.ranked(2, "'position_ids'"), cos, sin, 1 if x.rank == 4 else 2)
        rotated = rotate(heads, *angles, interleaved=self.interleaved)
        return (rotated if x.rank == 4 else rotated.reshape(0, 0, x.size(2))).having(x.shape)

    def _heads(self, channels: Size, angles: Size) -> tuple[Size, Size]:
        """The number of heads, and the size of each."""
        if self.num_heads > 0:
            return self.num_heads, channels // self.num_heads
        return channels // (2 * angles), 2 * angles

    def infer_roughly(self, facts: Inference, x: Fact, *rest: Fact) -> Sequence[Fact]:
        return [x.reshaped(x.shape)]


def angles_at(positions: Term, cos: Term, sin: Term, head_axis: int) -> tuple[Term, Term]:
    """The rows of both caches at `positions`, which are [batch, tokens], with an axis for the heads."""
    places = positions.unsqueeze(head_axis)
    return cos.gather(0, places), sin.having(cos.fact.shape).gather(0, places)


def rotate(x: Term, cos: Term, sin: Term, *, interleaved: bool) -> Term:
    """`x`, of rank 4, with its first channels turned in pairs: a pair for each channel of `cos`."""
    build, half = x.build, cos.size(3)
    rest: list[Term] = []
    if x.shape[3] != 2 * cos.shape[3]:
        x, *rest = x.split(3, 2 * half, x.size(3) - 2 * half)
    if interleaved:
        # Picking neighbours by their indices needs no fifth axis.
        channels = np.arange(2 * cos.static_size(3))
        pairs, signs = build.constant(channels // 2), build.constant(channels % 2 * 2 - 1, x.dtype)
        partners = x.gather(3, build.constant(channels ^ 1))
        return build.concat(3, x * cos.gather(3, pairs) + partners * (sin.gather(3, pairs) * signs), *rest)
    real, imaginary = x.split(3, half, half)
    return build.concat(3, real * cos - imaginary * sin, imaginary * cos + real * sin, *rest)
