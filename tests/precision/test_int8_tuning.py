"""A device's table, `--report precision` and `--min-sqnr`, for int8."""

import json

import numpy as np
import onnx
import pytest
from support.commands import npu_opt
from support.int8 import attempt, counts, decibels, dequantized, feeds_of, model_of, noise, quantised, sqnr
from support.oracle import run

from xdsl_npu import api
from xdsl_npu.analysis.noise import Noise
from xdsl_npu.passes.precision.int8.widening import fewest_to_widen

INTEGER_OPS = "[runs.ops]\nquantize_linear = {}\ndequantize_linear = {}\n"


def device(folder, runs):
    path = folder / "chip.toml"
    path.write_text(f'format_version = 2\nname = "chip"\n[casts.native]\n[runs]\n{runs}')
    return "--device", path


def named(model):
    for node in model.graph.node:
        node.name = node.output[0]
    return model


def chain():
    """Three products. The second reads a few huge elements among small ones, which no 8-bit grid suits."""
    text = """g (float[n,16] x) => (float[n,16] y) <float three = {3}, float one = {1}> {
        a = MatMul (x, u)  p = Pow (a, three)  e = Mul (p, p)  b = MatMul (e, v)
        m = Abs (b)  r = Add (m, one)  l = Log (r)  y = MatMul (l, w) }"""
    weights = {name: noise(16, 16, seed=seed) / 4 for seed, name in enumerate("uvw")}
    return named(model_of(text, **{**weights, "v": abs(weights["v"])}))


def convolutions(clamp="Relu (a)"):
    text = f"""g (float[1,4,6,6] x) => (float[1,4,6,6] y) <float zero = {{0}}, float six = {{6}}> {{
        a = Conv (x, u)  r = {clamp}  s = Sigmoid (r)  y = Conv (s, v) }}"""
    return named(model_of(text, u=3 * noise(4, 4, 1, 1), v=noise(4, 4, 1, 1, seed=1)))


def quantised_nodes(model):
    restored = {node.output[0] for node in model.graph.node if node.op_type == "DequantizeLinear"}
    rounded = {node.input[0] for node in model.graph.node if node.op_type == "QuantizeLinear"}
    nodes = [node for node in model.graph.node if "Linear" not in node.op_type]
    return {node.name: node.output[0] in rounded for node in nodes if restored.issuperset(node.input)}


FEEDS, IMAGES = feeds_of(32, 16, count=4), feeds_of(1, 4, 6, 6, count=4)


@pytest.mark.parametrize("clamp", ["Relu (a)", "Clip (a, zero, six)"])
def test_a_chip_with_only_integers_takes_the_units_that_it_lists(tmp_path, clamp):
    chip = device(tmp_path, INTEGER_OPS + '[runs.units]\nconv = { types = ["ui8"] }\nsigmoid = {}')
    model = convolutions(clamp)
    result = quantised(tmp_path, model, IMAGES, *chip, "--fit", "--partition", tmp_path / "parts")
    assert quantised_nodes(result) == {"a": True, "s": True, "y": True}
    assert [weight.dtype for weight, *_ in dequantized(result, "Conv", 1)] == [np.int8] * 2
    parts = json.loads((tmp_path / "parts" / "parts.json").read_text())["parts"]
    assert [part["engine"] for part in parts] == ["device"]
    assert sqnr(model, result, IMAGES) > 30


def test_a_layer_without_a_form_stays_in_f32_and_a_note_says_why(tmp_path):
    text = (
        """g (float[n,16] x) => (float[n,n] y) { a = MatMul (x, w)  t = Transpose (x)  y = MatMul (a, t) }"""
    )
    chip = device(tmp_path, "float_products = false\n[runs.units]\nmat_mul = { operands.b.constant = true }")
    done = attempt(tmp_path, named(model_of(text, w=noise(16, 16))), FEEDS, *chip)
    assert "'y' isn't quantised, as the device needs its operand 'b' to be a constant" in done.err
    assert quantised_nodes(onnx.load(tmp_path / "out.onnx")) == {"a": True}


def lookup():
    text = "g (int64[n] ids) => (float[n,8] y) { e = Gather (table, ids)  y = MatMul (e, w) }"
    return named(model_of(text, table=noise(64, 8), w=noise(8, 8))), [{"ids": np.arange(64)}]


