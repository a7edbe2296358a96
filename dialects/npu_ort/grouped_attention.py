"""Attention in which several heads share their keys and values, and those are kept in a cache."""

from collections.abc import Sequence

from ..npu import (
    BoolProperty,
    FloatProperty,
    Input,
    IntProperty,
    OpError,
    OptionalInput,
    StringProperty,
    ops,
)
from ..npu.dtypes import F32, I64
from ..npu.ops.common.checks import require_positive
from ..npu.ops.expansion import ExpandingOp
from ..npu.ops.terms import Builder, Size, Term
from .common import INT32, MICROSOFT, UP_TO_F32, require_together
from .heads import LOWEST, MADE_OF, check_past, join_heads, scaled, split_heads, where
from .rotary import angles_at, rotate

__all__ = ["GroupQueryAttentionOp"]


class GroupQueryAttentionOp(ExpandingOp):
    """A decoder's attention, in which `num_heads` heads share `kv_num_heads` keys and values.

    `query`, `key` and `value` are [batch, tokens, heads * size]; without the other two, `query` holds all
    three side by side. `seqlens_k` is each sample's length, new tokens included, less 1, and
    `total_sequence_length` is the greatest length. The optional results are the caches,
    [batch, heads, slots, size]: each sample's past, its new tokens, and then zeros. They have as many slots
    as the past has, or `total_sequence_length` if that is more.

    `do_rotary` first turns the queries and the new keys as `npu_ort.rotary_embedding` does. A token sees
    itself and those before it, at most `local_window_size` in all, or with `causal = false` every token.
    Scores are limited to `softcap * tanh(score / softcap)`. `head_sink`, or 0 with `smooth_softmax = 1`,
    is the score of one more key, whose value is 0. With a window, the results for padding are arbitrary.
    """

    name = "npu_ort.group_query_attention"
    onnx_type = (MICROSOFT, "GroupQueryAttention")
    owner_mixes_types = True
    query = Input(UP_TO_F32)
    key = OptionalInput(UP_TO_F32)
    value = OptionalInput(UP_TO_F32)
    past_key = OptionalInput(UP_TO_F32)
    past_value = OptionalInput(UP_TO_F32)
    seqlens_k = Input(INT32, shared=False)
    total_sequence_length = Input(INT32, shared=False)
    cos_cache = OptionalInput(UP_TO_F32)
    sin_cache = OptionalInput(UP_TO_F32)
    position_ids = OptionalInput(frozenset({I64}), shared=False)
    attention_bias = OptionalInput(UP_TO_F32)
    head_sink = OptionalInput(UP_TO_F32)
    num_heads = IntProperty()
    kv_num_heads = IntProperty()
    scale = FloatProperty(0.0)
    softcap = FloatProperty(0.0)
    causal = BoolProperty(True)
    local_window_size = IntProperty(-1)
    do_rotary = BoolProperty(False)
    rotary_interleaved = BoolProperty(False)
    smooth_softmax = IntProperty(-1, choices=(-1, 0, 1))
    # onnxruntime spells out these defaults when it saves a model. Other values are forms that we lack.
    qk_output = IntProperty(0, choices=(0,))
    sliding_window_cache = IntProperty(0, choices=(0,))
    k_quant_type = StringProperty("NONE", choices=("NONE",))
    v_quant_type = StringProperty("NONE", choices=("NONE",))
    qk_norm_epsilon = FloatProperty(1e-6)
    result_range = (1, 3)
    precision = "matrix"
    made_of = MADE_OF

    def expand(
        self,
        build: Builder,
        query: Term,
        key: Term | None,
        value: Term | None,
        past_key: Term | None,
        past_value: Term | None,
        last: Term,
        total: Term,
        cos: Term | None,
        sin: Term | None,
        position_ids: Term | None,
        bias: Term | None,
        sink: Term | None,
    ) -> Sequence[Term]:
        check_past(self, past_key, past_value)
        query, key, value = self._by_heads(query.ranked(3, "'query'"), key, value)
        tokens, total = query.size(2), total.cast(I64).reshape(1)
        lengths = last.cast(I64).reshape(query.size(0), 1) + 1
        # A first prompt may be padded, and so longer than a sample.
        past_lengths = build.add(ops.MaxOp, lengths - tokens, lengths.like(0))
        positions = past_lengths + build.count_to(tokens)
        if self.do_rotary:
            if cos is None or sin is None:
                raise OpError("'do_rotary' needs 'cos_cache' and 'sin_cache'")
            places = _given_positions(position_ids, tokens, total) if position_ids else positions
            angles = angles_at(places, cos.ranked(2, "'cos_cache'"), sin, 1)
            query, key = (
                rotate(x, *angles, interleaved=self.rotary_interleaved).having(x.shape) for x in (query, key)
            )
        if past_key and past_value:
            past_key = past_key.ranked(4, "'past_key'")
            cache = _Cache(past_key, key, past_lengths, total)
            key, value = cache.updated(past_key, key), cache.updated(past_value, value)
        scores = self._scores(query, key, bias)
        scores = where(self._hidden(build.count_to(key.size(2)), positions, lengths), LOWEST, scores)
        weights = self._softmax(scores, sink).cast(value.dtype)
        output = join_heads(self._by_groups(weights, value))
        return output.having((query.shape[0], query.shape[2], output.shape[2])), key, value

    def _by_heads(self, query: Term, key: Term | None, value: Term | None) -> list[Term]:
        """The queries, keys and values, each as [batch, heads, tokens, size]."""
        require_together(key=key, value=value)
        heads, groups = self.num_heads, self.kv_num_heads
        require_positive(groups, "'kv_num_heads'")
        if heads % groups:
            raise OpError(f"{heads} heads don't divide into {groups} groups")
        if key is None or value is None:
            return split_heads(query, heads + 2 * groups).split(1, heads, groups, groups)
        if key.fact.shape is not None and key.shape[1:2] == (0,):
            raise OpError("an empty 'key', by which a layer reads another's cache, isn't covered")
        query = split_heads(query, heads)
        shape = (query.shape[0], groups, *query.shape[2:])
        return [
            query,
            *(split_heads(x.ranked(3, "a key or a value"), groups).having(shape) for x in (key, value)),
        ]

    def _by_groups(self, x: Term, shared: Term) -> Term:
        """`x @ shared`, where `shared` has one matrix for each group of heads, and isn't copied for each."""
        if self.num_heads == self.kv_num_heads:
            return x @ shared
        tokens = x.size(2)
        stacked = x.reshape(0, self.kv_num_heads, self.num_heads // self.kv_num_heads * tokens, 0)
        return (stacked @ shared).reshape(0, self.num_heads, tokens, 0)

    def _scores(self, query: Term, key: Term, bias: Term | None) -> Term:
        build = query.build
        scores = self._by_groups(scaled(query, self.scale), key.transpose(0, 1, 3, 2)).widened()
        if self.softcap > 0:
            scores = self.softcap * build.add(ops.TanhOp, scores / self.softcap)
        if bias is None:
            return scores
        # The bias has a column for each token, and a cache may have more slots.
        bias = bias.ranked(4, "'attention_bias'")
        spare = build.vector(*[0] * 7, key.size(2) - bias.size(3))
        return (scores + build.add(ops.PadOp, bias, spare).widened()).having(scores.shape)

    def _hidden(self, slots: Term, positions: Term, lengths: Term) -> Term:
        """Which `slots` each token doesn't see, in a shape that broadcasts to the scores."""
        build, own = slots.build, positions.unsqueeze(1, 3)
        window = self.local_window_size
        if window != -1 and (window < 1 or not self.causal):
            raise OpError("'local_window_size' must be -1, or else positive and with 'causal'")
        last = lengths.unsqueeze(2, 3) - 1
        if not self.causal:
            return slots > last
        is_late = slots > build.add(ops.MinOp, own, last)
        return is_late if window < 0 else is_late | (slots < own - (window - 1))

    def _softmax(self, scores: Term, sink: Term | None) -> Term:
        build = scores.build
        if sink is None and self.smooth_softmax != 1:
            return build.add(ops.SoftmaxOp, scores)
        score = sink.widened().reshape(self.num_heads, 1, 1) if sink else build.constant(0, F32)
        column = build.add(ops.ExpandOp, score, build.vector(*map(scores.size, range(3)), 1))
        weights = build.add(ops.SoftmaxOp, build.concat(3, column, scores))
        return weights.slice(3, 1).having(scores.shape)


def _given_positions(ids: Term, tokens: Size, total: Term) -> Term:
    """`ids`, except that in a first prompt every sample counts up from the very first of them."""
    build, ids = ids.build, ids.ranked(2, "'position_ids'")
    counted = ids.slice(0, 0, 1).slice(1, 0, 1) + build.count_to(tokens)
    return where(total > tokens, ids.slice(1, 0, tokens), counted)


class _Cache:
    """Where each slot of an updated cache comes from. The keys and the values share that."""

    def __init__(self, past: Term, new: Term, past_lengths: Term, total: Term) -> None:
        build, old_slots, tokens = past.build, past.size(2), new.size(2)
        self._past_shape = (*new.shape[:2], past.shape[2], new.shape[3])
        slots = build.count_to(build.add(ops.MaxOp, total, build.vector(old_slots)))
        self._is_used = (slots < past_lengths + tokens).unsqueeze(1, 3)
        among_new = build.add(ops.MinOp, slots - past_lengths, build.vector(tokens - 1))
        first_rows = (build.count_to(new.size(0)) * (old_slots + tokens)).unsqueeze(1)
        self._rows = first_rows + where(slots < past_lengths, slots, among_new + old_slots)

    def updated(self, past: Term, new: Term) -> Term:
        """Each sample's `past` tokens, then its `new` ones, then zeros."""
        both = past.build.concat(2, past.having(self._past_shape), new).transpose(0, 2, 1, 3)
        # With the samples laid end to end, a plain gather picks the rows of all.
        rows = both.reshape(new.size(0) * both.size(1), new.size(1), new.size(3))
        return where(self._is_used, rows.gather(0, self._rows).transpose(0, 2, 1, 3), 0)
