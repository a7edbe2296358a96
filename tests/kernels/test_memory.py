"""npu-plan-memory: what shares bytes, the order, stale and spoilt plans, and random graphs."""

import cProfile
import json
import math
import pstats
import random
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from support.commands import npu_opt, npu_run
from xdsl.context import Context

from xdsl_npu import api
from xdsl_npu.analysis.liveness import Lifetime, first_clash
from xdsl_npu.interpreter import Interpreter
from xdsl_npu.passes.kernels.form import form_kernels
from xdsl_npu.passes.kernels.memory.placing import place
from xdsl_npu.passes.kernels.memory.planner import plan_memory
from xdsl_npu.passes.kernels.memory.running import arena_for
from xdsl_npu.passes.shapes.infer import InferShapesPass

CHIP = api.load_device("ascend910b")
PLAN = "npu-plan-memory{device=ascend910b}"
X = {"arg0": np.random.default_rng(0).standard_normal((8, 8)).astype(np.float32), "arg1": np.array(True)}
SQUARE = "tensor<8x8xf32>"
CONSTANTS = {"zero": [0], "one": [1], "halves": [4, 4]}


def module_of(lines, results=("%r",)):
    """A function of %x and %flag. A line is an op without its dialect, and f32 unless it gives a type."""
    lines = lines.split("; ") if isinstance(lines, str) else lines
    body = [f"%{n} = npu.constant dense<{v}> : tensor<{len(v)}xi64>" for n, v in CONSTANTS.items()]
    body += [
        line.replace(" = ", " = npu.", 1) + ("" if " : " in line else " : tensor<*xf32>") for line in lines
    ]
    types = ", ".join(["tensor<*xf32>"] * len(results))
    head = f"func.func @main(%x: tensor<8x8xf32>, %flag: tensor<i1>) -> ({types}) {{"
    module = api.parse("\n".join([head, *body, f"func.return {', '.join(results)} : {types}", "}"]))
    InferShapesPass().apply(Context(), module)
    return module


def planned(module, kernels=False):
    """The plan of `module`, once it is shown to keep the results, to hold, and to be final."""
    function = api.entry_function(module)
    expected = Interpreter(function, reproducible=True).run_in_order(X)
    if kernels:
        form_kernels(function, CHIP)
    plan_memory(function, CHIP)
    api.verify(module)
    plan, text = api.memory_plan(function), api.to_text(module)
    outputs = Interpreter(function, reproducible=True, arena=arena_for(plan)).run_in_order(X)
    for old, new in zip(expected, outputs, strict=True):
        np.testing.assert_array_equal(new, old, strict=True)
    for a, b in combinations(plan.buffers, 2):
        if a.bytes and b.bytes and a.first_step <= b.last_step and b.first_step <= a.last_step:
            assert a.offset + a.bytes <= b.offset or b.offset + b.bytes <= a.offset
    assert all(b.offset % 32 == b.bytes % 32 == 0 for b in plan.buffers)
    again = api.parse(text)
    plan_memory(api.entry_function(again), CHIP)
    assert api.to_text(again) == api.to_text(api.parse(text))
    return plan


def kernel(*lines, results=1):
    """`%b = kernel(%a)`, whose body reads %k and yields %y, and with two results %z too."""
    body = "\n".join(line.replace(" = ", " = npu.", 1) for line in lines)
    names, yielded = (("%b", "%y"), ("%b, %c", "%y, %z"))[results - 1]
    types = ", ".join([SQUARE] * results)
    return f"{names} = kernel %a : {types} {{\n^bb0(%k: {SQUARE}):\n{body}\nnpu.yield {yielded}\n}}"


def centred(axis, shape):
    return kernel(
        f"%axis = constant dense<[{axis}]> : tensor<1xi64>",
        f"%m = reduce_mean %k, %axis : tensor<{shape}xf32>",
        f"%y = sub %k, %m : {SQUARE}",
    )


@pytest.mark.parametrize(
    ("step", "is_in_place"),
    [
        ("%b = relu %a", True),
        ("%b = mul %a, %a", True),
        ("%b = softmax %a", True),
        ("%b = softmax %a {axis = 0}", False),
        ("%b = transpose %a", False),
        ("%b = mat_mul %a, %x", False),
        ("%b = cum_sum %a, %one", False),
        ("%e = relu %a; %b = mat_mul %e, %a", False),
        ("%v = slice %a, %zero, %one; %b = add %a, %v", False),
        (centred(1, "8x1"), True),
        (centred(0, "1x8"), False),
        (kernel(f"%t = transpose %k : {SQUARE}", f"%y = add %k, %t : {SQUARE}"), False),
        (kernel(f"%p = mat_mul %k, %k : {SQUARE}", f"%y = add %k, %p : {SQUARE}"), False),
        (kernel(f"%y = neg %k : {SQUARE}", f"%z = abs %k : {SQUARE}", results=2), False),
    ],
)
def test_only_a_local_step_works_in_place(step, is_in_place):
    assert bool(planned(module_of(f"%a = neg %x; {step}; %r = transpose %b")).in_place) == is_in_place


