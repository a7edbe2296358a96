"""Mask sentinels, guards against zero, and what the pass says of the rest."""

import numpy as np
import pytest
from onnx import numpy_helper
from support.half_precision import error_of, kept_in_range, model_of, run_in_fp16
from support.oracle import run
from xdsl.context import Context

from xdsl_npu.dialects.npu.support.errors import NpuError
from xdsl_npu.interop.onnx.exporter import to_proto
from xdsl_npu.interop.onnx.importer import from_proto
from xdsl_npu.passes.fit.ranges import KeepInRangePass

LOWEST = float(np.finfo(np.float32).min)
X = np.random.default_rng(0).standard_normal((4, 4)).astype(np.float32) * 3
# The last row is wholly masked.
KEEP = np.array([[1, 1, 1, 1], [1, 1, 0, 0], [1, 0, 1, 0], [0, 0, 0, 0]])
FEED = {"x": X, "keep": KEEP}
CAUSAL = np.triu(np.ones((4, 4)), 1)
SWITCH = "k = Cast<to=1>(keep) off = Sub(one, k)"
CONDITION = "b = Cast<to=9>(keep)"


def masked(body, **weights):
    common = {"one": 1.0, "zero": 0.0, "huge": LOWEST, "last": np.array([-1])}
    used = {name: array for name, array in common.items() if name in body}
    return model_of(f"g (float[4,4] x, int64[4,4] keep) => (float[4,4] y) {{ {body} }}", **(used | weights))


def largest_constant(model):
    return max(np.abs(numpy_helper.to_array(tensor)).max() for tensor in model.graph.initializer)


ADDED = f"{SWITCH} m = Mul(off, huge) s = Add(x, m)"
MASKS = {
    "multiplied": masked(f"{ADDED} y = Softmax(s)"),
    "a billion": masked(f"{ADDED} y = Softmax(s)", huge=-1e9),
    "subtracted": masked(f"{SWITCH} m = Mul(off, huge) s = Sub(x, m) y = Softmax(s)", huge=1e9),
    "negative switch": masked(
        "k = Cast<to=1>(keep) off = Sub(k, one) m = Mul(off, huge) s = Add(x, m) y = Softmax(s)", huge=1e30
    ),
    "chosen": masked(f"{CONDITION} s = Where(b, x, huge) y = Softmax(s)"),
    "chosen and added": masked(f"{CONDITION} m = Where(b, zero, huge) s = Add(x, m) y = Softmax(s)"),
    "before the scale": masked(f"{ADDED} t = Div(s, c) y = Softmax(t)", c=8.0),
    "clamped": masked(f"{ADDED} t = Max(s, huge) y = Softmax(t)"),
    "filled": masked(
        f"""{CONDITION} n = Shape(x) f = ConstantOfShape<value=float[1] {{-1e30}}>(n) s = Where(b, x, f)
        t = Mul(s, one) y = Softmax(t)"""
    ),
    "compared with itself": masked(
        f"{SWITCH} m = Mul(off, huge) e = Equal(m, huge) s = Where(e, huge, x) y = Softmax(s)"
    ),
    "spelled out": masked(
        f"{ADDED} p = ReduceMax(s, last) d = Sub(s, p) e = Exp(d) t = ReduceSum(e, last) y = Div(e, t)"
    ),
    "maximum": masked(f"{ADDED} y = Max(s, one)"),
}


@pytest.mark.parametrize("samples", [[], [FEED], [{"x": X, "keep": np.ones_like(KEEP)}]], ids="012")
@pytest.mark.parametrize("name", MASKS)
def test_a_sentinel_becomes_finite_and_masks_as_before(name, samples, tmp_path):
    model = MASKS[name]
    kept, expected = kept_in_range(model, tmp_path, *samples), run(model, FEED)
    assert error_of(expected, run_in_fp16(model, FEED)) > 0.1
    assert error_of(expected, run_in_fp16(kept.model, FEED)) < 0.01
    np.testing.assert_array_equal(run(kept.model, FEED)[0], expected[0])
    assert not kept.findings.unsafe


@pytest.mark.parametrize("sentinel", [LOWEST, -np.inf, -65504.0])
def test_the_sum_of_two_masks_stays_finite(sentinel, tmp_path):
    body = f"{CONDITION} m = Where(b, zero, huge) both = Add(m, causal) s = Add(x, both) y = Softmax(s)"
    model = masked(body, huge=sentinel, causal=np.where(CAUSAL, sentinel, 0))
    kept = kept_in_range(model, tmp_path)
    assert 2 * largest_constant(kept.model) < 32752 and not kept.findings.notes()
    np.testing.assert_array_equal(run(kept.model, FEED)[0][:3], run(model, FEED)[0][:3])
    assert np.isfinite(run_in_fp16(kept.model, FEED)[0]).all()


