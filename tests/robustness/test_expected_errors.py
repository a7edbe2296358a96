"""`// expected-error` comments under --verify-diagnostics, and the options of -f and -t."""

from pathlib import Path

import pytest
from support.commands import npu_opt

GOOD = "%r = npu.neg %x : tensor<2xf32>"
BAD = "%r = npu.pack %x {axis = 9} : tensor<*xf32>"
UNPARSABLE = "%r = npu.neg %missing : tensor<2xf32>"


def function(*lines):
    """The first of `lines` is line 2."""
    return "\n".join(["func.func @f(%x: tensor<2xf32>) {", *lines, "func.return", "}\n"])


def verify(text, *flags):
    Path("t.mlir").write_bytes(text.encode())
    return npu_opt("t.mlir", "--verify-diagnostics", *flags)


@pytest.mark.parametrize(
    "lines",
    [
        [BAD + " // expected-error {{axis}}"],
        ["// expected-error@+2{{npu.pack: axis}}  ", "", BAD],
        [BAD, "//expected-error @-1 {{axis}}"],
        [BAD, "// expected-error @above {{axis}}"],
        ["// expected-error @below {{axis}}\r", BAD],
        ["// Nine is too far: expected-error @+1 {{}}", BAD],
        ["// expected-error-re @+1 {{{{^}}npu.pack: {{[a-z]{4}}} {{\\d|x}}}}", BAD],
        ["// expected-error @+1 {{%missing is not defined}}", UNPARSABLE],
        ['%r = npu.neg %x {a.b = "//"} : tensor<3xf32> // expected-error {{contradicts}}'],
    ],
)
def test_an_expected_error_passes_silently(lines):
    assert verify(function(*lines)) == (0, "", "")


@pytest.mark.parametrize(
    "lines, messages",
    [
        (
            ["// expected-error @+1 {{axis}}", GOOD],
            ['t.mlir:2:4: error: expected error "axis" was not produced'],
        ),
        (
            ["// expected-error @+1 {{other}}", BAD],
            ["t.mlir:3:1: error: unexpected error: npu.pack", ":2:4:"],
        ),
        (["// expected-error {{axis}}", BAD], ["t.mlir:3:1: error: unexpected", "not produced on line 2"]),
        (["// expected-error @+1 {{a.is}}", BAD], ["unexpected"]),
        (["// expected-error-re @+1 {{a.is}}", BAD], ["unexpected"]),
        (["// expected-error @+1 {{tensor<*xf32>}}", BAD], ["unexpected"]),
        (["// expected-error @unknown {{axis}}", BAD], ["unexpected"]),
        (["// expected-error @-9 {{axis}}", BAD], ["unexpected"]),
        (["// expected-error @+1 {{other}}", UNPARSABLE], ["t.mlir:3:", "unexpected error: %missing"]),
        (["// expected-error @below {{axis}}"] * 2 + [BAD], ["t.mlir:3:4:", "line 4", "its first error"]),
        *(
            ([f"// expected-{kind} @+1 {{{{axis}}}}", op], [f"t.mlir:2:4: error: expected {kind}"])
            for kind in ("warning", "note", "remark")
            for op in (GOOD, BAD)
        ),
    ],
)
def test_what_differs_fails_at_its_line(lines, messages):
    verify(function(*lines)).assert_refused(*messages)


@pytest.mark.parametrize(
    "comment",
    [
        "expected-error",
        "expected-error: axis",
        "expected-error @+1 {axis}",
        "expected-error @1 {{axis}}",
        "expected-error @next {{axis}}",
        "expected-error @+1 {{axis}} and more",
        "expected-eror @+1 {{axis}}",
        "expected-error-re @+1 {{{{(}}}}",
        "expected-error-re @+1 {{a{{b}}",
    ],
)
def test_a_misspelled_expectation_fails(comment):
    verify(function(f"// {comment}", BAD)).assert_refused("t.mlir:2:4: error: this expectation can't be read")


