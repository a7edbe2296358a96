"""What onnxruntime computes on integers, once its own optimiser has fused the Q/DQ units that it finds."""

import tempfile
from collections import Counter

import onnx
import onnxruntime as ort

MATRIX_OPS = ("QLinearConv", "QLinearMatMul", "QGemm", "MatMulIntegerToFloat", "MatMulNBits")


def fused_ops(model):
    """How many ops of each type onnxruntime runs for `model`."""
    with tempfile.TemporaryDirectory() as folder:
        options = ort.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = f"{folder}/fused.onnx"
        ort.InferenceSession(model.SerializeToString(), options)
        return Counter(node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node)


def integer_ops(model):
    """How many matrix products run on integers, and how many sums and elementwise products."""
    counts = fused_ops(model)
    return sum(counts[kind] for kind in MATRIX_OPS), counts["QLinearAdd"] + counts["QLinearMul"]
