"""Input past a limit is refused, or left as it is, within a cap on memory and time."""

import json
import resource
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from onnx import helper
from support.commands import Outcome, npu_opt
from support.small_models import model_of, product_model, value

from xdsl_npu.interop.onnx.wire import field_header

MEMORY_BYTES, SECONDS = 1 << 30, 30


def function(body, arguments="", result="tensor<*xf32>"):
    return f"func.func @main({arguments}) -> {result} {{\n{body}\nfunc.return %y : {result}\n}}\n"


def vector(size):
    return f"func.func private @f(tensor<?xf32, #npu.dims<{size}>>)"


def nested_ifs(depth):
    opening = "".join(f"%y{level or ''} = npu.if %p : tensor<f32> {{\n" for level in range(depth))
    closing = "".join(f"}}, {{ npu.yield %x }}\nnpu.yield %y{level}\n" for level in range(depth - 1, 0, -1))
    body = f"{opening}npu.yield %x\n{closing}}}, {{ npu.yield %x }}"
    return function(body, "%p: tensor<i1>, %x: tensor<f32>", "tensor<f32>")


def nested_graphs(depth):
    """Protobuf itself refuses to build this, so the bytes are put together here."""
    message = onnx.GraphProto(doc_string="x" * 2000).SerializeToString()
    for number in (6, 5, 1) * depth + (7,):
        message = field_header(number, len(message)) + message
    return message


def doubling_functions(levels, last):
    def body(callee):
        domain = "" if callee == "Neg" else "local"
        return [helper.make_node(callee, [a], [b], domain=domain) for a, b in ("xt", "ty")]

    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("local", 1)]
    names = [f"f{level}" for level in range(levels)]
    functions = [
        helper.make_function("local", name, ["x"], ["y"], body(callee), opsets)
        for name, callee in zip(names, [*names[1:], last])
    ]
    return model_of(body("f0"), [value("x", 1)], [value("y", 1)], functions=functions).SerializeToString()


def doubling_calls(levels):
    def caller(callee):
        calls = (f"%{b} = func.call @{callee}(%{a}) : (tensor<f32>) -> tensor<f32>" for a, b in ("xt", "ty"))
        return function("\n".join(calls), "%x: tensor<f32>", "tensor<f32>")

    inner = (caller(f"f{level + 1}").replace("@main", f"private @f{level}") for level in range(levels))
    last = function("%y = npu.neg %x : tensor<f32>", "%x: tensor<f32>", "tensor<f32>")
    return caller("f0") + "".join(inner) + last.replace("@main", f"private @f{levels}")


def claiming_a_huge_weight():
    model = product_model()
    model.graph.initializer[0].dims[1] = 10**12
    return model.SerializeToString()


HUGE = "tensor<1000000x1000000xf32>"
SPLAT = function(f"%c = npu.constant dense<1.0> : {HUGE}\n%y = npu.exp %c : tensor<*xf32>")
FILLED = function(
    """%shape = npu.constant dense<1000000> : tensor<2xi64>
    %one = npu.constant dense<[1.0]> : tensor<1xf32>
    %wide = npu.expand %one, %shape : tensor<*xf32>
    %n = npu.constant dense<1.0e12> : tensor<f32>
    %step = npu.constant dense<1.0> : tensor<f32>
    %range = npu.range %step, %n, %step : tensor<*xf32>
    %sum = npu.reduce_sum %range : tensor<*xf32>
    %y = npu.add %wide, %sum : tensor<*xf32>"""
)
ENDLESS = function(
    """%true = npu.constant dense<true> : tensor<i1>
    %x = npu.constant dense<1.0> : tensor<f32>
    %y = npu.loop none, %true, %x : tensor<*xf32> {
    ^bb0(%i: tensor<i64>, %go: tensor<i1>, %carried: tensor<f32>):
      %next = npu.neg %carried : tensor<f32>
      npu.yield %go, %next
    }"""
)
SQUARING = function(
    "%v0 = npu.identity %x : tensor<*xf32>\n%column = npu.constant dense<[-1, 1]> : tensor<2xi64>\n"
    + "".join(
        f"""%longer{i} = npu.concat %v{i}, %z {{axis = 1}} : tensor<*xf32>
        %column{i} = npu.reshape %longer{i}, %column : tensor<*xf32>
        %square{i} = npu.mul %column{i}, %v{i} : tensor<*xf32>
        %v{i + 1} = npu.flatten %square{i} {{axis = 0}} : tensor<*xf32>\n"""
        for i in range(20)
    )
    + "%y = npu.transpose %v20 : tensor<*xf32>",
    "%x: tensor<1x?xf32, #npu.dims<m>>, %z: tensor<1x?xf32, #npu.dims<n>>",
)