def test_strings_and_prose_expect_nothing():
    string = '%s = npu.neg %x {a.b = "\\" // expected-error {{x}}"} : tensor<2xf32>'
    printed = verify(function("// This has no expected-error comment.", string, BAD)).succeeded()
    assert printed.startswith("t.mlir:4:1: error: npu.pack")


def test_errors_of_passes():
    lowered = function("// expected-error @+1 {{no lowering}}", "%r = npu.non_zero %x : tensor<1x?xi64>")
    verify(lowered, "-p", "npu-to-linalg").succeeded()
    verify(lowered).assert_refused("was not produced")
    verify(function("// expected-error @unknown {{batch}}", GOOD), "--dim", "batch=1").succeeded()
    verify(function("// expected-error {{batch}}", GOOD), "--dim", "batch=1").assert_refused("@unknown")


def test_each_chunk_is_checked_with_the_lines_of_the_file():
    met, valid = function("// expected-error @+1 {{axis}}", BAD), function(GOOD)
    text = "// -----\n".join(["// A heading.\n", met, valid, met, ""])
    assert verify(text, "--split-input-file").succeeded().count("func.func") == 1
    text = "// -----\n".join([met, function(BAD), met.replace("9", "0"), met, function(UNPARSABLE)])
    outcome = verify(text, "--split-input-file", "-o", "out.mlir")
    places = [line.split(":")[1] for line in outcome.err.splitlines() if line.startswith("t.mlir:")]
    assert (outcome.status, places) == (1, ["8", "13", "25"]) and not Path("out.mlir").exists()


def test_only_verify_diagnostics_checks_the_comments():
    text = function("// expected-error {{axis}}", GOOD).encode()
    assert npu_opt(stdin=text).err == ""
    assert "only with --verify-diagnostics" in npu_opt("--parsing-diagnostics", stdin=text).err
    npu_opt("--verify-diagnostics", stdin=text).assert_refused("stdin:2:4: error: expected error")


@pytest.mark.parametrize(
    "arguments", ["no.mlir", "no.onnx", "no.onnxtxt", "m.onnx --check no.npz", "m.onnx --device no.toml"]
)
def test_a_missing_file_is_no_diagnostic(arguments):
    npu_opt(*arguments.split(), "--verify-diagnostics", "--parsing-diagnostics").assert_refused("can't read")


@pytest.mark.parametrize(
    "option, flags",
    [
        (["-t", "mlir{print_generic_format=true}"], ["--print-op-generic"]),
        (["-t", "mlir{print-debuginfo=true}"], ["--print-debuginfo"]),
        (["-t", "mlir{syntax_highlight=true}"], ["--syntax-highlight"]),
        (
            ["-t", "mlir{print_properties_as_attributes=true}", "--print-op-generic"],
            ["--print-no-properties", "--print-op-generic"],
        ),
        (["-f", "mlir{no_implicit_module=true}"], ["--no-implicit-module"]),
    ],
)
def test_an_option_of_mlir_acts_as_its_flag(option, flags, monkeypatch):
    monkeypatch.setattr("xdsl.utils.diagnostic.Diagnostic.colored", False)  # --syntax-highlight sets it.
    text = function(GOOD).encode()
    assert npu_opt(*option, stdin=text) == npu_opt(*flags, stdin=text) != npu_opt(*flags[1:], stdin=text)


@pytest.mark.parametrize(
    "flags, message",
    [
        (["-f", "onnx{a=1}"], "onnx takes no options"),
        (["-t", "onnxtxt{a=1}"], "onnxtxt takes no options"),
        (["-t", "mlir{a=1}"], "print_generic_format"),
        (["-t", "mlir{print_debuginfo=3}"], "-t mlir"),
        (["-t", "npu-dot{a=1}"], '"a"'),
        (["-t", "mlir{print_generic_format=false}", "--print-op-generic"], "contradicts"),
    ],
)
def test_a_wrong_option_of_a_format_is_refused(flags, message):
    npu_opt("m.onnx", *flags).assert_refused(message)
