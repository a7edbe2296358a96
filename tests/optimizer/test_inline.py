"""npu-inline: the results stay, whatever the caller and the callee call their sizes."""

import re

import numpy as np
import pytest
from support.commands import npu_opt

from xdsl_npu import api
from xdsl_npu.passes.inline import InlinePass


def expand(text):
    """`T[n]` is a vector of `n` floats, and `S` an i64 scalar."""
    text = re.sub(r"T\[(\d+|\?)\]", r"tensor<\1xf32>", text)
    return re.sub(r"\bS\b", "tensor<i64>", re.sub(r"T\[(.*?)\]", r"tensor<?xf32, #npu.dims<\1>>", text))


def inlined(text):
    """The text after npu-inline, which must verify, and which a second run must leave alone."""
    once = npu_opt("-p", "npu-inline", stdin=expand(text).encode()).succeeded()
    assert npu_opt("-p", "npu-inline", stdin=once.encode()).succeeded() == once
    return once


def assert_same_results(text, *lengths):
    after = inlined(text)
    optimized = npu_opt("-O2", stdin=after.encode()).succeeded()
    inputs = {f"arg{i}": (np.arange(n) % (i + 2)).astype(np.float32) for i, n in enumerate(lengths)}
    expected = api.run(api.parse(expand(text)), inputs)
    for version in (after, optimized):
        for name, array in api.run(api.parse(version), inputs).items():
            np.testing.assert_array_equal(array, expected[name], strict=True)
    return after


def calling(body, result="T[n]", argument="T[n]", x="T[n]", y="T[m]"):
    """A module in which `main` calls `body` on each of its two inputs, and gives the results and sizes."""
    return f"""
    func.func private @f(%v: {argument}) -> {result} {{
      {body}
      func.return %r : {result}
    }}
    func.func @main(%x: {x}, %y: {y}) -> ({result}, {result}, S) {{
      %cx = tensor.cast %x : {x} to {argument}
      %cy = tensor.cast %y : {y} to {argument}
      %a = func.call @f(%cx) : ({argument}) -> {result}
      %b = func.call @f(%cy) : ({argument}) -> {result}
      %na = npu.size %a : S
      %nb = npu.size %b : S
      %gap = npu.sub %na, %nb : S
      func.return %a, %b, %gap : {result}, {result}, S
    }}"""


REVERSED = "#npu.layout<axes = [0], repeats = [{0}], strides = [-1], vectorized = [0], offset = {0} - 1>"
KEPT = """%zero = npu.constant dense<0.0> : tensor<f32>
    %set = npu.greater %v, %zero : tensor<*xi1>
    %at = npu.non_zero %set : tensor<1x?xi64, #npu.dims<m>>
    %wide = npu.cast %at : tensor<1x?xf32, #npu.dims<m>>
    %axes = npu.constant dense<[0]> : tensor<1xi64>
    %kept = npu.squeeze %wide, %axes : T[m]
"""
BODIES = {
    "a symbol": ("%r = npu.neg %v : T[n]", "T[n]"),
    "an expression": ("%r = npu.concat %v, %v {axis = 0} : T[2 * n]", "T[2 * n]"),
    "a symbol of the body": (KEPT + "%r = npu.neg %kept : T[m]", "T[m]"),
    "a load": (f"%r = npu.load %v {{layout = {REVERSED.format('n')}}} : T[n]", "T[n]"),
    "a load of a symbol of the body": (
        KEPT + f"%r = npu.load %kept {{layout = {REVERSED.format('m')}}} : T[m]",
        "T[m]",
    ),
    "a load that doesn't read the argument": (
        f"""%table = npu.constant dense<{list(map(float, range(9)))}> : T[9]
        %r = npu.load %table {{layout = {REVERSED.format("n")}}} : T[n]""",
        "T[n]",
    ),
    "other dialects": (
        """%c0 = arith.constant 0 : index
        %length = tensor.dim %v, %c0 : T[n]
        %one = arith.constant 1.0 : f32
        %ones = tensor.splat %one[%length] : T[n]
        %neg = npu.neg %v : T[n]
        %sum = arith.addf %neg, %ones : T[n]
        %r = arith.mulf %sum, %v : T[n]""",
        "T[n]",
    ),
    "a branch that fails at the caller's sizes": (
        """%size = npu.size %v : S
        %six = npu.constant dense<6> : S
        %is_six = npu.equal %size, %six : tensor<i1>
        %r = npu.if %is_six : T[?] {
          %shape = npu.constant dense<[6]> : tensor<1xi64>
          %all = npu.reshape %v, %shape : T[6]
          npu.yield %all
        }, {
          %neg = npu.neg %v : T[n]
          npu.yield %neg
        }""",
        "T[?]",
    ),
}