def test_a_table_stays_in_f32_where_the_device_cannot_gather_integers(tmp_path):
    done = attempt(tmp_path, *lookup(), "--device", "hexagon-v75")
    assert "'e' isn't quantised, as the device can't gather ui8 rows" in done.err
    tables = [t for t in onnx.load(tmp_path / "out.onnx").graph.initializer if t.dims == [64, 8]]
    assert [table.data_type for table in tables] == [onnx.TensorProto.FLOAT]


@pytest.mark.parametrize(
    ("runs", "message"),
    [
        ('types = ["f32", "ui8"]', "chip can't run ui16 activations: runs.types lacks ui16"),
        ("opset = 17", "they need opset 21, and runs.opset is 17"),
        ("[runs.ops]\nconv = {}", "runs.ops lacks npu.quantize_linear"),
        ('[runs.units]\nconv = { types = ["ui8"] }', "no op of runs.units has ui16"),
        ('[runs.units]\nconv = [{}, { types = ["f32"] }]', "runs.units.conv[1].types: must be the integer"),
        ("[runs.units]\ncnov = {}", "runs.units.cnov: there is no op"),
        ("float_products = 1", "runs.float_products: "),
    ],
)
def test_a_device_that_lacks_the_precision_or_is_wrong_is_an_error(tmp_path, runs, message):
    attempt(tmp_path, chain(), FEEDS, *device(tmp_path, runs), precision="int16x8").assert_refused(message)


def reported(folder, model, feeds, *flags, **options):
    asked = ("--report", "precision", "--report-json", folder / "report.json")
    done = attempt(folder, model, feeds, *flags, *asked, **options)
    return done.succeeded() + done.err, json.loads((folder / "report.json").read_text())["precision"]


@pytest.mark.parametrize("precision", ["int8", "int16x8"])
def test_the_report_has_the_sqnr_that_onnxruntime_gives(tmp_path, precision):
    text, data = reported(tmp_path, chain(), FEEDS, "--wide-node", "a", precision=precision)
    figure = sqnr(chain(), onnx.load(tmp_path / "out.onnx"), FEEDS)
    assert data["sqnr"]["y"] == pytest.approx(figure, abs=0.1)
    assert f"SQNR of 'y' on 4 samples: {data['sqnr']['y']:.1f} dB" in text
    first, *others = data["layers"]
    assert first == {"node": "a", "op": "npu.mat_mul", "dtype": "f32", "sqnr": None, "why_wider": "requested"}
    assert {layer["dtype"] for layer in others} == {"ui8" if precision == "int8" else "ui16"}


@pytest.mark.parametrize(
    ("body", "weights"),
    [
        ("a = Conv (x, w, b)  y = Relu (a)", {"w": noise(4, 4, 1, 1), "b": noise(4)}),
        ("a = MatMul (x, w)  y = Add (a, b)", {"w": noise(6, 6), "b": noise(6) / 1000}),
        ("y = MatMul (x, x)", {}),
    ],
)
def test_the_own_error_of_a_lone_layer_is_that_of_the_output(tmp_path, body, weights):
    model = model_of(f"g (float[1,4,6,6] x) => (float[1,4,6,6] y) {{ {body} }}", **weights)
    (layer,) = reported(tmp_path, model, IMAGES)[1]["layers"]
    assert layer["sqnr"] == pytest.approx(sqnr(model, onnx.load(tmp_path / "out.onnx"), IMAGES), abs=0.1)


def test_the_report_has_the_error_of_a_table(tmp_path):
    model, feeds = lookup()
    model.graph.output.append(onnx.helper.make_tensor_value_info("e", 1, ["n", 8]))
    table, _ = reported(tmp_path, model, feeds)[1]["layers"]
    rows = run(onnx.load(tmp_path / "out.onnx"), feeds[0])[1]
    assert (table["node"], table["sqnr"]) == ("e", pytest.approx(decibels(noise(64, 8), rows), abs=0.1))


