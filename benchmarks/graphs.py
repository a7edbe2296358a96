"""Generated functions of any number of ops, as text."""

from collections.abc import Callable, Iterator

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


def _transformer(size: int) -> Iterator[str]:
    blocks = size // len(_BLOCK.splitlines())
    for i in range(blocks):
        yield _BLOCK.replace("@", str(i)).replace("NEXT", str(i + 1)).replace("ANY", _ANY)
    yield f"%result = npu.neg %v{blocks} : {_ANY}"


KINDS: dict[str, Callable[[int], Iterator[str]]] = {
    "chain": _chain,
    "fan-out": _fan_out,
    "transformer": _transformer,
    "casts": _casts,
}


def function_text(kind: str, size: int) -> str:
    body = "\n".join(KINDS[kind](size))
    return f"func.func @main(%v0: {ROWS}) -> {_ANY} {{\n{body}\nfunc.return %result : {_ANY}\n}}\n"