def test_the_sentinel_grows_to_outweigh_large_scores(tmp_path):
    model, feed = (
        MASKS["chosen"],
        {"x": np.linspace(-12000, 12000, 16, dtype="f4").reshape(4, 4), "keep": KEEP},
    )
    kept = kept_in_range(model, tmp_path, feed)
    assert largest_constant(kept.model) == 32768
    np.testing.assert_array_equal(run(kept.model, feed)[0], run(model, feed)[0])


TELLING = {
    "an output": masked(f"{CONDITION} y = Where(b, x, huge)"),
    "a log-softmax": masked(f"{CONDITION} s = Where(b, x, huge) y = LogSoftmax(s)"),
    "a second reader": masked(f"{CONDITION} s = Where(b, x, huge) p = Softmax(s) y = Add(p, s)"),
    "a pooled maximum": masked(f"{CONDITION} s = Where(b, x, huge) p = ReduceMax(s, last) y = Add(p, x)"),
    "a soft mask": masked("g = Sigmoid(x) m = Mul(g, huge) s = Add(x, m) y = Softmax(s)"),
    "the wrong sign": masked(f"{CONDITION} s = Where(b, x, huge) y = Softmax(s)", huge=1e30),
}


@pytest.mark.parametrize("samples", [[], [FEED]], ids="01")
@pytest.mark.parametrize("name", TELLING)
def test_a_sentinel_whose_size_shows_is_kept_and_named(name, samples, tmp_path):
    model = TELLING[name]
    kept = kept_in_range(model, tmp_path, *samples)
    assert not kept.added and largest_constant(kept.model) == largest_constant(model)
    (note,) = kept.findings.notes()
    assert "reads a value that passes 65504" in note and "just a mask" in note


def test_a_model_that_looks_for_nan_keeps_its_infinity(tmp_path):
    body = f"{CONDITION} s = Where(b, x, huge) p = Softmax(s) n = IsNaN(p) y = Where(n, zero, p)"
    model = masked(body, huge=-np.inf)
    kept = kept_in_range(model, tmp_path)
    assert largest_constant(kept.model) == np.inf and not kept.findings.notes()


ROWS = "k = Cast<to=1>(keep) h = Mul(x, k)"
GUARDS = {
    "rms": f"{ROWS} q = Mul(h, h) v = ReduceMean(q, last) g = Add(v, tiny) r = Sqrt(g) y = Div(h, r)",
    "a clipped count": f"{ROWS} n = ReduceSum(k, last) g = Clip(n, tiny) y = Div(h, g)",
    "a sum of any sign": f"{ROWS} n = ReduceSum(k, last) g = Add(n, tiny) y = Div(h, g)",
    "an inverse": f"{ROWS} n = ReduceL2(h, last) g = Max(n, tiny) i = Reciprocal(g) y = Mul(h, i)",
}


@pytest.mark.parametrize("samples", [[], [FEED]], ids="01")
@pytest.mark.parametrize("name", GUARDS)
def test_a_guard_survives(name, samples, tmp_path):
    model = masked(GUARDS[name], tiny=1e-12)
    kept, expected = kept_in_range(model, tmp_path, *samples), run(model, FEED)
    assert np.isnan(run_in_fp16(model, FEED)[0]).any()
    assert error_of(expected, run_in_fp16(kept.model, FEED)) < 0.01
    assert error_of(expected, run(kept.model, FEED)) < 1e-6
    assert not kept.findings.unsafe


def test_a_logarithm_whose_guard_is_raised_is_named(tmp_path):
    kept = kept_in_range(masked(f"{ROWS} a = Abs(h) g = Clip(a, tiny) y = Log(g)", tiny=1e-10), tmp_path)
    (note,) = kept.findings.notes()
    assert "node 'y'" in note and "stops at 6e-08" in note
    assert np.isfinite(run_in_fp16(kept.model, FEED)[0]).all()


def test_a_guard_that_data_is_divided_by_is_kept(tmp_path):
    model = masked("k = Cast<to=1>(keep) g = Add(k, tiny) y = Div(x, g)", tiny=1e-12)
    kept = kept_in_range(model, tmp_path, FEED)
    np.testing.assert_array_equal(run(kept.model, FEED)[0], run(model, FEED)[0])
    assert "passes 65504" in kept.findings.notes()[0]


