"""Turns a module into kernels' texts, host functions, weights, and the program that runs them."""

from collections import Counter
from typing import TypeAlias

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ....devices import Device
from ....devices.device import KernelCompiler
from ....dialects.npu import ops
from ....dialects.npu.core import graphs
from ....dialects.npu.dtypes import DType
from ....dialects.npu.ops.common.elementwise import ElementwiseOp
from ....dialects.npu.ops.tensor.views import ReshapingOp
from ....dialects.npu.support.errors import NpuError
from ....dialects.npu.support.progress import counted
from ....dialects.npu.tensors.data import TensorData
from ....dialects.npu.tensors.types import dtype_of
from ....interop.ascend import FORMAT_VERSION, HOST_FILE, WEIGHTS_FILE, Program
from ..form import form_kernels
from ..forming.graph import why_on_host
from ..memory.plan import MemoryPlan, memory_plan
from ..memory.planner import plan_memory
from ..steps import Role, node_names, role_of, static_shape
from .body import Port, lower_kernel
from .flags import kernel_flags
from .host import HostModule, data_results
from .places import Place, Places
from .subset import function_text

Entry: TypeAlias = dict[str, object]
_MOST_WORDS = 3


def compiler_of(device: Device) -> KernelCompiler:
    """How the kernels of `device` are compiled. Raises NpuError if its file doesn't say."""
    if device.compiler is None:
        problem = f"--emit-ascend needs a table [compiler] in the device's file, and {device.name} has none"
        raise NpuError(f"{problem}; use --device ascend910b, or --partition for a compiler that reads ONNX")
    return device.compiler


def build_program(module: ModuleOp, device: Device) -> Program:
    """The program for the entry function. Kernels and a plan that `module` lacks are made on a copy."""
    compiler = compiler_of(device)
    function = graphs.entry_function(module := module.clone())
    _check_kernels(function, device)
    form_kernels(function, device)
    plan_memory(function, device)
    plan = memory_plan(function)
    assert plan is not None
    return _Writer(module, function, plan, compiler).program(device.name)


def _check_kernels(function: FuncOp, device: Device) -> None:
    """Raise NpuError if a kernel that `function` already has holds an op that `device` doesn't run."""
    kernels = (op for op in graphs.ops_in(function) if isinstance(op, ops.KernelOp))
    for op in (op for kernel in kernels for op in kernel.nodes):
        if (reason := why_on_host(op, device)) and role_of(op) is Role.HOST:
            problem = f"is in a kernel, but {device.name} leaves it to the host: {reason}"
            raise NpuError(f"{problem}; start from the model without kernels", op)


def _tensor(place: Place, dtype: DType, shape: tuple[int, ...] | None) -> Entry:
    return {
        "memory": place.memory,
        "offset": place.offset,
        "type": dtype.numpy.name,
        "shape": list(shape or ()),
    }


class _Writer:
    """Collects the files that the steps need, as it describes each step."""

    def __init__(
        self, module: ModuleOp, function: FuncOp, plan: MemoryPlan, compiler: KernelCompiler
    ) -> None:
        self._function, self._plan, self._compiler = function, plan, compiler
        self._places, self._host = Places(function, plan), HostModule(module)
        self._file_of_body: dict[str, str] = {}
        self._kernels: dict[str, str] = {}
        self._names = Counter[str]()

    def program(self, device_name: str) -> Program:
        function, plan, places = self._function, self._plan, self._places
        steps = [
            self._kernel_step(op) if isinstance(op, ops.KernelOp) else self._host_step(op, number)
            for number, op in enumerate(counted(plan.steps, "steps"))
        ]
        inputs = list(
            map(self._input, graphs.input_names(function), function.args, graphs.input_defaults(function))
        )
        end = function.body.block.last_op
        assert end is not None
        outputs = [
            {"name": name, **self._whole(value)}
            for name, value in zip(graphs.output_names(function), end.operands)
        ]
        has_host_steps = bool(self._host.module.ops)
        manifest: Entry = {
            "format_version": FORMAT_VERSION,
            "device": device_name,
            "compiler_flags": ["--enable-hfusion-compile", f"--target={self._compiler.target}"],
            "weights": WEIGHTS_FILE,
            "host": HOST_FILE if has_host_steps else None,
            "arena_bytes": plan.arena_bytes,
            **{f"{memory}_bytes": size for memory, size in places.sizes.items()},
            "inputs": inputs,
            "outputs": outputs,
            "buffers": [
                {"offset": b.offset, "bytes": b.bytes, "first_step": b.first_step, "last_step": b.last_step}
                for b in plan.buffers
            ],
            "steps": steps,
        }
        weights = {data: place.offset for data, place in places.weights.items()}
        host = self._host.module if has_host_steps else None
        return Program(manifest, self._kernels, host, weights, places.sizes["weights"])

    def _whole(self, value: SSAValue) -> Entry:
        return _tensor(self._places[value], dtype_of(value), static_shape(value))

    def _input(self, name: str, argument: SSAValue, default: TensorData | None) -> Entry:
        entry: Entry = {"name": name, **self._whole(argument)}
        if default is not None:
            entry["default"] = _tensor(self._places.of_weight(default), default.dtype, default.shape)
        return entry

    def _host_step(self, op: Operation, number: int) -> Entry:
        name, taken = self._host.add(op, f"step{number}")
        return {
            "kernel": None,
            "function": name,
            "flags": [],
            "nodes": node_names(op),
            "operands": list(map(self._whole, taken)),
            "results": list(map(self._whole, data_results(op))),
        }

    def _kernel_step(self, kernel: ops.KernelOp) -> Entry:
        lowered = lower_kernel(kernel)
        body = function_text("kernel", lowered.block)
        if body not in self._file_of_body:
            name = self._new_name(kernel)
            self._file_of_body[body] = name
            self._kernels[f"{name}.mlir"] = function_text(name, lowered.block)
        name, ports = self._file_of_body[body], (*lowered.arguments, *lowered.results)
        launches = zip(*(port.offsets for port in ports))
        return {
            "kernel": f"{name}.mlir",
            "function": name,
            "flags": kernel_flags(lowered.block, self._compiler.blocks),
            "nodes": node_names(kernel),
            "operands": list(map(self._port, lowered.arguments)),
            "results": list(map(self._port, lowered.results)),
            "launches": [list(offsets) for offsets in launches],
        }

    def _port(self, port: Port) -> Entry:
        return _tensor(self._places[port.value], port.dtype, port.shape)

    def _new_name(self, kernel: ops.KernelOp) -> str:
        """A name such as `mat_mul_softmax_0`, from the kernel's most telling ops."""
        telling = [op for op in kernel.nodes if not isinstance(op, ElementwiseOp | ReshapingOp)]
        words = dict.fromkeys(op.name.rpartition(".")[2] for op in telling or kernel.nodes)
        stem = "_".join(list(words)[:_MOST_WORDS]) or "copy"
        self._names[stem] += 1
        return f"{stem}_{self._names[stem] - 1}"