@pytest.mark.parametrize("x, y", [("T[n]", "T[m]"), ("T[m]", "T[n]"), ("T[4]", "T[?]"), ("T[n - 3]", "T[n]")])
@pytest.mark.parametrize("name", BODIES)
def test_two_calls_keep_their_own_sizes(name, x, y):
    after = assert_same_results(calling(*BODIES[name], x=x, y=y), 4, 7)
    assert "@f" not in after


def test_types_are_spelled_with_the_callers_sizes_and_the_casts_go():
    after = inlined(calling(*BODIES["an expression"], x="T[4]"))
    assert expand("-> (T[8], T[2 * m], S)") in after and "tensor.cast" not in after


def test_each_call_renames_the_symbols_of_the_body():
    assert expand("-> (T[m_1], T[m_2], S)") in inlined(calling(*BODIES["a symbol of the body"]))


@pytest.mark.parametrize("argument, result", [("T[n + 1]", "T[2 * n + 2]"), ("T[2 * n]", "T[4 * n]")])
def test_an_argument_whose_size_is_an_expression(argument, result):
    body = f"%r = npu.concat %v, %v {{axis = 0}} : {result}"
    assert_same_results(calling(body, result, argument), 4, 6)


def test_an_argument_that_is_returned():
    text = calling("", argument="T[n]").replace("return %r", "return %v")
    assert "tensor.cast" not in assert_same_results(text, 4, 7)


def test_a_cast_that_gives_the_rank_stays():
    after = assert_same_results(calling(*BODIES["a load"], y="tensor<*xf32>"), 4, 7)
    assert after.count("tensor.cast") == 1


def test_another_dialects_op_that_repeats_the_callees_type():
    text = """
    func.func private @f(%v: T[n]) -> T[n] {
      func.return %v : T[n]
    }
    func.func @main(%x: T[n], %y: T[m]) -> S {
      %c = tensor.cast %y : T[m] to T[n]
      %r = func.call @f(%c) : (T[n]) -> T[n]
      %sum = arith.addf %r, %r : T[n]
      %a = npu.size %sum : S
      %b = npu.size %x : S
      %gap = npu.sub %a, %b : S
      func.return %gap : S
    }"""
    assert_same_results(text, 2, 7)


def test_a_constant_argument_folds_after_inlining():
    after = inlined("""
    func.func private @f(%v: T[n]) -> T[n] {
      %r = npu.neg %v : T[n]
      func.return %r : T[n]
    }
    func.func @main() -> T[n] {
      %k = arith.constant dense<2.0> : T[3]
      %c = tensor.cast %k : T[3] to T[n]
      %r = func.call @f(%c) : (T[n]) -> T[n]
      func.return %r : T[n]
    }""")
    assert "npu.constant dense<-2.0> : tensor<3xf32>" in npu_opt("-O1", stdin=after.encode()).succeeded()


def test_nested_calls_and_calls_in_regions():
    after = assert_same_results(
        """
        func.func @main(%x: T[n], %y: T[m]) -> T[?] {
          %nx = npu.size %x : S
          %ny = npu.size %y : S
          %less = npu.less %nx, %ny : tensor<i1>
          %r = npu.if %less : T[?] {
            %c = tensor.cast %y : T[m] to T[n]
            %four = func.call @outer(%c) : (T[n]) -> T[4 * n]
            npu.yield %four
          }, {
            npu.yield %x
          }
          func.return %r : T[?]
        }
        func.func private @outer(%v: T[n]) -> T[4 * n] {
          %a = func.call @inner(%v) : (T[n]) -> T[2 * n]
          %c = tensor.cast %a : T[2 * n] to T[n]
          %b = func.call @inner(%c) : (T[n]) -> T[2 * n]
          %r = tensor.cast %b : T[2 * n] to T[4 * n]
          func.return %r : T[4 * n]
        }
        func.func private @inner(%v: T[n]) -> T[2 * n] {
          %r = npu.concat %v, %v {axis = 0} : T[2 * n]
          func.return %r : T[2 * n]
        }""",
        2,
        3,
    )
    assert after.count("func.func") == 1 and expand("T[4 * m]") in after


