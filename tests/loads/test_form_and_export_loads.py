from random import Random

import numpy as np
import onnx
import onnxruntime
import pytest
from support.commands import npu_opt
from support.loads import Chain, form_loads, load_module, numbered, numpy_view, parse, random_layout, run
from support.models import minilm, minilm_inputs

from xdsl_npu.dialects.npu import LoadOp, TransposeOp, dims
from xdsl_npu.dialects.npu.loads import Layout
from xdsl_npu.dialects.npu.loads.strided import moves_unless_one
from xdsl_npu.dialects.npu.ops.tensor.views import ViewOp
from xdsl_npu.interop.onnx.exporter import to_proto
from xdsl_npu.interop.onnx.importer import from_proto

b, n = dims.symbol("b"), dims.symbol("n")
SOURCE = "tensor<?x?x6xf32, #npu.dims<b, n>>"


def session(model):
    onnx.checker.check_model(model)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def data_path(model):
    """The ops between the input and the output, without those that compute their sizes."""
    makers = {name: node for node in model.graph.node for name in node.output}
    path, name = [], model.graph.output[0].name
    while name in makers:
        path.append(makers[name].op_type)
        name = makers[name].input[0]
    return path[::-1]


def loads_in(module):
    return [op for op in module.walk() if isinstance(op, LoadOp)]


def check_chain(chain):
    module = form_loads(from_proto(chain.model))
    assert loads_in(module) and not any(isinstance(op, ViewOp) for op in module.walk())
    text = str(module)
    assert str(form_loads(module)) == text
    model = to_proto(module)
    exported = session(model)
    for x, expected in zip(chain.inputs, chain.outputs):
        assert np.array_equal(run(module, x=x)[0], expected)
        assert np.array_equal(exported.run(None, {"x": x})[0], expected)
    return module, model


@pytest.mark.parametrize("opset", [11, 18])
@pytest.mark.parametrize("symbolic", [False, True])
def test_chains_of_views(opset, symbolic):
    for seed in range(40):
        chain = Chain(Random(f"{opset} {symbolic} {seed}"), opset, symbolic)
        module, _ = check_chain(chain)
        assert len(loads_in(module)) <= 1 + data_path(chain.model).count("Reshape")


@pytest.mark.parametrize("opset", [9, 18])
def test_any_layout_exports(opset):
    random, ends = Random(opset), set()
    for _ in range(40):
        layout, elements = random_layout(random, 8)
        if opset < 10:
            layout = Layout.strided(layout.repeats, map(abs, layout.strides))
        model = to_proto(load_module(f"tensor<{elements}xf32>", layout, opset))
        (result,) = session(model).run(None, {"arg0": numbered(elements)})
        assert np.array_equal(result, numpy_view(numbered(elements), layout))
        ends.add(data_path(model)[-1])
    assert {"Gather", "Transpose"} <= ends


