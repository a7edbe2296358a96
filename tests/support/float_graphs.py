"""Random graphs of floats, and what the tests of the cast passes ask about a module."""

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import Builtin
from xdsl.dialects.func import Func

from xdsl_npu.dialects.npu import NPU, CastOp
from xdsl_npu.dialects.npu.core.graphs import entry_function
from xdsl_npu.dialects.npu.core.verify import verify
from xdsl_npu.dialects.npu.dtypes import round_to, widen
from xdsl_npu.dialects.npu.tensors.types import spec_of
from xdsl_npu.interop.mlir import parse_mlir
from xdsl_npu.interpreter import Interpreter

PLAIN = ("neg", "tanh", "max", "softmax", "mat_mul", "slice", "concat", "identity")
EVERYTHING = (*PLAIN, "add", "mul", "reduce_sum", "cast", "constant", "if", "loop", "call", "token")
_COLUMNS = 4


def parse(text):
    context = Context()
    for dialect in (Builtin, Func, NPU):
        context.load_dialect(dialect)
    module = parse_mlir(text, context)
    verify(module)
    return module


def after(applied, module):
    """A verified copy of `module` that the pass has run on."""
    module = module.clone()
    applied.apply(Context(), module)
    verify(module)
    return module


def casts(module):
    return [op for op in module.walk() if isinstance(op, CastOp)]


def outputs(module, inputs):
    return list(map(widen, Interpreter(entry_function(module), reproducible=True).run_in_order(inputs)))


def random_inputs(module, seed):
    random, inputs = np.random.default_rng(seed), {}
    for index, argument in enumerate(entry_function(module).args):
        dtype, shape = spec_of(argument.type)
        inputs[f"arg{index}"] = round_to(random.uniform(-1, 1, shape) if dtype.is_float else seed % 2, dtype)
    return inputs


def random_graph(seed, dtype, kinds=EVERYTHING, length=10):
    return parse(_Writer(np.random.default_rng(seed), dtype, kinds).module(length))


class _Writer:
    """Every value has four columns, and is known by its name and its number of rows."""

    def __init__(self, random, dtype, kinds):
        self.random, self.dtype, self.kinds = random, dtype, kinds
        self.lines, self.values, self.tokens = [], [("%x", 4), ("%y", 8), ("%z", 1)], []
        self.read = set()

    def type(self, rows, dtype=None):
        return f"tensor<{rows}x{_COLUMNS}x{dtype or self.dtype}>"

    def pick(self, items):
        """Mostly a recent one, so that chains form."""
        return items[-min(int(self.random.geometric(0.4)), len(items))]

    def operand(self, rows=None):
        value = self.pick([value for value in self.values if rows in (None, value[1])])
        self.read.add(value[0])
        return value

    def emit(self, text, rows, dtype=None):
        name = f"%v{len(self.lines)}"
        edge = f" after({self.pick(self.tokens)})" if self.tokens and self.random.random() < 0.3 else ""
        self.lines.append(f"{name} = npu.{text}{edge} : {self.type(rows, dtype)}")
        return name, rows

    def region(self, rows, *arguments):
        outer = list(self.values), list(self.tokens)
        self.values += arguments
        for _ in range(2):
            self.step([kind for kind in self.kinds if kind not in ("if", "loop")])
        result = self.operand(rows)[0]
        self.values, self.tokens = outer
        return result

    def step(self, kinds):
        kind, (a, rows), name = self.random.choice(kinds), self.operand(), f"%v{len(self.lines)}"
        whole = self.type(rows)
        if kind in ("add", "mul", "max"):
            value = self.emit(f"{kind} {a}, {self.operand(rows)[0]}", rows)
        elif kind == "mat_mul":
            value = self.emit(f"mat_mul {a}, {self.operand(_COLUMNS)[0]}", rows)
        elif kind == "slice":
            value = self.emit(f"slice {a}, %zero, %one", 1)
        elif kind == "reduce_sum":
            value = self.emit(f"reduce_sum {a}, %zero", 1)
        elif kind == "concat":
            b, more = self.operand()
            value = self.emit(f"concat {a}, {b} {{axis = 0}}", rows + more)
        elif kind == "cast":
            for dtype in self.random.choice(["f32", "f32", "f16", "bf16", "f64"], self.random.integers(3)):
                a, _ = self.emit(f"cast {a}", rows, dtype)
            value = self.emit(f"cast {a}", rows)
        elif kind == "constant":
            value = self.emit(f"constant dense<{self.random.random():.3f}>", self.random.choice([rows, 80]))
        elif kind == "token":
            self.lines.append(f"{name} = npu.after_all {a} : !npu.token")
            self.tokens.append(name)
            return
        elif kind == "call":
            first = self.operand(1)[0]
            self.lines.append(f"{name} = func.call @callee({first}) : ({self.type(1)}) -> {self.type(1)}")
            value = name, 1
        elif kind == "if":
            self.lines.append(f"{name} = npu.if %flag : {whole} {{")
            for end in ("} {", "}"):
                self.lines.append(f"npu.yield {self.region(rows)} {end}")
            value = name, rows
        elif kind == "loop":
            arguments = f"{name}i: tensor<i64>, {name}c: tensor<i1>, {name}x: {whole}"
            self.lines.append(f"{name} = npu.loop %two, none, {a} : {whole} {{ ^body({arguments}):")
            self.lines.append(f"npu.yield {name}c, {self.region(rows, (f'{name}x', rows))} }}")
            value = name, rows
        else:
            value = self.emit(f"{kind} {a}", rows)
        self.values.append(value)

    def module(self, length):
        arguments = ", ".join(f"{name}: {self.type(rows)}" for name, rows in self.values)
        for _ in range(length):
            self.step(self.kinds)
        results = [value for value in self.values[3:-1] if value[0] not in self.read] + self.values[-1:]
        types, row = ", ".join(self.type(rows) for _, rows in results), self.type(1)
        body = "\n".join(self.lines)
        return f"""
            func.func @main({arguments}, %flag: tensor<i1>) -> ({types}) {{
              %zero = npu.constant dense<0> : tensor<1xi64>
              %one = npu.constant dense<1> : tensor<1xi64>
              %two = npu.constant dense<2> : tensor<i64>
              {body}
              func.return {", ".join(name for name, _ in results)} : {types}
            }}
            func.func private @callee(%x: {row}) -> {row} {{
              %y = npu.neg %x : {row}
              func.return %y : {row}
            }}"""