def test_the_body_comes_after_what_the_call_came_after():
    after = inlined("""
        func.func private @f(%a: T[2], %b: T[2]) -> (T[2], T[2]) {
          %one = npu.constant dense<1.0> : T[2]
          %sum = npu.add %one, %b : T[2]
          func.return %sum, %b : T[2], T[2]
        }
        func.func @main(%x: T[2], %y: T[2]) -> (T[2], T[2]) {
          %start = npu.start_of_sequence : !npu.token
          %late = npu.neg %x after(%start) : T[2]
          %p, %q = func.call @f(%late, %y) : (T[2], T[2]) -> (T[2], T[2])
          func.return %p, %q : T[2], T[2]
        }""")
    assert "dense<1.0> after(%start)" in after and "%q = npu.identity %y after(%start)" in after
    assert "%p = npu.add %one, %y :" in after


def test_tokens_names_and_lines_are_kept():
    module = api.parse(
        expand("""
        func.func private @f(%a: T[2], %t: !npu.token) -> (T[2], !npu.token) {
          %b = npu.neg %a after(%t) : T[2] loc("first"("b"))
          %c = npu.abs %b : T[2] loc("second"("c"))
          %done = npu.after_all %c : !npu.token
          func.return %c, %done : T[2], !npu.token
        }
        func.func @main(%x: T[2]) -> T[2] {
          %start = npu.start_of_sequence : !npu.token
          %y, %end = func.call @f(%x, %start) : (T[2], !npu.token) -> (T[2], !npu.token) loc("call"("y"))
          %z = npu.exp %y after(%end) : T[2]
          func.return %z : T[2]
        }""")
    )
    first = module.body.block.first_op.body.block.first_op.location
    InlinePass().apply(api.create_context(), module)
    text = api.to_text(module)
    assert 'npu.neg %x after(%start) : tensor<2xf32> loc("first"("b"))' in text
    assert 'loc("second"("y"))' in text and "npu.exp %y after(%end)" in text
    assert api.entry_function(module).body.block.first_op.next_op.location == first


LEFT = """
func.func private @outside(T[n]) -> T[n]
func.func private @ping(%v: T[n]) -> T[n] {
  %r = func.call @pong(%v) : (T[n]) -> T[n]
  func.return %r : T[n]
}
func.func private @pong(%v: T[n]) -> T[n] {
  %r = func.call @ping(%v) : (T[n]) -> T[n]
  func.return %r : T[n]
}
func.func private @named(%v: T[n]) -> T[n] {
  %a = func.call @outside(%v) : (T[n]) -> T[n]
  %r = func.call @ping(%a) : (T[n]) -> T[n]
  func.return %r : T[n]
}
func.func @open(%v: T[n]) -> T[n] {
  %r = func.call @named(%v) : (T[n]) -> T[n]
  func.return %r : T[n]
}
func.func @main(%x: T[5]) -> T[n] attributes {mine.hooks = [@named]} {
  %c = tensor.cast %x : T[5] to T[n]
  %r = func.call @open(%c) : (T[n]) -> T[n]
  func.return %r : T[n]
}"""


def test_recursion_and_declarations_are_left_with_a_note():
    notes = npu_opt("-p", "npu-inline", stdin=expand(LEFT).encode()).err
    assert "@ping: it is recursive" in notes and "@outside: it has no body" in notes
    after = inlined(LEFT)
    assert set(re.findall(r"call (@\w+)", after)) == {"@ping", "@pong", "@outside"}
    assert "func.func @open" in after and "func.func private @named" in after


def test_calls_that_expand_without_bound_are_refused():
    text = "func.func private @f0() {\nfunc.return\n}\n"
    for level in range(1, 40):
        call = f"func.call @f{level - 1}() : () -> ()\n"
        text += f"func.func @f{level}() {{\n{call * 2}func.return\n}}\n"
    npu_opt("-p", "npu-inline", stdin=text.encode()).assert_refused("func.call", "limit of 2000000")
