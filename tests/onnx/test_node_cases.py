import re

from support.node_cases import outcomes
from support.onnx_table import COMMAND, PAGE, page


def test_node_cases():
    """One test, so that the cases run once however the suite is spread over processes."""
    results = outcomes()

    def named(verdict):
        return [outcome.name for outcome in results if outcome.verdict == verdict]

    assert {outcome.name: outcome.problems for outcome in results if outcome.problems} == {}
    assert named("wrong") == []
    assert len(named("passed")) >= 2100
    # The page explains these two verdicts by their causes, so no other case may hide behind them.
    naive_log_softmax = re.compile(r"test_logsoftmax_small_log_probability_.+_expanded(_ver18)?")
    assert all(map(naive_log_softmax.fullmatch, named("unattainable")))
    assert named("stepwise") == ["test_attention_4d_causal_fp16", "test_attention_4d_causal_fp16_expanded"]
    assert PAGE.read_text() == page(results), f"{PAGE.name} is stale; run {COMMAND}"