@pytest.mark.parametrize(
    ("repeats", "strides", "offset", "path", "path_at_opset_11"),
    [
        ([b, n, 6], [6 * n, 6, 1], 0, "Identity", None),
        ([b, 2, n, 3], [6 * n, 3, 6, 1], 0, "Reshape Transpose", None),
        ([b, 2, n], [6 * n, 1, 6], 4, "Slice Transpose", None),
        ([b, n, 2], [6 * n, 6, -2], 5, "Slice", None),
        ([b, dims.maximum(n - 1, 0), 6], [6 * n, 6, 1], 6, "Slice", None),
        ([b, n // 2, 6], [6 * n, 6, 1], 0, "Slice", None),
        ([b, 4, n, 6], [6 * n, 0, 6, 1], 0, "Unsqueeze Expand", None),
        ([b * n, 6], [6, 1], 0, "Reshape", None),
        ([n, b, 6], [6 * b, 6, 1], 0, "Reshape", "Reshape Expand Reshape"),
        ([b, dims.broadcast(n, 3), 6], [6 * n, 6 * moves_unless_one(n), 1], 0, "Expand", None),
        ([b, n, 4, 3], [6 * n, 6, 1, 1], 0, "Reshape Gather", None),
    ],
)
def test_symbolic_layouts_export_as_views(repeats, strides, offset, path, path_at_opset_11):
    layout = Layout.strided(repeats, strides, offset)
    for opset, expected in ((18, path), (11, path_at_opset_11 or path)):
        model = to_proto(load_module(SOURCE, layout, opset))
        assert data_path(model) == expected.split()
        exported = session(model)
        for sizes in ({"b": b, "n": n} for b in (0, 1, 2) for n in (0, 1, 5)):
            x = numbered(*sizes.values(), 6)
            view = numpy_view(x, layout.map(lambda dim, sizes=sizes: dims.evaluate(dim, sizes)))
            assert np.array_equal(exported.run(None, {"arg0": x})[0], view), sizes


def test_a_row_that_may_be_missing_only_when_nothing_is_read():
    for opset in (11, 18):
        exported = session(to_proto(load_module(SOURCE, Layout.strided([b, 6], [6 * n, 1], 12), opset)))
        assert np.array_equal(exported.run(None, {"arg0": numbered(2, 4, 6)})[0], numbered(2, 4, 6)[:, 2])
        assert exported.run(None, {"arg0": numbered(0, 1, 6)})[0].shape == (0, 6)


def test_sizes_that_depend_on_data():
    module = form_loads(
        parse("""func.func @main(%x: tensor<?x3xf32>) -> (tensor<*xi64>, tensor<*xf32>) {
          %found = npu.non_zero %x : tensor<*xi64>
          %pairs = npu.transpose %found : tensor<*xi64>
          %shape = npu.shape %pairs : tensor<2xi64>
          %one = npu.constant dense<1.0> : tensor<f32>
          %ones = npu.expand %one, %shape : tensor<*xf32>
          func.return %pairs, %ones : tensor<*xi64>, tensor<*xf32>
        }""")
    )
    assert len(loads_in(module)) == 2
    exported = session(to_proto(module))
    for x in (numbered(2, 3), np.zeros((1, 3), np.float32)):
        for pairs, ones in (run(parse(str(module)), arg0=x), exported.run(None, {"arg0": x})):
            assert np.array_equal(pairs, np.argwhere(x)) and np.array_equal(ones, np.ones(pairs.shape))


def is_strided_view(indices):
    """Whether each axis steps by one fixed stride."""
    return all(len(np.unique(np.diff(indices, axis=axis))) <= 1 for axis in range(indices.ndim))


@pytest.mark.model
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_minilm(level, tmp_path):
    np.savez(tmp_path / "x.npz", **minilm_inputs(2, 7))
    flags = level, "-p", "npu-form-loads", "--check", tmp_path / "x.npz"
    npu_opt(minilm(), *flags, "-o", tmp_path / "m.mlir").succeeded()
    module = parse((tmp_path / "m.mlir").read_text(), tmp_path / "m.mlir")
    assert not any(isinstance(op, TransposeOp) for op in module.walk())

    stacked = [
        (load, load.source.owner) for load in loads_in(module) if isinstance(load.source.owner, LoadOp)
    ]
    assert len(stacked) == 6
    sizes = {"batch_size": 2, "sequence_length": 7}
    for pair in stacked:
        outer, inner = (load.declared_layout.map(lambda dim: dims.evaluate(dim, sizes)) for load in pair)
        assert not is_strided_view(numpy_view(numpy_view(np.arange(2 * 7 * 384), inner).copy(), outer))

    original, exported = session(onnx.load(minilm())), session(to_proto(module))
    for inputs in (minilm_inputs(1, 5), minilm_inputs(3, 17)):
        assert np.array_equal(exported.run(None, inputs)[0], original.run(None, inputs)[0])
