"""Attention in which each head has keys and values of its own."""

from collections.abc import Sequence

from ..npu import (
    BoolProperty,
    Fact,
    FloatProperty,
    Inference,
    Input,
    IntProperty,
    IntsProperty,
    OpError,
    OptionalInput,
    ops,
)
from ..npu.dtypes import I64
from ..npu.inference import UNRANKED
from ..npu.ops.expansion import ExpandingOp
from ..npu.ops.terms import Builder, Size, Term
from .common import INT32, MICROSOFT, UP_TO_F32, plus
from .heads import LOWEST, MADE_OF, check_past, join_heads, scaled, split_heads, where

__all__ = ["AttentionOp", "MultiHeadAttentionOp"]


class _MaskedAttentionOp(ExpandingOp):
    num_heads = IntProperty()
    scale = FloatProperty(0.0)
    mask_filter_value = FloatProperty(-10000.0)
    unidirectional = BoolProperty(False)
    precision = "matrix"
    made_of = MADE_OF

    def attend(
        self, query: Term, key: Term, value: Term, past_length: Size, mask: Term | None, bias: Term | None
    ) -> Term:
        """`softmax(scale * query @ key^T + mask + bias) @ value`, with the heads joined."""
        build = query.build
        # The masks are too large for a narrow type to keep the scores beside them.
        scores = (scaled(query, self.scale) @ key.transpose(0, 1, 3, 2)).widened()
        keys = build.count_to(key.size(2))
        penalty = mask and self._penalty(mask, query, keys, past_length)
        if self.unidirectional:
            penalty = where(_in_future(query, keys, past_length), LOWEST, penalty or 0)
        if bias is not None:
            penalty = plus(bias.ranked(4, "'attention_bias'").widened(), penalty)
        weights = build.add(ops.SoftmaxOp, plus(scores, penalty).having(scores.shape))
        return join_heads(weights.cast(value.dtype) @ value)

    def _penalty(self, mask: Term, query: Term, keys: Term, past_length: Size) -> Term:
        """What `mask` adds to the scores: `mask_filter_value` at each key that it hides."""
        mask.fact.require_rank("the mask", 1, 4)
        if mask.rank == 1:
            return where(_outside_spans(mask, query, keys), self.mask_filter_value, 0)
        if mask.rank == 4:
            mask = mask.slice(2, past_length, past_length + query.size(2)).slice(3, 0, keys.size(0))
        is_hidden = mask < 1
        if mask.rank == 2 and mask.shape[1] != keys.shape[0]:
            # One column treats all keys alike, and a penalty on them all would only round their scores.
            is_hidden &= mask.build.vector(mask.size(1)) > 1
        if mask.rank < 4:
            is_hidden = is_hidden.unsqueeze(*range(1, 5 - mask.rank))
        return where(is_hidden, self.mask_filter_value, 0)


def _in_future(query: Term, keys: Term, past_length: Size) -> Term:
    """Which `keys` come after each query. The last query sees all, however many there are."""
    build, tokens = query.build, query.size(2)
    rows = build.count_to(tokens).unsqueeze(1)
    is_later = keys > rows + past_length
    if keys.shape[0] == build.dim(past_length) + query.shape[2]:
        return is_later
    return is_later & (rows < tokens - 1)


def _outside_spans(bounds: Term, query: Term, keys: Term) -> Term:
    """Which `keys` are padding. `bounds` lists each sample's end and, if twice as long, then each start."""
    build, batch = bounds.build, query.size(0)
    length, samples = bounds.shape[0], query.shape[0]
    bounds = bounds.cast(I64).unsqueeze(1, 2, 3)
    is_late = keys > (bounds if length == samples else bounds.slice(0, 0, batch)) - 1
    if length == samples or build.facts.differ(length, 2 * samples):
        return is_late
    if length == 2 * samples:
        starts = bounds.slice(0, batch)
    else:
        has_starts = build.vector(bounds.size(0)).equals(2 * batch)
        starts = where(has_starts, build.concat(0, bounds, bounds).slice(0, batch, 2 * batch), 0)
    return is_late | (keys < starts)


def _after(past: Term | None, new: Term) -> Term:
    """The keys or values of the `past` tokens, and then the `new` ones."""
    if past is None:
        return new
    batch, heads, tokens, size = new.shape
    past = past.ranked(4, "the past")
    past = past.having((batch, heads, past.shape[2], size))
    return new.build.concat(2, past, new).having((batch, heads, past.shape[2] + tokens, size))


