"""The layout of the commands' `--help`: flags in groups by job, each with an example."""

import argparse
from collections.abc import Callable
from typing import TypeAlias

AddFlag: TypeAlias = Callable[..., object]
"""Declares a flag, as `ArgumentParser.add_argument` does."""


class Formatter(argparse.RawDescriptionHelpFormatter):
    """Keeps each example on one line, so that it can be copied."""

    def __init__(self, prog: str) -> None:
        super().__init__(prog, max_help_position=28)


def add_group(parser: argparse.ArgumentParser, title: str, example: str) -> AddFlag:
    """Start a group of flags, and return what adds one. `example` is the arguments of a command."""
    parser.formatter_class = Formatter
    return parser.add_argument_group(title, f"$ {parser.prog} {example}").add_argument
