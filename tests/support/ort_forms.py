"""One-node models of onnxruntime's own ops: each form that `npu_ort` covers, with inputs for it."""

import zlib
from typing import NamedTuple

import numpy as np
from onnx import helper, numpy_helper

B, S, N, H, P = 2, 3, 4, 16, 5
"""Batch, new tokens, heads, the size of a head, and past tokens."""
D = N * H
DEFAULT_DOMAIN = ("LayerNormalization", "SimplifiedLayerNormalization")


class Form(NamedTuple):
    """An operand is an array, the shape of random floats, or None. In `outputs` a `_` is a skipped one."""

    op_type: str
    operands: tuple
    outputs: str
    attributes: dict

    def arrays(self, dtype=np.float32):
        random = np.random.default_rng(zlib.crc32(self.op_type.encode()))
        return {
            f"in{i}": (random.normal(size=x) / 2).astype(dtype) if isinstance(x, tuple) else x
            for i, x in enumerate(self.operands)
            if x is not None
        }

    def model(self, arrays, declare=lambda name, array: array.shape, constants=(), opset=16):
        """`declare` gives an input's shape. The arrays named in `constants` become initializers."""
        domain = "" if self.op_type in DEFAULT_DOMAIN else "com.microsoft"
        inputs = ["" if x is None else f"in{i}" for i, x in enumerate(self.operands)]
        outputs = ["" if mark == "_" else f"out{i}" for i, mark in enumerate(self.outputs)]
        node = helper.make_node(self.op_type, inputs, outputs, domain=domain or None, **self.attributes)
        fed = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), declare(name, x))
            for name, x in arrays.items()
            if name not in constants
        ]
        given = [helper.make_empty_tensor_value_info(name) for name in outputs if name]
        weights = [numpy_helper.from_array(arrays[name], name) for name in constants]
        opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(
            helper.make_graph([node], "g", fed, given, weights), opset_imports=opsets, ir_version=10
        )


def form(op_type, *operands, outputs="x", **attributes):
    return Form(op_type, operands, outputs, attributes)


def ints(*values):
    return np.array(values, np.int32)


def mask(*shape):
    """Zeros and ones, with a key for every query to see."""
    bits = np.random.default_rng(len(shape)).integers(0, 2, shape, np.int32)
    bits[..., 0] = 1
    return bits


def attention(*rest, bias=(3 * D,), **options):
    return form("Attention", (B, S, 6), (6, 3 * D), bias, *rest, num_heads=N, **options)


def mha(*operands, **options):
    return form("MultiHeadAttention", *operands, num_heads=N, **options)


def gqa(lengths, *rest, tokens=S, slots=P, groups=2, size=H, packed=False, outputs="xxx", **options):
    batch = len(lengths)
    new = [(batch, tokens, heads * size) for heads in (N, groups, groups)]
    if packed:
        new = [(batch, tokens, (N + 2 * groups) * size), None, None]
    past = [None if slots is None else (batch, groups, slots, size)] * 2
    sizes = ints(*lengths) - 1, np.array(max(lengths), np.int32)
    options |= {"num_heads": N, "kv_num_heads": groups}
    return form("GroupQueryAttention", *new, *past, *sizes, *rest, outputs=outputs, **options)


