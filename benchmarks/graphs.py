"""Generated functions of any number of ops, as text."""

from collections.abc import Callable, Iterator
from functools import partial

ROWS = "tensor<?x?x16xf32, #npu.dims<batch, seq>>"
_ANY = "tensor<*xf32>"


def _chain(size: int) -> Iterator[str]:
    for i in range(size):
        op = ("tanh %v{0}", "add %v{0}, %v0", "relu %v{0}", "mul %v{0}, %v0")[i % 4].format(i)
        yield f"%v{i + 1} = npu.{op} : {_ANY}"
    yield f"%result = npu.neg %v{size} : {_ANY}"


def _fan_out(size: int) -> Iterator[str]:
    for i in range(size // 2):
        yield f"%c{i} = npu.constant dense<{i}.5> : tensor<f32>"
        yield f"%f{i} = npu.mul %v0, %c{i} : {_ANY}"
    yield f"%result = npu.sum {', '.join(f'%f{i}' for i in range(size // 2))} : {_ANY}"


def _heads(size: int) -> Iterator[str]:
    """Products of one input. The caller reads each `%head`."""
    for i in range(size // 4):
        yield f"%w{i} = npu.constant dense<0.0{i}1> : tensor<16x16xf32>"
        yield f"%product{i} = npu.mat_mul %v0, %w{i} : {_ANY}"
        yield f"%copy{i} = npu.identity %product{i} : {_ANY}"
        yield f"%head{i} = npu.sigmoid %copy{i} : {_ANY}"


def _head_names(size: int) -> list[str]:
    return [f"%head{i}" for i in range(size // 4)]


def _joined_heads(size: int) -> Iterator[str]:
    yield from _heads(size)
    yield f"%result = npu.concat {', '.join(_head_names(size))} {{axis = 2}} : {_ANY}"


def _casts(size: int) -> Iterator[str]:
    for i in range(size // 4 * 4):
        yield f"%v{i + 1} = npu.cast %v{i} : tensor<*x{('bf16', 'f32', 'f16', 'f32')[i % 4]}>"
    yield f"%result = npu.neg %v{size // 4 * 4} : {_ANY}"


_BLOCK = """\
%w@ = npu.constant dense<0.@1> : tensor<16x16xf32>
%shape@ = npu.shape %v@ : tensor<*xi64>
%index@ = npu.constant dense<[0, 1]> : tensor<2xi64>
%front@ = npu.gather %shape@, %index@ : tensor<*xi64>
%heads@ = npu.constant dense<[2, 8]> : tensor<2xi64>
%target@ = npu.concat %front@, %heads@ {axis = 0} : tensor<*xi64>
%q@ = npu.mat_mul %v@, %w@ : ANY
%split@ = npu.reshape %q@, %target@ : ANY
%rows@ = npu.transpose %split@ {perm = [0, 2, 1, 3]} : ANY
%columns@ = npu.transpose %rows@ {perm = [0, 1, 3, 2]} : ANY
%scores@ = npu.mat_mul %rows@, %columns@ : ANY
%weights@ = npu.softmax %scores@ : ANY
%mixed@ = npu.mat_mul %weights@, %rows@ : ANY
%back@ = npu.transpose %mixed@ {perm = [0, 2, 1, 3]} : ANY
%joined@ = npu.reshape %back@, %shape@ : ANY
%sum@ = npu.add %joined@, %v@ : ANY
%scale@ = npu.constant dense<1.0> : tensor<16xf32>
%norm@ = npu.layer_normalization %sum@, %scale@ : ANY
%gate@ = npu.sigmoid %norm@ : ANY
%vNEXT = npu.mul %norm@, %gate@ : ANY"""


def _repeated(block: str, size: int) -> Iterator[str]:
    blocks = size // len(block.splitlines())
    for i in range(blocks):
        yield block.replace("@", str(i)).replace("NEXT", str(i + 1)).replace("ANY", _ANY)
    yield f"%result = npu.neg %v{blocks} : {_ANY}"


# The squares pass the largest fp16, and their root is small again.
_LARGE_SQUARES = """\
%k@ = npu.constant dense<1000.@1> : tensor<f32>
%large@ = npu.mul %v@, %k@ : ANY
%square@ = npu.mul %large@, %large@ : ANY
%root@ = npu.sqrt %square@ : ANY
%vNEXT = npu.tanh %root@ : ANY"""

_CALLEE = f"""\
func.func private @layer(%x: {ROWS}) -> {_ANY} {{
%t = npu.tanh %x : {_ANY}
%y = npu.add %t, %x : {_ANY}
func.return %y : {_ANY}
}}
"""


def _calls(size: int) -> Iterator[str]:
    for i in range(size // 2):
        yield f"%c{i} = func.call @layer(%v0) : ({ROWS}) -> {_ANY}"
        yield f"%v{i + 1} = npu.mul %v{i}, %c{i} : {_ANY}"
    yield f"%result = npu.neg %v{size // 2} : {_ANY}"


KINDS: dict[str, Callable[[int], Iterator[str]]] = {
    "chain": _chain,
    "fan-out": _fan_out,
    "transformer": partial(_repeated, _BLOCK),
    "casts": _casts,
    "joined heads": _joined_heads,
    "outputs": _heads,
    "large squares": partial(_repeated, _LARGE_SQUARES),
    "calls": _calls,
}


def function_text(kind: str, size: int) -> str:
    body = "\n".join(KINDS[kind](size))
    callees = _CALLEE if kind == "calls" else ""
    results = _head_names(size) if kind == "outputs" else ["%result"]
    types = ", ".join([_ANY] * len(results))
    end = f"func.return {', '.join(results)} : {types}"
    return f"{callees}func.func @main(%v0: {ROWS}) -> ({types}) {{\n{body}\n{end}\n}}\n"
