"""What each rule of the table `kernels` does, and what the report says where one prevents a fusion."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from support.commands import npu_opt
from xdsl.context import Context

from xdsl_npu import api
from xdsl_npu.devices.abilities import Abilities
from xdsl_npu.devices.kernel_rules import KernelRules, Kind
from xdsl_npu.devices.loader import device_path
from xdsl_npu.dialects.npu import dtypes, ops
from xdsl_npu.passes.kernels.form import form_kernels
from xdsl_npu.passes.kernels.steps import Role, role_of, steps_in, view_offsets
from xdsl_npu.passes.shapes.infer import InferShapesPass
from xdsl_npu.reports.kernels import kernels_report

ATTENTION = Path(__file__).parents[2] / "examples" / "attention.mlir"
RULES = KernelRules(after_product=frozenset(Kind))
CHIP = replace(api.load_device("ascend910b"), abilities=Abilities(), kernels=RULES)
CONSTANTS = {"zero": [0], "one": [1], "two": [2], "last": [-1], "end": [99], "flat": [4, 64]}


def module_of(text):
    """A function of the ops in `text`, between semicolons, that returns each value which nothing reads."""
    lines = [line.strip() for line in text.split(";")]
    results = [name for line in lines if text.count(name := line.split()[0]) == 1]
    constants = [
        f"%{n} = npu.constant dense<{v}> : tensor<{len(v)}xi64>"
        for n, v in CONSTANTS.items()
        if f"%{n}" in text
    ]
    body = [line.replace(" = ", " = npu.", 1) + " : tensor<*xf32>" for line in lines]
    types = ", ".join(["tensor<*xf32>"] * len(results))
    arguments = ", ".join([*(f"%{name}: tensor<16x16xf32>" for name in "xyz"), "%h: tensor<2x16x16xf32>"])
    module = api.parse(
        f"func.func @main({arguments}) -> ({types}) {{\n"
        + "\n".join([*constants, *body, f"func.return {', '.join(results)} : {types}", "}"])
    )
    InferShapesPass().apply(Context(), module)
    return module


def formed(text, **rules):
    """The steps, with a bar between them, and the report."""
    module, device = module_of(text), replace(CHIP, kernels=replace(RULES, **rules))
    form_kernels(function := api.entry_function(module), device)
    api.verify(module)
    steps = (" ".join(node.bare_name for node in step.nodes) for step in steps_in(function.body.block))
    return " | ".join(steps), kernels_report(module, device).text


PRODUCT = "%p = mat_mul %x, %y;"
BATCHED = "%p = mat_mul %h, %h;"
ELEMENTWISE = frozenset({Kind.ELEMENTWISE})


@pytest.mark.parametrize(
    ("text", "rules", "apart", "reason"),
    [
        ("%a = neg %x; %b = abs %a", {"max_ops": 1}, "neg | abs", "more than 1 ops (max_ops)"),
        ("%a = neg %x; %b = add %a, %y", {"max_inputs": 1}, "neg | add", "(max_inputs)"),
        ("%a = neg %x; %b = softmax %a", {"fuses": ELEMENTWISE}, "neg | softmax", "no softmax op (fuses)"),
        ("%a = neg %x; %b = abs %a", {"alone": {"npu.abs"}}, "neg | abs", "'%b' stays alone"),
        (PRODUCT + "%s = softmax %p", {"after_product": ELEMENTWISE}, "mat_mul | softmax", "(after_product)"),
        ("%a = neg %x; %t = transpose %a", {"least_block_bytes": 128}, "neg | transpose", "only 64 bytes"),
    ],
)
def test_a_stricter_rule_keeps_ops_apart(text, rules, apart, reason):
    assert formed(text)[0] == apart.replace(" | ", " ")
    steps, report = formed(text, **rules)
    assert steps == apart and reason in report


@pytest.mark.parametrize(
    ("text", "rules", "together", "reason"),
    [
        (
            "%a = neg %x; %p = mat_mul %a, %y",
            {"before_product": ELEMENTWISE},
            "neg mat_mul",
            "may not precede",
        ),
        (
            "%t = transpose %y; %p = mat_mul %x, %t",
            {"transposed_right": {dtypes.F32}},
            "transpose mat_mul",
            "may not precede",
        ),
        (
            PRODUCT + "%a = neg %z; %b = add %p, %a",
            {"beside_product": ELEMENTWISE},
            "mat_mul neg add",
            "(beside_product)",
        ),
        (
            PRODUCT + "%s = softmax %p {axis = 0}",
            {"last_axis_only": False},
            "mat_mul softmax",
            "(last_axis_only)",
        ),
        (PRODUCT + "%q = mat_mul %x, %z", {"max_products": 2}, "mat_mul mat_mul", "(max_products)"),
    ],
)
def test_a_wider_rule_lets_ops_fuse(text, rules, together, reason):
    steps, report = formed(text)
    assert steps.count("|") == 1 and reason in report
    assert formed(text, **rules)[0] == together


@pytest.mark.parametrize(
    ("text", "steps", "reason"),
    [
        (PRODUCT + "%q = mat_mul %x, %p", "mat_mul | mat_mul", "would follow another product"),
        (
            PRODUCT + "%q = mat_mul %z, %y; %a = add %p, %q",
            "mat_mul | mat_mul add",
            "different left operands",
        ),
        (BATCHED + "%t = transpose %p {perm = [1, 0, 2]}", "mat_mul | transpose", "keep the batches"),
        (
            BATCHED + "%r = reduce_sum %p, %last {keepdims = false}",
            "mat_mul | reduce_sum",
            "keep the batches",
        ),
        (BATCHED + "%a = add %p, %x; %s = softmax %a", "mat_mul add softmax", "1 step"),
        ("%t = transpose %x; %p = mat_mul %t, %y", "transpose | mat_mul", "may not precede"),
        ("%a = neg %x; %c = cum_sum %a, %zero; %b = add %a, %c", "neg | cum_sum | add", "make a cycle"),
        ("%a = neg %x; %s = slice %a, %zero, %end, %one, %two", "neg | slice", "blocks of only 4 bytes"),
        ("%a = neg %x; %r = reshape %a, %flat; %b = abs %r", "neg reshape abs", "1 step"),
        ("%r = reshape %x, %flat; %b = abs %r; %s = slice %b, %one, %two", "abs", "1 step"),
    ],
)
def test_what_no_table_changes(text, steps, reason):
    found, report = formed(text, max_products=3, transposed_right={dtypes.F32})
    assert found == steps and reason in report


def test_a_transposed_right_operand_needs_a_listed_type():
    text = "%t = transpose %y; %p = mat_mul %x, %t"
    assert formed(text, transposed_right={dtypes.F16})[0] == "transpose | mat_mul"


def test_the_merge_that_saves_more_bytes_wins():
    assert (
        formed("%a = neg %x; %r = reduce_sum %a, %last; %b = abs %r", max_ops=2)[0] == "neg reduce_sum | abs"
    )
    assert (
        formed("%r = reduce_sum %x, %last; %a = add %r, %y; %b = abs %a", max_ops=2)[0]
        == "reduce_sum | add abs"
    )


def test_random_ops_keep_their_order():
    text = "%a = neg %x; %r = random_normal_like %a; %s = random_uniform_like %y; %b = add %a, %s"
    steps = formed(text)[0]
    assert steps.index("random_normal_like") < steps.index("random_uniform_like")


@pytest.mark.parametrize(
    ("text", "offsets"),
    [
        ("%r = reshape %x, %flat", [0]),
        ("%s = slice %x, %two, %end", [128]),
        ("%s = slice %x, %two, %end, %one", None),
        ("%s = slice %x, %zero, %end, %zero, %two", None),
        ("%t = transpose %x", None),
    ],
)
def test_a_view_is_free_where_it_is_contiguous(text, offsets):
    view = api.entry_function(module_of(text)).body.block.last_op.prev_op
    assert view_offsets(view) == offsets and (role_of(view) is Role.VIEW) == (offsets is not None)


def test_a_kernel_holds_its_settings_and_splats_but_no_weight():
    module = api.parse("""func.func @main(%x: tensor<2x2xf32>) -> tensor<2x1xf32> {
      %ones = npu.constant dense<1.0> : tensor<2x2xf32>
      %bias = npu.constant dense<[1.0, 2.0]> : tensor<2xf32>
      %axes = npu.constant dense<[1]> : tensor<1xi64>
      %p = npu.mat_mul %x, %ones : tensor<2x2xf32>
      %a = npu.add %p, %bias : tensor<2x2xf32>
      %m = npu.mul %a, %ones : tensor<2x2xf32>
      %r = npu.reduce_sum %m, %axes : tensor<2x1xf32>
      func.return %r : tensor<2x1xf32>
    }""")
    form_kernels(function := api.entry_function(module), CHIP)
    (kernel,) = steps_in(function.body.block)
    assert [value.name_hint for value in kernel.values] == ["x", "ones", "bias"]
    assert [op.result.name_hint for op in kernel.body.ops if isinstance(op, ops.ConstantOp)] == [
        "ones",
        "axes",
    ]


def test_the_report_gives_each_steps_nodes_and_bytes(tmp_path):
    report = "--report", "kernels", "--report-json", tmp_path / "r.json"
    outcome = npu_opt(ATTENTION, "--device", "ascend910b", *report)
    data = json.loads((tmp_path / "r.json").read_text())["kernels"]["functions"]["main"]
    scores, heads, merge = data["steps"]
    assert scores["ops"] == ["transpose", "mat_mul", "cast", "mul", "softmax", "cast"]
    assert (scores["bytes_read"], scores["bytes_written"]) == (2 * 4096, 2048)
    assert heads["nodes"] == ["%heads"] and [entry["step"] for entry in merge["not_fused"]] == [1]
    assert data["totals"]["bytes_moved"] == 10240 + 10240 + 8192 < data["totals"]["bytes_unfused"]
    assert f"not with step 1: {merge['not_fused'][0]['why']}" in outcome.err
    assert "--report kernels needs --device" in npu_opt(ATTENTION, "--report", "kernels").err


def device_file(tmp_path, table):
    text = device_path("ascend910b").read_text().partition("\n[kernels]")[0]
    (path := tmp_path / "chip.toml").write_text(f"{text}\n{table}")
    return path


def test_a_device_without_the_table_has_the_defaults(tmp_path):
    assert api.load_device(device_file(tmp_path, "")).kernels == KernelRules()
    given = api.load_device(device_file(tmp_path, '[kernels]\nmax_ops = 3\nalone = ["erf"]')).kernels
    assert given == KernelRules(max_ops=3, alone=frozenset({"npu.erf"}))


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("max_op = 3", "kernels.max_op: unknown key 'max_op'; did you mean 'max_ops'?"),
        ("max_ops = 0", "kernels.max_ops: must be at least 1, not 0"),
        ("max_ops = 5000", "kernels.max_ops: must be at most 1024"),
        ("max_inputs = true", "kernels.max_inputs: must be an integer"),
        ("transposed_right = 1", "kernels.transposed_right: must be true, false or a list"),
        ('transposed_right = ["half"]', "kernels.transposed_right[0]: 'half' is none of"),
        (
            'after_product = ["norm", "sofmax"]',
            "kernels.after_product[1]: there is no kind of op 'sofmax'; did",
        ),
        (
            'fuses = []\nbefore_product = ["norm"]',
            "kernels.before_product[0]: 'norm' is not in kernels.fuses",
        ),
        ('alone = ["gleu"]', "kernels.alone[0]: there is no op 'npu.gleu'"),
    ],
)
def test_a_fault_in_the_table_is_named_by_its_key(tmp_path, entry, message):
    with pytest.raises(api.NpuError) as caught:
        api.load_device(device_file(tmp_path, f"[kernels]\n{entry}"))
    assert message in str(caught.value)
