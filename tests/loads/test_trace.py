import itertools
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from support.commands import npu_opt, npu_run
from support.loads import numbered, parse

from xdsl_npu.dialects.npu import RunError
from xdsl_npu.dialects.npu.core.graphs import entry_function
from xdsl_npu.dialects.npu.support.locations import Origin
from xdsl_npu.interpreter import Interpreter
from xdsl_npu.interpreter.trace import Trace

CHAIN = """func.func @main(%x: tensor<?xf32>) -> tensor<*xf16> {
  MARKER
  %a = npu.neg %x : tensor<*xf32>
  %b = npu.add %a, %x : tensor<*xf32>
  %c = npu.cast %b : tensor<*xf16>
  func.return %c : tensor<*xf16>
}"""
MARKER = "%t = npu.start_of_sequence : !npu.token"


def traced(module, runs=1, **inputs):
    """Each look at the clock takes a microsecond."""
    trace, interpreter = Trace(itertools.count(5000, 1000).__next__), Interpreter(entry_function(module))
    for _ in range(runs):
        interpreter.run(inputs, trace)
    return trace


def events(trace, kind):
    found = json.loads(trace.to_json())["traceEvents"]
    return [event for event in found if kind in (event.get("cat"), event["ph"])]


def contains(outer, inner):
    return outer["ts"] <= inner["ts"] and inner["ts"] + inner["dur"] <= outer["ts"] + outer["dur"]


@pytest.mark.parametrize(
    ("markers", "steps"), [("", 3), (MARKER, 3), (MARKER + MARKER.replace("%t", " %u"), 6)]
)
def test_steps(markers, steps):
    trace = traced(parse(CHAIN.replace("MARKER", markers)), 3, arg0=numbered(10))
    found = events(trace, "step")
    assert [step["name"] for step in found] == [f"step {number + 1}" for number in range(steps)]
    assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in itertools.pairwise(found))
    assert all(contains(found[op["args"]["step"] - 1], op) for op in events(trace, "op"))


def test_slices_and_live_memory():
    trace = traced(parse(CHAIN.replace("MARKER", "")), 2, arg0=numbered(10))
    slices = events(trace, "op")
    assert [op["name"] for op in slices] == ["%a", "%b", "%c"] * 2
    assert slices[1]["args"] == {
        "op": "npu.add",
        "step": 1,
        "operands": ["f32[10]", "f32[10]"],
        "results": ["f32[10]"],
        "bytes_read": 80,
        "bytes_written": 40,
    }
    assert [sample["args"]["bytes"] for sample in events(trace, "C")] == [40, 80, 120, 80, 40, 60, 20] * 2


def test_regions_nest_and_release_their_values():
    module = parse("""func.func @main(%x: tensor<10xf32>, %trips: tensor<i64>) -> tensor<10xf32> {
      %loop = npu.loop %trips, none, %x : tensor<10xf32> {
      ^bb0(%i: tensor<i64>, %go: tensor<i1>, %carried: tensor<10xf32>):
        %inner = npu.neg %carried : tensor<10xf32>
        npu.yield %go, %inner
      }
      func.return %loop : tensor<10xf32>
    }""")
    trace = traced(module, arg0=numbered(10), arg1=np.int64(50))
    loop, *inner = events(trace, "op")
    assert len(inner) == 50 and all(contains(loop, op) for op in inner)
    live = [sample["args"]["bytes"] for sample in events(trace, "C")]
    assert max(live) < 4 * 40 and live[-1] == 40
    own_time = (loop["dur"] - sum(op["dur"] for op in inner)) / 1000
    assert trace.costliest(1).splitlines()[2].split()[0] == f"{own_time:.3f}"
    assert trace.costliest().splitlines()[3].split()[2:] == ["50", "npu.neg", '"%inner"', "f32[10]"]


def test_an_op_waits_for_its_control_edge():
    module = parse("""func.func @main(%x: tensor<f32>) -> tensor<f32> {
      %unread = npu.neg %x : tensor<f32>
      %t = npu.after_all %unread : !npu.token
      %late = npu.abs %x after(%t) : tensor<f32>
      func.return %late : tensor<f32>
    }""")
    slices = {op["name"]: op for op in events(traced(module, arg0=np.float32(1)), "op")}
    assert slices["%unread"]["ts"] + slices["%unread"]["dur"] <= slices["%late"]["ts"]


