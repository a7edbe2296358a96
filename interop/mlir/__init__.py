"""MLIR text, with its weights file."""

from .reading import parse_mlir
from .writing import print_mlir

__all__ = ["parse_mlir", "print_mlir"]
