"""The options for printing MLIR text, apart from the printer so that naming them imports nothing slow."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Style:
    """How MLIR text is printed. Each field stands for one of xdsl-opt's flags."""

    generic: bool = False
    properties_as_attributes: bool = False
    debuginfo: bool = False
    highlight: bool = False
