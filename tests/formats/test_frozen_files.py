import json
import re
from pathlib import Path

import numpy as np
import pytest
from support.oracle import run

from xdsl_npu import api
from xdsl_npu.dialects.npu import NPU, NpuOp
from xdsl_npu.dialects.npu.core.graphs import input_names, is_root
from xdsl_npu.dialects.npu_ort import NPU_ORT

FOLDER = Path(__file__).parent
TEXTS = sorted(FOLDER.glob("v*/*.mlir"))


def arrays(entries):
    return [np.frombuffer(bytes.fromhex(e["hex"]), e["dtype"]).reshape(e["shape"]) for e in entries]


def runs_beside(path):
    family = path.stem.removesuffix("_generic")
    runs = json.loads(
        path.with_name("runs.json" if family in ("ops", "model") else f"{family}.runs.json").read_text()
    )
    return {name: (arrays(entry["inputs"]), arrays(entry["outputs"])) for name, entry in runs.items()}


def assert_close(got, want, name):
    for a, b in zip(got, want, strict=True):
        np.testing.assert_allclose(a, b, 1e-3, 1e-7, err_msg=name, strict=True)


@pytest.mark.parametrize("path", TEXTS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_each_function_still_computes_what_it_did(path):
    module, runs = api.load(path), runs_beside(path)
    functions = list(filter(is_root, module.ops))
    assert functions
    for function in functions:
        name = function.sym_name.data
        inputs, outputs = runs[name]
        assert_close(
            api.run(module, dict(zip(input_names(function), inputs)), function=name).values(), outputs, name
        )


@pytest.mark.parametrize("name", ["ops", "model"])
def test_both_forms_load_as_one_module_and_lose_nothing(name):
    custom, generic = (api.load(FOLDER / "v1" / f"{name}{form}.mlir") for form in ("", "_generic"))
    assert api.to_text(custom) == api.to_text(generic)
    words = re.compile(r"[A-Za-z_][\w.]*")
    frozen = (FOLDER / "v1" / f"{name}_generic.mlir").read_text()
    assert set(words.findall(frozen)) <= set(words.findall(api.to_text(generic, generic=True)))


def test_the_model_still_exports_as_it_was_read():
    path = FOLDER / "v1" / "model.mlir"
    model, ((x,), outputs) = api.to_proto(api.load(path)), runs_beside(path)["main"]
    assert (model.ir_version, model.opset_import[0].version, model.doc_string) == (7, 11, 'A "frozen" model')
    assert [(entry.key, entry.value) for entry in model.metadata_props] == [("größe", "small")]
    assert_close(run(model, {"x": x}), outputs, "main")


def test_the_device_still_says_what_it_did():
    device = api.load_device(FOLDER / "v1" / "device.toml")
    sizes = device.vector_buffer_bytes, device.alignment_bytes, device.max_block_count, device.max_block_bytes
    assert sizes == (253952, 32, 4095, 2097151)
    assert (device.name, device.copy_dimensions, device.nddma_dimensions) == ("ascend950", 4, 5)
    promoted = {(str(entry.dtype), entry.op, entry.when) for entry in device.promotions}
    assert {("bf16", "npu.sqrt", ()), ("f16", "npu.scatter_nd", (("reduction", "add"),))} <= promoted
    assert ("ui32", "i16") in [tuple(map(str, pair)) for pair in device.native_casts]
    assert ("bf16", "i32") in [tuple(map(str, pair)) for pair in device.shortening_casts]


def test_every_op_property_and_attribute_is_frozen_somewhere():
    paths = [path for path in TEXTS if path.stem.endswith("_generic")]
    ops = [op for path in paths for op in api.load(path).walk() if isinstance(op, NpuOp)]
    defined = (*NPU.operations, *NPU_ORT.operations)
    frozen = {(op.name, name) for op in ops for name in ("", *op.properties)}
    assert {(op.name, name) for op in defined for name in ("", *op.property_fields)} <= frozen
    spelled = set(re.findall(r"[#!](npu\.\w+)", "".join(path.read_text() for path in paths)))
    assert {attribute.name for attribute in NPU.attributes} <= spelled
