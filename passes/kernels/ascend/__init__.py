"""Writes kernels in the subset of MLIR that Huawei's `bishengir-compile` takes, and their program."""