def test_min_sqnr_widens_only_what_is_needed(tmp_path):
    model = chain()
    plain = sqnr(model, quantised(tmp_path, model, FEEDS), FEEDS)
    goal = sqnr(model, quantised(tmp_path, model, FEEDS, "--wide-node", "b"), FEEDS) - 1
    assert plain < goal - 3
    text, data = reported(tmp_path, model, FEEDS, "--min-sqnr", str(goal))
    assert "is met" in text and "1 of 3 layers kept wider: 'b'" in text
    assert [layer["dtype"] for layer in data["layers"]] == ["ui8", "f32", "ui8"]
    assert sqnr(model, onnx.load(tmp_path / "out.onnx"), FEEDS) >= goal


def test_min_sqnr_ranks_layers_by_what_reaches_the_outputs(tmp_path):
    faint = " ".join(f"f{n} = MatMul(f{n - 1}, w{n})" for n in range(1, 10))
    weights = {f"w{n}": noise(16, 16, seed=n) / 4 for n in range(1, 10)}
    model = model_of(
        f"""g (float[n,16] x) => (float[n,16] y) {{
            e = Mul(x, x) f0 = Mul(e, e) {faint} t = Mul(f9, tiny) main = MatMul(x, w) y = Add(main, t) }}""",
        w=noise(16, 16), tiny=1e-4, **weights,
    )  # fmt: skip
    assert "1 of 10 layers kept wider: 'main'" in attempt(tmp_path, model, FEEDS, "--min-sqnr", "60").err


def test_min_sqnr_says_when_it_is_idle(tmp_path):
    assert "--min-sqnr changed nothing" in attempt(tmp_path, chain(), FEEDS, "--min-sqnr=-5").err


def test_without_floats_layers_get_16_bits_and_a_miss_is_told(tmp_path):
    chip, model = device(tmp_path, INTEGER_OPS + "[runs.units]\nmat_mul = {}"), chain()
    done = attempt(tmp_path, model, FEEDS, *chip, "--min-sqnr", "90")
    result = onnx.load(tmp_path / "out.onnx")
    assert f"is NOT met: on the samples the outputs reach {sqnr(model, result, FEEDS):.1f} dB" in done.err
    assert [zero.dtype for *_, zero in dequantized(result, "MatMul", 0)] == [np.uint16] * 3


def test_min_sqnr_in_the_api_and_as_a_pass_option(tmp_path):
    quantised(tmp_path, chain(), FEEDS)
    module = api.load(tmp_path / "in.onnx")
    api.optimize(module, api.pipeline(1, precision="int8", calibrate=[tmp_path / "samples"], min_sqnr=90))
    assert not counts(api.to_proto(module).graph)["QuantizeLinear"]
    option = f'npu-quantize{{calibrate="{tmp_path / "samples"}" min-sqnr=90}}'
    assert "3 of 3 layers" in npu_opt(tmp_path / "in.onnx", "-p", option).err
    with pytest.raises(api.NpuError, match="min_sqnr needs the precision"):
        api.pipeline(1, min_sqnr=20)


def test_a_figure_that_cannot_be_measured_is_an_error(tmp_path):
    labels = model_of(
        "g (float[n,16] x) => (int64[n,1] y) { a = MatMul (x, w)  y = ArgMax <axis = 1> (a) }", w=noise(16, 4)
    )
    assert "needs an output of floats" in attempt(tmp_path, labels, FEEDS, "--min-sqnr", "20").err
    assert "must be a finite number" in attempt(tmp_path, chain(), FEEDS, "--min-sqnr", "nan").err
    assert (
        "needs --precision int8" in attempt(tmp_path, chain(), FEEDS, "--min-sqnr", "9", precision="fp16").err
    )


@pytest.mark.parametrize("needed", [{0}, {5}, {1, 6}, set(range(40))])
def test_the_search_finds_the_needed_layers_in_few_runs(needed):
    runs = []

    def reached(layers):
        runs.append(layers)
        return len(needed.intersection(layers))

    assert fewest_to_widen(range(100), reached, len(needed)) == (sorted(needed), len(needed))
    assert len(runs) <= 2 + 7 + 7


def test_infinities_count_only_where_they_differ():
    same, other = Noise(), Noise()
    same.include(np.float32([10, np.inf, np.nan]), np.float32([9, np.inf, np.nan]))
    other.include(np.float32([10, 1]), np.float32([10, np.nan]))
    assert (same.decibels, other.decibels) == (20, -np.inf)
