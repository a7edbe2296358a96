"""Parsing and printing, and starting up, against stock `xdsl-opt`.

python benchmarks/text.py
"""

import sys
import tempfile
from pathlib import Path

from graphs import function_text
from measuring import Command, alternate, header, measure, program, row, target

_STOCK_TEXT = "\n".join(
    [
        "func.func @main(%v0: f32) -> f32 {",
        *(f"  %v{i + 1} = arith.addf %v{i}, %v0 : f32" for i in range(7)),
        "  func.return %v7 : f32",
        "}",
    ]
)


def main() -> int:
    npu_opt, xdsl_opt = program("npu-opt"), program("xdsl-opt")
    with tempfile.TemporaryDirectory() as temporary:
        raw, large, generic, small, stock, out = (Path(temporary, f"{index}.mlir") for index in range(6))
        raw.write_text(function_text("transformer", 20_000))
        small.write_text(function_text("chain", 6))
        stock.write_text(_STOCK_TEXT)
        measure([npu_opt, raw, "-p", "npu-infer-shapes", "-o", large])
        measure([npu_opt, large, "--print-op-generic", "-o", generic])
        trials: dict[str, tuple[Command, Command, int, float]] = {
            "20,000 ops; xdsl-opt has them in generic form": (
                [npu_opt, large, "-o", out],
                [xdsl_opt, generic, "--print-op-generic", "-o", out],
                3,
                0.5,
            ),
            "Ten lines; xdsl-opt has arith ops": (
                [npu_opt, small, "-o", out],
                [xdsl_opt, stock, "-o", out],
                31,
                1.1,
            ),
        }
        header("Text", "npu-opt s", "xdsl-opt s")
        ratios: list[tuple[str, float, float]] = []
        for name, (ours, theirs, runs, most) in trials.items():
            own, other = (cost.seconds for cost in alternate({"ours": ours, "theirs": theirs}, runs).values())
            row(name, f"{own:.2f}", f"{other:.2f}")
            ratios.append((name.partition(";")[0], own / other, most))
    print()
    met = [target(*ratio) for ratio in ratios]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
