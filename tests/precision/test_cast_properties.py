"""What must hold on any graph, tried on random ones with regions, calls, casts and control edges."""

import numpy as np
import pytest
from support.float_graphs import after, casts, outputs, parse, random_graph, random_inputs

from xdsl_npu.dialects.npu import CastOp
from xdsl_npu.dialects.npu.core.graphs import captured_values, entry_function
from xdsl_npu.dialects.npu.dtypes import F32
from xdsl_npu.passes.precision.auto_cast import AutoCastPass
from xdsl_npu.passes.precision.check_device import CheckDevicePass
from xdsl_npu.passes.precision.mixed import MixedPrecisionPass

SEEDS = range(30)


def tokens_before_results(module):
    """For each result, the names of the tokens that it comes after."""
    before = {}
    for op in entry_function(module).walk(region_first=True):
        inner = [value for block in op.walk_blocks() for value in block.last_op.operands]
        read = (*op.operands, *inner, *captured_values(op))
        found = set().union(*(before.get(value, ()) for value in read))
        for result in op.results:
            before[result] = found | ({result.name_hint} if op.name == "npu.after_all" else set())
    return [before.get(value, set()) for value in entry_function(module).get_return_op().operands]


@pytest.mark.parametrize(
    ("applied", "dtype", "tolerance"),
    [
        (AutoCastPass("ascend910b", excess_precision=False), "bf16", 0),
        (AutoCastPass("ascend950", excess_precision=False), "f16", 0),
        (AutoCastPass("ascend910b"), "f16", 1e-2),
        (MixedPrecisionPass(), "f32", 1e-2),
        (MixedPrecisionPass("bf16"), "f32", 5e-2),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_results_signature_and_order_are_kept(applied, dtype, tolerance):
    changed = 0
    for seed in SEEDS:
        module = random_graph(seed, dtype)
        result, inputs = after(applied, module), random_inputs(module, seed)
        changed += not result.is_structurally_equivalent(module)
        assert entry_function(result).function_type == entry_function(module).function_type
        for expected, actual in zip(outputs(module, inputs), outputs(result, inputs), strict=True):
            assert np.abs(actual - expected).max() <= tolerance * max(1, np.abs(expected).max()), seed
        for old, new in zip(tokens_before_results(module), tokens_before_results(result), strict=True):
            assert old <= new, seed
        assert all(cast.result.first_use for cast in casts(result)), seed
        assert after(applied, result).is_structurally_equivalent(result), seed
    assert changed > len(SEEDS) // 2


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
def test_no_op_is_narrowed_only_to_be_widened(precision):
    would_have_been = 0
    for seed in SEEDS:
        module = random_graph(seed, "f32", ("mat_mul", "add", "mul", "neg", "tanh", "slice", "concat", "if"))
        narrowed = after(MixedPrecisionPass(precision, device="ascend910b"), module)
        after(CheckDevicePass("ascend910b"), narrowed)
        assert after(AutoCastPass("ascend910b"), narrowed).is_structurally_equivalent(narrowed), seed
        assert not any(
            cast.target is F32 and isinstance(cast.input.owner, CastOp) for cast in casts(narrowed)
        )
        blind = after(MixedPrecisionPass(precision), module)
        would_have_been += not after(AutoCastPass("ascend910b"), blind).is_structurally_equivalent(blind)
    assert would_have_been > 5


@pytest.mark.parametrize(("excess_precision", "expected"), [(True, 1), (False, 0)])
def test_excess_precision_keeps_the_unrounded_sum(excess_precision, expected):
    module = parse("""func.func @main(%big: tensor<f16>, %one: tensor<f16>) -> tensor<f16> {
      %sum = npu.add %big, %one : tensor<f16>
      %difference = npu.sub %sum, %big : tensor<f16>
      func.return %difference : tensor<f16>
    }""")
    result = after(AutoCastPass("ascend910b", excess_precision), module)
    assert outputs(result, {"arg0": np.float16(2048), "arg1": np.float16(1)}) == [expected]


@pytest.mark.parametrize("applied", [AutoCastPass("ascend910b"), MixedPrecisionPass()], ids=lambda p: p.name)
def test_a_chain_deeper_than_the_stack(applied):
    chain = "\n".join(f"%{i + 1} = npu.cast %{i} : tensor<4x{('f32', 'f16')[i % 2]}>" for i in range(1200))
    module = parse(f"""func.func @main(%0: tensor<4xf16>) -> tensor<4xf16> {{
      {chain}
      func.return %1200 : tensor<4xf16>
    }}""")
    assert casts(after(applied, module)) == []
