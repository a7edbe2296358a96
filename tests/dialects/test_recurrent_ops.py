import numpy as np
import pytest
from support.layers import Node, normal, pick

from xdsl_npu.dialects.npu import RunError

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def operands(random, op_type, directions, steps=4, batch=3, hidden=2):
    rows = GATES[op_type] * hidden
    required = [(steps, batch, 5), (directions, rows, 5), (directions, rows, hidden)]
    states = [(directions, batch, hidden)] * (2 if op_type == "LSTM" else 1)
    return [
        *(normal(random, *shape) / 2 for shape in (*required, (directions, 2 * rows))),
        random.integers(0, steps + 1, batch).astype(np.int32),
        *(normal(random, *shape) for shape in states),
        *([normal(random, directions, 3 * hidden)] if op_type == "LSTM" else []),
    ]


def results(op_type):
    return 3 if op_type == "LSTM" else 2


@pytest.mark.parametrize("op_type", GATES)
def test_recurrent_layers_agree_with_onnxruntime(op_type):
    random = np.random.default_rng(0)
    for _ in range(25):
        direction = pick(random, "forward", "reverse", "bidirectional")
        given = operands(random, op_type, 1 + (direction == "bidirectional"))
        given[3:] = [pick(random, None, operand, operand) for operand in given[3:]]
        attributes = {"direction": direction, "hidden_size": 2} | pick(random, {}, {"clip": 0.4})
        if flag := {"GRU": "linear_before_reset", "LSTM": "input_forget"}.get(op_type):
            attributes[flag] = pick(random, 0, 1)
        Node(op_type, *given, results=results(op_type), **attributes).check()


@pytest.mark.parametrize(
    "activations, alpha, beta",
    [
        (["HardSigmoid", "Softsign", "Relu", "Sigmoid", "LeakyRelu", "Softplus"], [0.3, 0.1], [0.4]),
        (
            ["Sigmoid", "ScaledTanh", "Affine", "HardSigmoid", "ThresholdedRelu", "Elu"],
            [2, 0.5, 0.1, 0.2, 3],
            [0.3, 1, 0.6],
        ),
    ],
)
def test_other_activations_take_their_parameters_in_order(activations, alpha, beta):
    given = operands(np.random.default_rng(0), "LSTM", 2)
    lists = {"activation_alpha": list(map(float, alpha)), "activation_beta": list(map(float, beta))}
    Node(
        "LSTM", *given, results=3, hidden_size=2, direction="bidirectional", activations=activations, **lists
    ).check()


@pytest.mark.parametrize("op_type", GATES)
def test_batch_first_is_the_same_layer_transposed(op_type):
    given = operands(np.random.default_rng(0), op_type, 2)
    attributes = {"results": results(op_type), "direction": "bidirectional"}
    every, *last = Node(op_type, *given, hidden_size=2, **attributes).expected()
    swapped = [array.swapaxes(0, 1) if i in (0, 5, 6) else array for i, array in enumerate(given)]
    expected = [every.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in last)]
    Node(op_type, *swapped, layout=1, **attributes).check(expected=expected)


@pytest.mark.parametrize("steps, batch", [(0, 2), (2, 0)])
def test_empty_inputs(steps, batch):
    given = operands(np.random.default_rng(0), "LSTM", 1, steps, batch)
    expected = [np.zeros(shape, np.float32) for shape in ((steps, 1, batch, 2), (1, batch, 2))]
    Node("LSTM", *given, results=2).check(expected=expected)


def test_a_length_past_the_end_is_refused():
    given = operands(np.random.default_rng(0), "GRU", 1)
    with pytest.raises(RunError, match=r"'sequence_lens' must lie in \[0, 4\], but is \[1, 5, 2\]"):
        Node("GRU", *given[:4], np.int32([1, 5, 2])).run()
