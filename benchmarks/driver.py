"""Times our pattern driver against xDSL's walker, on the same patterns and facts.

python benchmarks/driver.py CORPUS
"""

import gc
import sys
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from measuring import header, row, target
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, PatternRewriteWalker, RewritePattern

from xdsl_npu import api
from xdsl_npu.dialects.npu import Inference
from xdsl_npu.dialects.npu.canonical.stock import exact_patterns
from xdsl_npu.dialects.npu.rewrite.driver import apply_patterns

Driver = Callable[[FuncOp, Sequence[api.Pattern], Inference], object]
RUNS = 5


def walk(function: FuncOp, patterns: Sequence[api.Pattern], facts: Inference) -> None:
    """xDSL's walker at its best: with one editor, and each op offered only to the patterns for its class."""
    edit = api.Editor(function.body.block.ops.first, facts)
    for_class = cache(lambda op_class: [p for p in patterns if issubclass(op_class, p.roots)])

    class Dispatch(RewritePattern):
        def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
            edit.rewriter = rewriter
            edit.move_to(op)
            for pattern in for_class(type(op)):
                if not rewriter.has_done_action:
                    pattern.rewrite(op, edit)

    PatternRewriteWalker(Dispatch()).rewrite_region(function.body)


def wide_sum(size: int) -> ModuleOp:
    copies = "\n".join(f"%v{i} = npu.identity %x : tensor<4xf32>" for i in range(size))
    total = f"%sum = npu.sum {', '.join(f'%v{i}' for i in range(size))} : tensor<4xf32>"
    head = "func.func @main(%x: tensor<4xf32>) -> tensor<4xf32>"
    return api.parse(f"{head} {{\n{copies}\n{total}\nfunc.return %sum : tensor<4xf32>\n}}")


def seconds(driver: Driver, module: ModuleOp) -> float:
    function = api.entry_function(module.clone())
    facts = Inference.of(function)
    start = time.process_time()
    driver(function, exact_patterns(frozenset()), facts)
    return time.process_time() - start


def main(corpus: str) -> int:
    gc.disable()
    modules = {f"a sum of {size:,} identities": wide_sum(size) for size in (1000, 10_000)}
    for name in ("piper", "smollm2"):
        api.optimize(modules.setdefault(name, api.load(Path(corpus, f"{name}.onnx"))), 1)
    header("Graph", "Ours ms", "xDSL's walker ms", "Ratio")
    ratios: list[float] = []
    for name, module in modules.items():
        runs = [(seconds(apply_patterns, module), seconds(walk, module)) for _ in range(RUNS)]
        ours, theirs = map(min, zip(*runs))
        row(name, f"{ours * 1000:.0f}", f"{theirs * 1000:.0f}", f"{ours / theirs:.2f}")
        ratios.append(ours / theirs)
    print()
    return int(not target("Worst ratio", max(ratios), 1))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