# Each has the file's extension, its contents, the flags, the exit status and words of what is printed.
CASES = {
    "splat, kept": ("mlir", SPLAT, "-O3", 0, HUGE),
    "splat, exported": ("mlir", SPLAT, "-o out.onnx", 1, "1000000000000 elements is past the limit"),
    "splat, run": ("mlir", SPLAT, "-O1 --check", 1, "1000000000000 elements is past the limit"),
    "large results, not folded": ("mlir", FILLED, "-O3", 0, "npu.range"),
    "endless loop, not folded": ("mlir", ENDLESS, "-O3", 0, "npu.loop"),
    "product of sums": (
        "mlir",
        vector(" * ".join(f"(a{i} + b{i})" for i in range(40))),
        "",
        1,
        "limit of 256",
    ),
    "inferred product of sums": ("mlir", SQUARING, "-O2 --report loads", 0, "tensor<?x1xf32"),
    "brackets": ("mlir", vector("(" * 10_000 + "n" + ")" * 10_000), "", 1, "nests deeper than the limit"),
    "digits": ("mlir", vector("9" * 100_000), "", 1, "case.mlir:1:"),
    "regions": ("mlir", nested_ifs(10_000), "", 1, "regions nest deeper than the limit of 64"),
    "types": ("mlir", f"func.func private @f({'tuple<' * 10_000})", "", 1, "nest too deeply"),
    "constant rows": ("mlir", f"%c = npu.constant dense<{'[' * 10_000}", "", 1, "rank limit of 32"),
    "open string": ("mlir", f'%c = npu.constant dense<"{"0" * 100_000}', "", 1, "never closed"),
    "rank": (
        "mlir",
        function("%y = npu.neg %x : tensor<*xf32>", f"%x: tensor<{'1x' * 33}f32>"),
        "",
        1,
        "rank 33",
    ),
    "empty, but vast": (
        "mlir",
        f"%c = npu.constant dense<> : tensor<{f'{2**40}x' * 2}0xf32>",
        "",
        1,
        "64 bits",
    ),
    "past the file": (
        "mlir",
        f'%c = npu.constant weights<"case.mlir", offset = 8> : {HUGE}',
        "",
        1,
        "has only",
    ),
    "calls": ("mlir", doubling_calls(40), "-o out.onnx", 1, "expand past the limit"),
    "ONNX subgraphs": ("onnx", nested_graphs(10_000), "", 1, "subgraphs nest deeper than the limit of 30"),
    "ONNX functions": ("onnx", doubling_functions(28, "Neg"), "", 1, "expand past the limit"),
    "ONNX recursion": ("onnx", doubling_functions(2, "f0"), "", 1, "functions recurse"),
    "ONNX weight": ("onnx", claiming_a_huge_weight(), "", 1, "but it holds 2048"),
    "ONNX text": ("onnxtxt", f"g ({'seq(' * 100_000}", "", 1, "brackets nest deeper"),
    "ONNX open string": ("onnxtxt", '"' + '\\"' * 100_000, "", 1, "case.onnxtxt:1:"),
}

# One process takes all the cases, and answers for each as it goes, so that a crash points at its case.
DRIVER = """
import json, sys
from support.commands import npu_opt
for folder, arguments in json.load(sys.stdin):
    print(json.dumps(npu_opt(folder, *arguments)), flush=True)
"""


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
    resource.setrlimit(resource.RLIMIT_FSIZE, (MEMORY_BYTES, MEMORY_BYTES))


def test_past_each_limit(folder):
    runs = []
    for number, (extension, contents, flags, *_) in enumerate(CASES.values()):
        path = folder / f"{number}-case.{extension}"
        contents = (
            contents.replace("case.mlir", path.name).encode() if isinstance(contents, str) else contents
        )
        path.write_bytes(contents)
        runs.append((path.name, flags.split()))
    variables = {"PYTHONPATH": str(Path(__file__).parents[1]), "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, "-c", DRIVER],
        input=json.dumps(runs),
        capture_output=True,
        text=True,
        env=variables,
        preexec_fn=cap,
    )
    outcomes = dict(zip(CASES, (Outcome(*json.loads(line)) for line in done.stdout.splitlines())))
    for name, (*_, status, words) in CASES.items():
        assert name in outcomes, f"'{name}' ended the process with {done.returncode}: {done.stderr}"
        outcome = outcomes[name]
        assert outcome.status == status and words in outcome.out + outcome.err, (name, outcome.err)
        if status:
            outcome.assert_refused()
    assert not Path("out.onnx").exists()


def test_regions_at_the_limit():
    arguments = "-O3", "--check", "--device", "ascend910b", "--profile", "--report", "loads"
    text = npu_opt(*arguments, "--print-op-generic", stdin=nested_ifs(62).encode()).succeeded()
    npu_opt("-t", "npu-dot", stdin=text.encode()).succeeded()


@pytest.mark.parametrize(("depth", "status"), [(30, 0), (31, 1)])
def test_no_onnx_file_nests_too_deeply_to_be_read(depth, status):
    outcome = npu_opt("-o", "out.onnx", stdin=nested_ifs(depth).encode())
    outcome.assert_refused(status=status)
    if not status:
        assert npu_opt("out.onnx").succeeded().count("npu.if") == depth


@pytest.mark.parametrize(
    "size", ["n" + " floordiv m * 2" * 60, "n" + " floordiv m" * 120, f"n - {2**63 - 1} - 1"], ids=range(3)
)
def test_the_largest_expressions_read_back(size):
    text = npu_opt(stdin=vector(size).encode()).succeeded()
    assert npu_opt(stdin=text.encode()).succeeded() == text