def test_names_stay_text():
    module, name = parse(CHAIN.replace("MARKER", "")), '"},\n\x1b[31m層\\'
    entry_function(module).body.block.first_op.location = Origin(name).location()
    trace = traced(module, arg0=numbered(1))
    assert events(trace, "op")[0]["name"] == name
    assert len(trace.costliest().splitlines()) == 5 and "\x1b" not in trace.costliest()


def test_a_failed_run_does_not_spoil_the_next():
    module = parse("""func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<*xf32> {
      %sum = npu.add %x, %y : tensor<*xf32>
      func.return %sum : tensor<*xf32>
    }""")
    trace, interpreter = Trace(), Interpreter(entry_function(module))
    with pytest.raises(RunError):
        interpreter.run({"arg0": numbered(2), "arg1": numbered(3)}, trace)
    interpreter.run({"arg0": numbered(2), "arg1": numbered(2)}, trace)
    assert [op["args"]["step"] for op in events(trace, "op")] == [2]
    assert events(trace, "C")[-1]["args"]["bytes"] == 8


def test_a_second_counter_leaves_out_the_constants():
    module = parse("""func.func @main(%x: tensor<10xf32>) -> tensor<100x10xf32> {
      %w = npu.constant dense<2.0> : tensor<100x10xf32>
      %y = npu.mul %x, %w : tensor<100x10xf32>
      func.return %y : tensor<100x10xf32>
    }""")
    counters = {}
    for sample in events(traced(module, 2, arg0=numbered(10)), "C"):
        counters.setdefault(sample["name"], []).append(sample["args"]["bytes"])
    assert counters == {
        "live memory": [40, 4040, 8040, 8000, 4000] * 2,
        "without constants": [40, 4040, 4000] * 2,
    }


@pytest.mark.parametrize("passes", ["", "npu-form-kernels{device=ascend910b},npu-plan-memory"])
def test_the_file_keeps_the_rules_of_the_trace_event_format(tmp_path, passes):
    model, inputs, file = (tmp_path / name for name in ("m.mlir", "x.npz", "t.json"))
    example = Path(__file__).parents[2] / "examples" / "attention.mlir"
    npu_opt(example, "-p", passes, "--profile", "-o", model).succeeded()
    np.savez(inputs, **{f"arg{index}": np.ones((4, 16, 32), np.float16) for index in range(3)})
    npu_run(model, "--inputs", inputs, "--trace", file, "--repeat", 2).succeeded()
    trace = json.loads(file.read_text(), parse_float=Decimal, parse_constant=pytest.fail)
    assert trace["displayTimeUnit"] in ("ms", "ns")
    named, open_ends, latest, deepest = set(), {}, {}, 0
    for event in trace["traceEvents"]:
        thread = event["pid"], event["tid"]
        assert set(map(type, thread)) == {int} and type(event["name"]) is str and event["ts"] >= 0
        if event["ph"] == "M":
            assert event["name"] in ("process_name", "thread_name") and type(event["args"]["name"]) is str
            named.update([thread] if event["name"] == "thread_name" else [])
            continue
        # A counter belongs to its process, and has numbers only.
        track = event["name"] if event["ph"] == "C" else thread
        assert event["ts"] >= latest.get(track, 0)
        latest[track] = event["ts"]
        if event["ph"] == "C":
            assert set(map(type, event["args"].values())) == {int}
            continue
        assert event["ph"] == "X" and event["dur"] >= 0 and thread in named
        # The slices of one thread nest or are apart: a viewer drops one that only overlaps another.
        ends = [end for end in open_ends.get(thread, ()) if end > event["ts"]]
        assert all(event["ts"] + event["dur"] <= end for end in ends)
        open_ends[thread], deepest = [*ends, event["ts"] + event["dur"]], max(deepest, len(ends))
    assert len(open_ends) == 2 and deepest == bool(passes)
