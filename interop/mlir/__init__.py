"""MLIR text, with its weights file."""

from .reading import load_mlir, parse_mlir
from .writing import print_mlir, save_mlir

__all__ = ["load_mlir", "parse_mlir", "print_mlir", "save_mlir"]