def conv(*rest, **options):
    return form("FusedConv", (1, 4, 5, 5), (6, 4 // options.get("group", 1), 3, 3), *rest, **options)


def embed(*rest, segments=True, **options):
    ids, kinds = ints([4, 0, 2], [1, 1, 3]), ints([0, 0, 1], [1, 0, 1]) if segments else None
    tables = (5, 8), (6, 8), (2, 8) if segments else None
    return form("EmbedLayerNormalization", ids, kinds, *tables, (8,), (8,), *rest, **options)


X, ROW = (B, S, 8), (8,)
QKV, STATE, CROSS = [(B, S, D)] * 3, (B, N, P, H), [(B, S, D), (B, P, D), (B, P, D)]
POSITIONS = np.array([[3, 4, 5], [7, 0, 2]])
ANGLES, FEW_ANGLES = [(12, H // 2)] * 2, [(12, H // 4)] * 2

FORMS = {
    "gelu": form("Gelu", X),
    "bias_gelu": form("BiasGelu", X, ROW),
    "fast_gelu": form("FastGelu", X),
    "fast_gelu_bias": form("FastGelu", X, ROW),
    "quick_gelu": form("QuickGelu", X),
    "quick_gelu_as_swish": form("QuickGelu", X, alpha=1.0),
    "layer_norm": form("LayerNormalization", X, ROW),
    "layer_norm_statistics": form(
        "LayerNormalization", X, X[1:], X[1:], outputs="xxx", axis=1, epsilon=0.1, stash_type=1
    ),
    "rms_norm": form("SimplifiedLayerNormalization", X, ROW),
    "rms_norm_inverse": form(
        "SimplifiedLayerNormalization", X, X[1:], outputs="xx", axis=1, epsilon=0.1, stash_type=1
    ),
    "skip_norm": form("SkipLayerNormalization", X, X, ROW),
    "skip_norm_sum": form("SkipLayerNormalization", X, X[1:], ROW, ROW, ROW, outputs="x__x", epsilon=0.1),
    "skip_norm_statistics": form("SkipLayerNormalization", X, (1, S, 8), ROW, None, ROW, outputs="xxxx"),
    "skip_rms_norm": form("SkipSimplifiedLayerNormalization", X[1:], X[1:], ROW),
    "skip_rms_norm_sum": form(
        "SkipSimplifiedLayerNormalization", X, X, ROW, ROW, outputs="x__x", epsilon=0.1
    ),
    "skip_rms_norm_statistics": form("SkipSimplifiedLayerNormalization", X, X, ROW, outputs="xxx"),
    "embed": embed(ints([1, 1, 0], [1, 0, 1]), outputs="xx", epsilon=0.1, mask_index_type=1),
    "embed_no_mask": embed(outputs="xx"),
    "embed_positions": embed(None, ints([5, 2, 3]), segments=False, outputs="xxx"),
    "conv": conv(),
    "conv_relu": conv(
        (6,), activation="Relu", pads=[1, 0, 1, 2], strides=[2, 1], kernel_shape=[3, 3], group=2
    ),
    "conv_sum": conv(None, (1, 6, 5, 5), activation="Tanh", auto_pad="SAME_UPPER"),
    "conv_sigmoid": conv((6,), (1, 6, 1, 3), activation="Sigmoid", dilations=[2, 1]),
    "conv_clip": conv(activation="Clip", activation_params=[-0.5, 1.0]),
    "conv_leaky": conv(activation="LeakyRelu", activation_params=[0.3]),
    "conv_hard_sigmoid": conv(activation="HardSigmoid", activation_params=[0.3, 0.4]),
    "conv_hard_swish": conv(activation="HardSwish"),
    "product": form("FusedMatMul", X, (8, 5), alpha=0.25),
    "product_transposed": form("FusedMatMul", (B, 8, S), (5, 8), transA=1, transB=1),
    "product_of_vector": form("FusedMatMul", ROW, (5, 8), transA=1, transB=1),
    "product_batches": form(
        "FusedMatMul", (3, 2, 4, 5), (6, 2, 4, 5), transBatchA=1, transBatchB=1, transB=1
    ),
    "product_one_batch": form("FusedMatMul", (5, 2, 3), (2, 5, 4), transBatchA=1, transA=1),
    "rotary": form("RotaryEmbedding", (B, S, D), POSITIONS, *ANGLES),
    "rotary_offset": form("RotaryEmbedding", (B, S, D), np.array([4]), *ANGLES, interleaved=1, num_heads=N),
    "rotary_by_heads": form(
        "RotaryEmbedding", (B, N, S, H), POSITIONS, *ANGLES, scale=1.0, is_packed_batching=0
    ),
    "rotary_part": form(
        "RotaryEmbedding", (B, S, D), POSITIONS, *FEW_ANGLES, num_heads=N, rotary_embedding_dim=8
    ),
    "rotary_part_interleaved": form(
        "RotaryEmbedding",
        (B, N, S, H),
        np.array([1]),
        *FEW_ANGLES,
        num_heads=N,
        rotary_embedding_dim=8,
        interleaved=1,
    ),
    "attention": attention(scale=0.5, do_rotary=0, past_present_share_buffer=0),
    "attention_ends": attention(ints(2, 3)),
    "attention_ends_and_starts": attention(ints(2, 3, 0, 1), mask_filter_value=-2.0),
    "attention_ends_and_offsets": attention(ints(2, 3, 0, 3, 6, 0, 3, 6)),
    "attention_key_mask": attention(mask(B, S), mask_filter_value=-3.4028234663852886e38),
    "attention_uniform_mask": attention(ints([0], [1])),
    "attention_all_hidden": attention(ints([0, 0, 0], [0, 1, 1]), unidirectional=1, mask_filter_value=-30.0),
    "attention_full_mask": attention(mask(B, S, S), None, (1, N, S, S), unidirectional=1),
    "attention_present": attention(outputs="xx", unidirectional=1),
    "attention_past": attention(mask(B, P + S), (2, *STATE), outputs="xx", unidirectional=1),
    "attention_empty_past": attention(ints(3, 1), (2, B, N, 0, H), outputs="xx"),
    "attention_wide_values": form(
        "Attention", (B, S, 6), (6, 28), (28,), num_heads=N, qkv_hidden_sizes=[8, 8, 12]
    ),
    "mha": mha(*QKV),
    "mha_cross": mha((B, S, D), (B, P, D), (B, P, 8), (2 * D + 8,), ints(2, 5), scale=0.5),
    "mha_key_mask": mha(*CROSS, None, mask(B, P), (B, 1, S, P), mask_filter_value=-3.0),
    "mha_full_mask": mha(*CROSS, None, mask(B, S, P), (1, 1, S, P)),
    "mha_by_heads": mha((B, S, D), STATE, STATE),
    "mha_by_heads_bias": mha((B, S, D), STATE, STATE, (3 * D,), mask(B, P)),
    "mha_by_heads_present": mha((B, S, D), STATE, STATE, outputs="xxx"),
    "mha_present": mha(*QKV, (3 * D,), outputs="xxx", unidirectional=1),
    "mha_past": mha(*QKV, (3 * D,), mask(B, P + S), None, STATE, STATE, outputs="xxx", unidirectional=1),
    "mha_causal_cross": mha(*CROSS, unidirectional=1),
    "mha_causal_cross_one": mha((B, 1, D), *CROSS[1:], unidirectional=1),
    "gqa_prompt": gqa([S, S], slots=None),
    "gqa_alone": gqa([S, S], slots=None, outputs="x"),
    "gqa_empty_past": gqa([S, S], slots=0, groups=N, scale=0.5),
    "gqa_padded_prompt": gqa([S, 2], slots=P),
    "gqa_padded_prompt_rotary": gqa([S, 1], *ANGLES, slots=0, do_rotary=1),
    "gqa_padded_no_past": gqa([S, 1], slots=None),
    "gqa_few_angles": gqa([S], *ANGLES, size=2 * H, slots=0, do_rotary=1),
    "gqa_next_positions": gqa([P + S], *ANGLES, POSITIONS[1:], do_rotary=1),
    "gqa_growing": gqa([P + 1, P + 1], tokens=1, groups=1),
    "gqa_uneven": gqa([P + 1, 3], *ANGLES, tokens=1, do_rotary=1, packed=True),
    "gqa_buffer": gqa([4, 2], tokens=1, slots=8, local_window_size=2),
    "gqa_next_prompt": gqa([P + S], *ANGLES, do_rotary=1, rotary_interleaved=1, local_window_size=4),
    "gqa_positions": gqa([P + 1, P + 1], *ANGLES, POSITIONS[:, :1], tokens=1, do_rotary=1),
    "gqa_prompt_positions": gqa([S, S], *ANGLES, POSITIONS, slots=0, do_rotary=1),
    "gqa_softcap_bias": gqa([P + S], None, None, None, (1, N, S, P + S), softcap=0.25),
    "gqa_buffer_bias": gqa([4, 3], None, None, None, (B, 1, 1, 4), tokens=1, slots=8),
    "gqa_smooth": gqa([P + S], smooth_softmax=1),
    "gqa_sink": gqa([S, S], None, None, None, None, (N,), slots=0, local_window_size=2),
    "gqa_both_ways": gqa([S, 2], slots=0, causal=0),
    "gqa_defaults": gqa(
        [S],
        slots=0,
        qk_output=0,
        sliding_window_cache=0,
        k_quant_type="NONE",
        v_quant_type="NONE",
        qk_norm_epsilon=1e-6,
        smooth_softmax=-1,
    ),
}