@pytest.mark.parametrize(
    ("join", "is_free"),
    [
        ("%c = concat %a, %b {axis = 0}", True),
        ("%c = pack %a, %b", True),
        (
            "%p, %q = split %a, %halves : tensor<*xf32>, tensor<*xf32>; %c = concat %p, %q, %b {axis = 0}",
            True,
        ),
        (
            "%p, %q = split %a, %halves : tensor<*xf32>, tensor<*xf32>; %c = concat %q, %p, %b {axis = 0}",
            False,
        ),
        ("%c = concat %a, %b {axis = 1}", False),
        ("%c = concat %a, %a, %b {axis = 0}", False),
        ("%c = concat %a, %x, %b {axis = 0}", False),
        ("%p = reduce_sum %a; %q = reduce_sum %b; %c = concat %p, %q {axis = 0}", False),
    ],
)
def test_a_join_needs_no_copy_where_the_layout_allows(join, is_free):
    plan = planned(module_of(f"%a = neg %x; %b = abs %x; {join}; %r = exp %c"))
    assert len(plan.joins) == is_free and not set(plan.joins) & set(plan.steps)


BRANCHES = "%a = neg %x; %b = abs %x; {}%s = reduce_sum %a; %t = reduce_sum %b; %r = add %s, %t"


def test_steps_are_reordered_but_never_across_the_marker():
    assert planned(module_of(BRANCHES.format(""))).arena_bytes == 256 + 2 * 32
    marked = module_of(BRANCHES.format("%start = start_of_sequence : !npu.token; "))
    assert planned(marked).arena_bytes == 2 * 256 + 32


LIVE_TOGETHER = "%a = neg %x; %b = abs %x; %r = mat_mul %a, %b"


def test_running_in_the_arena_catches_a_spoilt_plan():
    module = module_of(LIVE_TOGETHER)
    plan = planned(module)
    overlapping = replace(plan, offsets=dict.fromkeys(plan.offsets, 0))
    freed_early = replace(plan, buffers=[b._replace(last_step=b.first_step) for b in plan.buffers])
    for spoilt in (overlapping, freed_early):
        (output,) = Interpreter(api.entry_function(module), arena=arena_for(spoilt)).run_in_order(X)
        assert not np.allclose(output, -X["arg0"] @ abs(X["arg0"]))


def test_check_runs_in_the_arena(monkeypatch):
    text = api.to_text(module_of(LIVE_TOGETHER)).encode()
    assert "the results hold" in npu_opt("-p", PLAN, "--check", stdin=text).err
    monkeypatch.setattr("xdsl_npu.passes.kernels.memory.planner.place", lambda lives: [0] * len(lives))
    npu_opt("-p", PLAN, "--check", stdin=text).assert_refused("overlaps")
    monkeypatch.setattr("xdsl_npu.passes.kernels.memory.plan.first_clash", lambda *_: None)
    npu_opt("-p", PLAN, "--check", stdin=text).assert_refused("npu-plan-memory changed output")


def test_a_stale_plan_is_never_believed():
    module = module_of(LIVE_TOGETHER)
    planned(module)
    text = api.to_text(module)
    npu_run(stdin=text.replace("8x8", "16x16").encode()).assert_refused("the memory plan doesn't hold")
    changed = npu_opt("--precision", "fp16", stdin=text.encode())
    assert "the memory plan of @main doesn't hold after" in changed.err
    assert "removed" not in npu_opt("--profile", stdin=text.encode()).err


@pytest.mark.parametrize(
    ("shape", "first", "words"),
    [
        ("?x4", "neg %x : tensor<*xf32>", "--input-shape arg0=N,4"),
        ("2x4", "non_zero %x : tensor<*xi64>", "depends on the elements at '%a'"),
    ],
)
def test_a_size_that_is_no_number_names_its_cause(shape, first, words):
    text = f"""func.func @main(%x: tensor<{shape}xf32>) -> tensor<*xf16> {{
      %a = npu.{first}
      %r = npu.cast %a : tensor<*xf16>
      func.return %r : tensor<*xf16>
    }}"""
    npu_opt("-O1", "-p", PLAN, stdin=text.encode()).assert_refused(words)


