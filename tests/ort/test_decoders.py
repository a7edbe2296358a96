"""Decoders with a cache, from the command line."""

import numpy as np
import onnx
from support import oracle
from support.commands import npu_opt

HEADER = '<ir_version: 10, opset_import: ["" : 17, "com.microsoft" : 1]>'
ATTENTION = "com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 2>"


def written(folder, text):
    (path := folder / "in.onnxtxt").write_text(HEADER + text)
    return path


def test_spelled_layers_share_their_masks(tmp_path):
    path = written(
        tmp_path,
        f"""g (float[1,n,16] x, float[1,2,past,8] k, int32[1] last, int32 total) => (float[1,n,16] y) {{
            h, k1, v1 = {ATTENTION}(x, x, x, k, k, last, total)
            y, k2, v2 = {ATTENTION}(h, h, h, k, k, last, total) }}""",
    )
    npu_opt(path, "-O2", "--without-op", "GroupQueryAttention", "-o", tmp_path / "out.onnx").succeeded()
    spelled = onnx.load(tmp_path / "out.onnx")
    types = [node.op_type for node in spelled.graph.node]
    assert (types.count("Softmax"), types.count("Greater")) == (2, 1)
    random = np.random.default_rng(0)
    feed = {"x": random.random((1, 3, 16), np.float32), "k": random.random((1, 2, 4, 8), np.float32)}
    feed |= {"last": np.array([6], np.int32), "total": np.array(7, np.int32)}
    wanted = oracle.run(onnx.parser.parse_model(path.read_text()), feed)
    np.testing.assert_allclose(oracle.run(spelled, feed)[0], wanted[0], atol=1e-5)


def test_a_seeded_mask_covers_the_past_and_the_new_tokens(tmp_path):
    path = written(
        tmp_path,
        """g (float[b,n] x, float[b,past] k, float[b,total] mask) => (float[b,?] y) {
            both = Concat<axis = 1>(k, x)
            y = Mul(both, mask) }""",
    )
    assert "the results hold" in npu_opt(path, "-O2", "--check").err


def test_an_op_that_is_only_carried_points_to_onnxruntime(tmp_path):
    path = written(tmp_path, "g (float[2,2] x) => (float[2,2] y) { y = com.microsoft.Inverse(x) }")
    npu_opt(path, "-O1", "--check").assert_refused("Inverse", "--check-with onnxruntime")
