import json

import pytest
from support.commands import npu_opt
from support.loads import load_module, parse
from support.models import minilm

from xdsl_npu.devices import load_device
from xdsl_npu.dialects.npu.loads import Layout
from xdsl_npu.reports.loads import loads_report, ranked_loads

VIEWS = """func.func @main(%x: tensor<SIZE, %any: tensor<*xf16>)
    -> (tensor<*xf16>, tensor<*xf16>, tensor<*xf16>) {
  %rows = npu.transpose %x {perm = [1, 0, 2]} : tensor<*xf16>
  %half = npu.transpose %x {perm = [0, 2, 1]} : tensor<*xf16>
  %columns = npu.transpose %half {perm = [1, 0, 2]} : tensor<*xf16>
  %unknown = npu.transpose %any : tensor<*xf16>
  func.return %rows, %columns, %unknown : tensor<*xf16>, tensor<*xf16>, tensor<*xf16>
}"""
FIXED, SYMBOLIC = (VIEWS.replace("SIZE", size) for size in ("6x4x10xf16>", "?x4x10xf16, #npu.dims<n>>"))


def test_ranks_by_transfers_and_leaves_the_module_alone():
    module = parse(FIXED)
    before = str(module)
    text, data = loads_report(module, load_device("ascend910b"))
    assert str(module) == before
    assert text.splitlines()[:10] == [
        "2 loads on ascend910b: 960 bytes, 5 transfers, 576 padding bytes",
        "",
        "rank  loads  transfers  padding  runs  bytes  breaks  copy        notes",
        "   1      1          4      288    24    480       2  aligned",
        "      %rows",
        "      f16[4, 6, 10], strides [10, 40, 1]",
        "   2      1          1      288   240    480       2  transposed",
        "      %half -> %columns",
        "      f16[10, 6, 4], strides [1, 40, 10]",
        "",
    ]
    assert json.loads(json.dumps(data)) == data
    assert data["not_formed"] == ["%unknown"] and "1 op (%unknown)" in text
    assert [load["plan"]["transfers"] for load in data["loads"]] == [4, 1]


def test_says_what_depends_on_a_symbol():
    text, data = loads_report(parse(SYMBOLIC), None)
    assert "The counts depend on n, and are shown with each at 128." in text
    assert json.loads(json.dumps(data))["loads"][0]["bytes"] == "80 * n"
    assert data["depends_on"] == ["n"] and data["loads"][0]["plan"] is None


def test_notes():
    for strides, notes, read in [
        ([4, 1], ("contiguous",), 48),
        ([5, 1], (), 48),
        ([0, 1], ("broadcast",), 16),
        ([-4, 1], ("negative",), 48),
        ([-3, 1], ("negative", "overlapping"), 48),
    ]:
        (load,) = ranked_loads(load_module("tensor<99xf32>", Layout.strided([3, 4], strides, 20)))
        assert (load.notes, load.bytes) == (notes, read)


def test_no_loads():
    assert (
        loads_report(parse("func.func private @f()"), load_device("kirin9030")).text == "0 loads on kirin9030"
    )


@pytest.mark.model
@pytest.mark.parametrize(("device", "keys", "total"), [("ascend910b", 2, 235), ("ascend950", 1, 31)])
def test_minilm_plans_are_exact_at_fixed_sizes(device, keys, total, tmp_path):
    sizes = "--dim", "batch_size=1", "--dim", "sequence_length=128"
    report = "--device", device, "--report", "loads", "--report-json", tmp_path / "r.json"
    npu_opt(minilm(), "-O2", *sizes, *report).succeeded()
    data = json.loads((tmp_path / "r.json").read_text())["loads"]
    assert data["totals"]["transfers"] == total and not any(
        load["plan"]["depends_on"] for load in data["loads"]
    )
    turned = [load for load in data["loads"] if "/self/Transpose_2" in load["nodes"][-1]]
    assert [load["plan"]["transfers"] for load in turned] == [keys] * 6