def test_the_report_lists_what_is_live_at_the_peak(tmp_path):
    text, file = api.to_text(module_of(LIVE_TOGETHER)).encode(), tmp_path / "r.json"
    assert "512 bytes, 1.00x" in npu_opt("--report", "memory", "--report-json", file, stdin=text).err
    peak = json.loads(file.read_text())["memory"]["functions"]["main"]["peak"]
    assert sorted(buffer["values"] for buffer in peak["buffers"]) == [["%a"], ["%b"]]


def random_module(seed):
    """Ops on tensors of 8 columns, whose number of rows may be 0."""
    pick, rows, lines, tokens = random.Random(seed), {"%x": 8}, [], []
    for n in range(pick.randint(4, 24)):
        a, new = pick.choice(list(rows)[-5:]), f"%v{n}"
        b = pick.choice([name for name in rows if rows[name] == rows[a]])
        other = pick.choice(list(rows)[-4:])
        after = f" after({pick.choice(tokens)})" if tokens and pick.random() < 0.3 else ""
        start, end = sorted(pick.randint(0, rows[a]) for _ in "ab")
        narrow = pick.choice(["f16", "i8", "i32", "f64", "i1", "bf16"])
        bounds = "; ".join(
            f"%{k}{n} = constant dense<[{v}]> : tensor<1xi64>" for k, v in zip("se", (start, end))
        )
        choices = [
            (f"{new} = {pick.choice(['neg', 'tanh', 'softmax', 'identity'])} {a}{after}", rows[a]),
            (f"{new} = {pick.choice(['add', 'sub'])} {a}, {b}{after}", rows[a]),
            (f"{new} = mat_mul {a}, %x", rows[a]),
            (f"%m{n} = reduce_sum {a}, %one; {new} = sub {b}, %m{n}", rows[a]),
            (f"%c{n} = cast {a} : tensor<*x{narrow}>; {new} = cast %c{n}", rows[a]),
            (f"{new} = concat {a}, {other} {{axis = 0}}", rows[a] + rows[other]),
            (f"%p{n} = pack {a}, {b}; {new} = flatten %p{n} {{axis = 2}}", 2 * rows[a]),
            (f"{bounds}; {new} = slice {a}, %s{n}, %e{n}", end - start),
            (
                f"%z{n} = constant dense<[{start}, {rows[a] - start}]> : tensor<2xi64>; "
                f"%h{n}, {new} = split {a}, %z{n} : tensor<*xf32>, tensor<*xf32>",
                rows[a] - start,
            ),
            (f"{new} = if %flag : tensor<*xf32> {{ npu.yield {a} }} {{ npu.yield {b} }}", rows[a]),
            (f"%n{n} = random_uniform_like {a}; {new} = add {a}, %n{n}", rows[a]),
        ]
        line, rows[new] = pick.choice(choices)
        lines += line.split("; ")
        if pick.random() < 0.15:
            tokens.append(f"%t{n}")
            lines.append(f"%t{n} = {pick.choice([f'after_all {new}', 'start_of_sequence'])} : !npu.token")
    return module_of(lines, [new, *pick.sample(list(rows)[1:], 2)])


def test_random_plans_keep_results_and_never_overlap():
    plans = [planned(random_module(seed), kernels=seed % 2) for seed in range(50)]
    assert sum(len(plan.joins) for plan in plans) > 5 and sum(len(plan.in_place) for plan in plans) > 20


def test_placing_and_the_search_for_overlaps_agree_with_trying_every_pair():
    def has_overlap(lives, offsets):
        return any(
            max(a.first, b.first) <= min(a.last, b.last) and max(p, q) < min(p + a.bytes, q + b.bytes)
            for (a, p), (b, q) in combinations(zip(lives, offsets), 2)
        )

    for seed in range(60):
        pick = random.Random(seed)
        lives = [Lifetime(pick.randint(0, 9), n, n + pick.randint(0, 6)) for n in range(20)]
        offsets = place(lives)
        assert not has_overlap(lives, offsets) and first_clash(lives, offsets) is None
        offsets[pick.randrange(20)] += pick.randint(1, 3)
        assert (first_clash(lives, offsets) is not None) == has_overlap(lives, offsets)


@pytest.mark.parametrize("is_wide", [False, True])
def test_the_work_grows_with_the_graph_and_no_faster(is_wide):
    def calls(size):
        lines = [f"%v{n + 1} = transpose {'%x' if is_wide or not n else f'%v{n}'}" for n in range(size)]
        read = ", ".join(f"%v{n + 1}" for n in range(0 if is_wide else size - 1, size))
        function = api.entry_function(module_of([*lines, f"%s = sum {read}", "%r = neg %s"]))
        with cProfile.Profile() as profile:
            plan_memory(function, CHIP)
            api.memory_plan(function)
        return pstats.Stats(profile).total_calls

    assert calls(400) < 4 * math.log(400) / math.log(100) * calls(100)
