"""onnxruntime as the oracle, and our pipelines on ModelProtos."""

import onnx
import onnx.parser
from xdsl.context import Context

from xdsl_npu.dialects.npu.core.verify import verify
from xdsl_npu.interop.onnx.exporter import to_proto
from xdsl_npu.interop.onnx.importer import from_proto
from xdsl_npu.passes.pipelines import PassRunner, pipeline_passes

from .sessions import session


def run(model, feed):
    return session(model).run(None, feed)


def parse(graph, opset=17):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> {graph}')


def optimised_module(model, level, **options):
    module = from_proto(model)
    runner = PassRunner(Context(), module)
    for step in pipeline_passes(level, **options):
        runner.apply(step)
        verify(module)
    return module


def optimised(model, level, **options):
    result = to_proto(optimised_module(model, level, **options))
    onnx.checker.check_model(result)
    return result


def op_types(model):
    return [node.op_type for node in model.graph.node if node.op_type != "Constant"]
