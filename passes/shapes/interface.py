"""What the passes that change a model's inputs and outputs have in common."""

from abc import ABC
from dataclasses import dataclass

from xdsl.dialects.builtin import DictionaryAttr, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument

from ...dialects.npu.core.graphs import NAME, argument_attributes, input_names
from ..base import NpuPass


@dataclass(frozen=True)
class InterfacePass(NpuPass, ABC):
    """A pass that changes what a model takes or gives, so that checks and samples have to follow."""


def inputs_by_name(function: FuncOp) -> dict[str, BlockArgument]:
    """The arguments of `function` by their names. An unnamed one also goes by what text calls it."""
    found = dict(zip(input_names(function), function.args))
    for argument, entry in zip(function.args, argument_attributes(function)):
        if argument.name_hint and NAME not in entry.data:
            found.setdefault(argument.name_hint, argument)
    return found


def named(entry: DictionaryAttr, name: str) -> DictionaryAttr:
    """The attributes of an input or an output, with `name` as its name."""
    return DictionaryAttr({**entry.data, NAME: StringAttr(name)})