class AttentionOp(_MaskedAttentionOp):
    """Self-attention over `input @ weights + bias`, which holds the queries, keys and values side by side.

    `input` is [batch, tokens, channels]. `past` and the optional second result hold the keys and then the
    values, as [2, batch, heads, tokens, size]. A `scale` of 0 stands for `1 / sqrt(size)`.

    A key that `mask_index` hides has `mask_filter_value` added to its score. A mask of rank 2, 3 or 4 hides
    the keys where it is 0. One of rank 1 lists where each sample ends, and may then list where each starts.
    """

    name = "npu_ort.attention"
    onnx_type = (MICROSOFT, "Attention")
    input = Input(UP_TO_F32)
    weights = Input(UP_TO_F32)
    bias = OptionalInput(UP_TO_F32)
    mask_index = OptionalInput(INT32, shared=False)
    past = OptionalInput(UP_TO_F32)
    attention_bias = OptionalInput(UP_TO_F32)
    qkv_hidden_sizes = IntsProperty(())
    do_rotary = IntProperty(0, choices=(0,))
    past_present_share_buffer = IntProperty(0, choices=(0,))
    result_range = (1, 2)

    def expand(
        self,
        build: Builder,
        x: Term,
        weights: Term,
        bias: Term | None,
        mask: Term | None,
        past: Term | None,
        attention_bias: Term | None,
    ) -> Sequence[Term | None]:
        if len(self.qkv_hidden_sizes) not in (0, 3):
            raise OpError(f"'qkv_hidden_sizes' must list 3 sizes, not {len(self.qkv_hidden_sizes)}")
        x, weights = x.ranked(3, "'input'"), weights.ranked(2, "'weights'")
        widths = self.qkv_hidden_sizes or [weights.size(1) // 3] * 3
        parts = plus(x @ weights, bias).split(2, *widths)
        query, key, value = (split_heads(part, self.num_heads) for part in parts)
        past_length = 0
        if past is not None:
            past = past.ranked(5, "'past'")
            past_length = past.having((2, *past.shape[1:])).size(3)
            key, value = (
                _after(past.gather(0, build.constant(i)), new) for i, new in enumerate((key, value))
            )
        output = self.attend(query, key, value, past_length, mask, attention_bias)
        return output, build.add(ops.PackOp, key, value, axis=0) if build.wants(1) else None

    def infer_roughly(
        self,
        facts: Inference,
        x: Fact,
        weights: Fact,
        bias: Fact | None,
        mask: Fact | None,
        *rest: Fact | None,
    ) -> Sequence[Fact]:
        if mask is None:
            return super().infer_roughly(facts, x)
        return self.infer(facts, x, weights, bias, None, *rest)


class MultiHeadAttentionOp(_MaskedAttentionOp):
    """Attention of `query` to `key` and `value`, each [batch, tokens, heads * size], after adding `bias`.

    `key` and `value` may also be [batch, heads, tokens, size], and then take no bias. Without `value`,
    `key` is [batch, tokens, heads, 2, size]; without either, `query` is [batch, tokens, heads, 3, size].
    The optional results are the keys and the values, past ones included. The masks and `scale` are those of
    `npu_ort.attention`.
    """

    name = "npu_ort.multi_head_attention"
    onnx_type = (MICROSOFT, "MultiHeadAttention")
    query = Input(UP_TO_F32)
    key = OptionalInput(UP_TO_F32)
    value = OptionalInput(UP_TO_F32)
    bias = OptionalInput(UP_TO_F32)
    key_padding_mask = OptionalInput(INT32, shared=False)
    attention_bias = OptionalInput(UP_TO_F32)
    past_key = OptionalInput(UP_TO_F32)
    past_value = OptionalInput(UP_TO_F32)
    result_range = (1, 3)

    def expand(
        self,
        build: Builder,
        query: Term,
        key: Term | None,
        value: Term | None,
        bias: Term | None,
        mask: Term | None,
        attention_bias: Term | None,
        past_key: Term | None,
        past_value: Term | None,
    ) -> Sequence[Term]:
        check_past(self, past_key, past_value)
        query, key, value = self._by_heads(query, key, value, bias)
        batch, heads, _, size = query.shape
        key = _after(past_key, key.having((batch, heads, key.shape[2], size)))
        value = _after(past_value, value).having((*key.shape[:3], value.shape[3]))
        past_length = past_key.size(2) if past_key else 0
        return self.attend(query, key, value, past_length, mask, attention_bias), key, value

    def _by_heads(self, query: Term, key: Term | None, value: Term | None, bias: Term | None) -> list[Term]:
        """The queries, keys and values with their biases, each as [batch, heads, tokens, size]."""
        if key is None and value is not None:
            raise OpError("'value' needs 'key'")
        if key is None:
            parts = _unpacked(query.ranked(5, "a packed 'query'"), 3)
        elif value is None:
            parts = [query.ranked(3, "'query'"), *_unpacked(key.ranked(5, "a packed 'key'"), 2)]
        else:
            key.fact.require_rank("'key'", 3, 4)
            parts = [query.ranked(3, "'query'"), key, value.ranked(key.rank, "'value'")]
        if bias is not None:
            width = parts[0].size(2)
            biases = bias.split(0, width, width, bias.size(0) - 2 * width)
            parts = [part + own if part.rank == 3 else part for part, own in zip(parts, biases)]
        return [split_heads(part, self.num_heads) if part.rank == 3 else part for part in parts]

    def infer_roughly(self, facts: Inference, *operands: Fact | None) -> Sequence[Fact]:
        query, _, _, _, mask, *rest = operands
        assert query is not None
        if mask is not None:
            return self.infer(facts, *operands[:4], None, *rest)
        batch, tokens = (query.shape or facts.unknowns(2, UNRANKED))[:2]
        states = [(batch, self.num_heads, *facts.unknowns(2, UNRANKED)) for _ in self.results[1:]]
        return [query.reshaped(shape) for shape in [(batch, tokens, facts.unknown(UNRANKED)), *states]]


def _unpacked(packed: Term, number: int) -> list[Term]:
    """The parts of [batch, tokens, heads, `number`, size], each as [batch, tokens, heads * size]."""
    packed = packed.having((*packed.shape[:3], number, packed.shape[4]))
    return [part.reshape(0, 0, packed.size(2) * packed.size(4)) for part in packed.split(3, *[1] * number)]