def test_a_guard_that_the_samples_show_to_be_idle_is_left(tmp_path):
    model = masked(GUARDS["rms"], tiny=1e-12)
    assert not kept_in_range(model, tmp_path, {"x": X, "keep": np.ones_like(KEEP)}).added


@pytest.mark.parametrize(
    ("body", "size", "words"),
    [
        ("h = Mul(x, c) y = Neg(h)", 1e5, ["node 'y'", "passes 65504", "is an output"]),
        ("h = Mul(x, c) y = Sin(h)", 1e5, ["node 'h'", "npu.sin (node 'y') needs the value unscaled"]),
        ("h = Mul(x, c) y = Sin(h)", 6e3, ["node 'h'", "comes near 65504"]),
        ("h = Mul(x, c) e = Exp(h) s = Add(e, e) y = Sqrt(s)", 8.0, ["node 'e'", "no scale passes"]),
    ],
)
def test_what_no_scale_helps_is_named_once(body, size, words, tmp_path):
    model = masked(body, c=size)
    kept = kept_in_range(model, tmp_path, FEED)
    (note,) = kept.findings.notes()
    assert all(word in note for word in words) and not kept.added, note


def test_without_samples_a_possible_overflow_is_one_line(tmp_path):
    findings = kept_in_range(masked("h = Mul(x, c) e = Exp(h) y = Add(e, e)", c=30.0), tmp_path).findings
    (note,) = findings.notes()
    assert not findings.unsafe and "node 'e'" in note and "--calibrate" in note


def test_scores_that_overflow_inside_a_fused_op_are_named(tmp_path):
    model = model_of("g (float[1,1,4,4] x) => (float[1,1,4,4] y) { y = Attention(x, x, x) }", 23)
    assert not kept_in_range(model, tmp_path, {"x": X[None, None]}).findings.notes()
    (note,) = kept_in_range(model, tmp_path, {"x": 100 * X[None, None]}).findings.notes()
    assert "computes a product inside" in note


def test_rows_too_far_apart_for_one_scale_are_named(tmp_path):
    model = masked("q = Mul(x, x) v = ReduceMean(q, last) r = Sqrt(v) y = Div(x, r)")
    x = X * np.array([[3000], [1], [1], [0.01]], "f4")
    (note,) = kept_in_range(model, tmp_path, {"x": x, "keep": KEEP}).findings.notes()
    assert "node 'r'" in note and "spans more than f16 holds" in note


@pytest.mark.parametrize(
    ("body", "samples", "node"),
    [
        ("h = Mul(keep, big) m = Mod(h, seven) y = Cast<to=1>(m)", [], "h"),
        ("n = Size(x) h = Mul(n, half) m = Add(keep, h) y = Cast<to=1>(m)", [], "h"),
        ("g = Mul(keep, half) h = Mul(g, seven) m = Mod(h, seven) y = Cast<to=1>(m)", [FEED], "h"),
        ("g = Mul(keep, half) h = Mul(g, seven) m = Mod(h, seven) y = Cast<to=1>(m)", [], "g"),
        ("h = Mul(keep, seven) y = Cast<to=1>(h)", [], None),
        ("y = Slice(x, start, end)", [], None),
    ],
)
def test_integers_past_32_bits_are_named(body, samples, node, tmp_path):
    numbers = {"big": 2**40, "half": 2**30, "seven": 7, "start": [0], "end": [2**63 - 1]}
    model = masked(body, **{name: np.array(n) for name, n in numbers.items() if name in body})
    notes = [n for n in kept_in_range(model, tmp_path, *samples).findings.notes() if "i64" in n]
    assert [f"node '{node}'" in note for note in notes] == [True] * (node is not None)


def test_the_pass_gives_its_findings_as_notes():
    module, step = from_proto(TELLING["an output"]), KeepInRangePass()
    step.apply(Context(), module)
    assert len(step.notes(module)) == 1


def test_the_pass_says_when_the_device_narrows_nothing():
    module, step = from_proto(MASKS["chosen"]), KeepInRangePass(device="ascend910b")
    step.apply(Context(), module)
    assert "had no effect" in step.notes(module)[0]
    assert largest_constant(to_proto(module)) == -LOWEST


def test_a_bad_margin_is_refused():
    with pytest.raises(NpuError, match="margin must be from 1 to 255"):
        KeepInRangePass(margin=0.5)
