"""Compiles lowered text with IREE's llvm-cpu back end, and runs it."""

import numpy as np
from iree import compiler, runtime
from xdsl.context import Context

from xdsl_npu.dialects.npu.core.verify import verify
from xdsl_npu.interop.mlir import print_mlir
from xdsl_npu.passes.lowering import ToLinalgPass
from xdsl_npu.passes.pipelines import pipeline_passes

FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-input-demote-f64-to-f32=false",
]


def lowered_text(module, level=0):
    for each in pipeline_passes(level, extra=[ToLinalgPass()]):
        each.apply(Context(), module)
    verify(module)
    return print_mlir(module)


class Compiled:
    def __init__(self, text):
        config = runtime.Config("local-sync")
        binary = compiler.compile_str(text, extra_args=FLAGS)
        self._module = runtime.load_vm_module(
            runtime.VmModule.copy_buffer(config.vm_instance, binary), config
        )

    def run(self, function, arrays):
        results = self._module[function](*map(_signless, arrays))
        return [
            np.array(result.to_host()) for result in (results if isinstance(results, tuple) else [results])
        ]


def _signless(array):
    return array.view(f"i{array.itemsize}") if array.dtype.kind == "u" else array
