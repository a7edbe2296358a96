"""--emit-ascend: the folder's format, and bad input."""

import json
import math
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.ascend import model_and_inputs
from support.commands import npu_opt
from support.oracle import parse

from xdsl_npu import api
from xdsl_npu.devices.loader import device_path


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def emit(model, *flags, device="ascend910b"):
    onnx.save(model_and_inputs(model)[0] if isinstance(model, str) else model, "in.onnx")
    return npu_opt("in.onnx", "--device", device, "--emit-ascend", "out", "-o", "out.mlir", *flags)


def program_of(model, *flags):
    emit(model, "-O3", "--fit", *flags).succeeded()
    return json.loads(Path("out/program.json").read_text())


def contents():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


def size_of(tensor):
    return math.prod(tensor["shape"]) * np.dtype(tensor["type"]).itemsize


def changed_device(old, new):
    text = device_path("ascend910b").read_text()
    assert old in text
    Path("chip.toml").write_text(text.replace(old, new))
    return "chip.toml"


def test_a_layer_has_each_kernel_once_and_every_tensor_inside_its_memory():
    program = program_of("layer")
    assert sorted([*program["files"], "program.json"]) == sorted(contents())
    assert Path("out/weights.bin").stat().st_size == program["weights_bytes"]
    used = [step["kernel"] for step in program["steps"] if step["kernel"]]
    assert len(set(used)) < len(used) == 10
    assert not any("linalg.generic" in Path("out", name).read_text() for name in used)
    for step in program["steps"]:
        tensors = step["operands"] + step["results"]
        for shifts in step.get("launches", [[0] * len(tensors)]):
            for tensor, shift in zip(tensors, shifts, strict=True):
                assert tensor["offset"] + shift + size_of(tensor) <= program[f"{tensor['memory']}_bytes"]


def test_weights_are_stored_where_the_operands_say():
    (step,) = program_of("square")["steps"]
    raw = Path("out/weights.bin").read_bytes()
    stored = {raw[x["offset"] :][: size_of(x)] for x in step["operands"] if x["memory"] == "weights"}
    assert stored == {weight.raw_data for weight in model_and_inputs("square")[0].graph.initializer}


def test_a_batched_product_is_launched_for_each_batch():
    program = program_of("masked_batches")
    (step,) = program["steps"]
    names = {tensor["offset"]: tensor["name"] for tensor in program["inputs"]}
    labels = [*(names[tensor["offset"]] for tensor in step["operands"]), "y"]
    assert dict(zip(labels, map(list, zip(*step["launches"])))) == {
        "q": [512 * n for n in range(6)],
        "k": [0, 0, 0, 768, 768, 768],
        "keep": [0, 96, 192] * 2,
        "y": [384 * n for n in range(6)],
    }
    assert "--enable-hivm-cross-core-gss=false" in step["flags"]


def test_a_host_step_is_a_function_in_the_folder():
    program = program_of("host_in_the_middle", "--profile")
    (step,) = (step for step in program["steps"] if not step["kernel"])
    x = np.arange(128, dtype=np.float32).reshape(8, 16)
    results = api.run(api.load(Path("out", program["host"])), {"arg0": x}, function=step["function"])
    np.testing.assert_array_equal(results["result0"], x[:, ::-1])


def test_the_api_writes_the_same_folder_over_an_earlier_one():
    program_of("one_row")
    written = contents()
    program_of("layer")
    module = api.from_proto(model_and_inputs("one_row")[0])
    api.optimize(module, api.pipeline(3, device="ascend910b", fit=True))
    before = api.to_text(module)
    api.save_ascend(module, api.load_device("ascend910b"), "out")
    assert contents() == written and api.to_text(module) == before


def test_other_files_are_not_replaced():
    Path("out").mkdir()
    Path("out/mine.mlir").write_text("mine")
    emit("one_row").assert_refused("holds other files", "mine.mlir")
    assert contents() == {"mine.mlir": b"mine"}


def test_an_op_without_a_form_is_named_and_the_old_folder_stays():
    program_of("one_row")
    written = contents()
    model = model_and_inputs("host_in_the_middle")[0]
    model.graph.node[1].name = "running"
    device = changed_device("\nrelu = {}", "\nrelu = {}\ntop_k = {}")
    emit(model, device=device).assert_refused("node 'running'", "can't be part of an Ascend kernel", "--fit")
    assert contents() == written


def test_a_symbolic_size_names_the_input():
    emit(parse("g (float[n,4] x) => (float[n,4] y) { y = Relu (x) }")).assert_refused("--input-shape", "x")
    assert not Path("out").exists()


def test_a_device_needs_a_sound_compiler_table():
    emit("one_row", device="kirin9030").assert_refused("[compiler]", "--device ascend910b")
    emit("one_row", device=changed_device("blocks = 40", "blocks = 0")).assert_refused("compiler.blocks")
    emit("one_row", device=changed_device("Ascend910B1", "a b")).assert_refused("compiler.target")


@pytest.mark.parametrize(
    "flags", [["--partition", "p"], ["--disable-pass", "npu-plan-memory"], ["--emit-ascend", "-"]]
)
def test_flags_that_contradict(flags):
    emit("one_row", *flags).assert_refused("--emit-ascend", status=2)


@pytest.mark.parametrize(
    ("nodes", "key"),
    [
        ("a = Softmax (x)  y = Transpose (a)", "apart"),
        ("a = Softmax (x)  y = Softmax <axis = 0> (a)", "equal_rows"),
        ("t = Transpose (x)  m = Less (t, z)  y = Where (m, t, z)", "transposed_types"),
    ],
)
def test_what_the_compiler_refuses_to_fuse_stays_apart(nodes, key):
    model = parse(f"g (float[32,32] x, float[32,32] z) => (float[32,32] y) {{ {nodes} }}")
    outcome = emit(model, "--report", "kernels")
    assert outcome.status == 0 and f"({key})" in outcome.err


@pytest.mark.parametrize(
    ("name", "key"), [("two_sizes", "equal_outputs"), ("threshold", "stored_after_product")]
)
def test_what_the_compiler_refuses_to_store_stays_apart(name, key):
    outcome = emit(name, "--report", "kernels")
    assert outcome.status == 0 and f"({key})" in outcome.err


def test_a_product_reads_one_tensor_through_two_arguments():
    assert [len(step["operands"]) for step in program_of("with_itself")["steps"]] == [2, 2]


def test_a_kernel_for_another_device_is_refused():
    onnx.save(model_and_inputs("layer")[0], "in.onnx")
    npu_opt("in.onnx", "-O1", "-p", "npu-form-kernels{device=hexagon-v75}", "-o", "in.mlir").succeeded()
    outcome = npu_opt("in.mlir", "--device", "ascend910b", "--emit-ascend", "out", "-o", "out.mlir")
    outcome.assert_refused("npu.gather", "leaves it to the host", "without kernels")
