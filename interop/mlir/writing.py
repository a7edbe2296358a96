"""Prints a module, and writes its weights file."""

import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from io import StringIO
from typing import IO, cast

from xdsl.dialects.builtin import (
    AnyFloat,
    ArrayAttr,
    DenseIntOrFPElementsAttr,
    DictionaryAttr,
    ModuleOp,
    TensorType,
)
from xdsl.ir import Attribute, Dialect, Operation, SSAValue

from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.support.locations import Origin
from ...dialects.npu.support.progress import counted
from ...dialects.npu.support.text import quote
from ...dialects.npu.support.xdsl_private import print_results, printed_names
from ...dialects.npu.tensors.attributes import RelocatingPrinter, TensorAttr, WeightsPlace
from ...dialects.npu.tensors.data import InlineData, TensorData
from ..files import Staging, portable_name
from ..style import Style

_ALIGNMENT = 64


class _NamingPrinter(RelocatingPrinter):
    """Prints each op's ONNX names after the op, and non-ASCII strings without escapes."""

    def __init__(self, stream: IO[str], style: Style, places: Mapping[TensorData, WeightsPlace]) -> None:
        super().__init__(stream, style.generic, style.properties_as_attributes, style.debuginfo)
        self.places = places
        self._value_names = printed_names(self)
        self._type_texts: dict[int, tuple[Attribute, str]] = {}

    def print_op(self, op: Operation) -> None:
        if isinstance(op, NpuOp) and not self.print_generic_format and not self.print_debuginfo:
            print_results(self, op)
            self.print_string(op.name)
            op.print(self)
        elif isinstance(op, NpuOp) and self.print_properties_as_attributes:
            # Older releases don't get their properties back from the attribute dictionary.
            self.print_properties_as_attributes = False
            super().print_op(op)
            self.print_properties_as_attributes = True
        else:
            super().print_op(op)
        if not self.print_debuginfo and (names := Origin.of(op.location).names_text()):
            self.print_string(f" loc({names})")

    def print_string_literal(self, string: str) -> None:
        self.print_string(quote(string))

    def print_ssa_value(self, value: SSAValue) -> str:
        if (hint := value.name_hint) and value not in self._value_names:
            # xDSL would give the second %x the name of a value whose own hint is x_1.
            taken, name = self.ssa_names, hint
            while name in taken:
                name = f"{hint}_{taken[hint]}"
                taken[hint] += 1
            taken[name], self._value_names[value] = 1, name
        return super().print_ssa_value(value)

    def print_attribute(self, attribute: Attribute) -> None:
        if (raw := _signed_zeros(attribute)) is not None:
            self.print_string(f'dense<"0x{raw.hex()}"> : {cast("DenseIntOrFPElementsAttr", attribute).type}')
            return
        if type(attribute) is not TensorType:
            super().print_attribute(attribute)
            return
        tensor = cast("Attribute", attribute)
        if (known := self._type_texts.get(id(tensor))) is None:
            known = self._type_texts[id(tensor)] = tensor, str(tensor)
        self.print_string(known[1])


def _signed_zeros(dense: Attribute) -> bytes | None:
    """The bytes of a builtin constant that mixes 0.0 and -0.0, or None for any other attribute.

    xDSL would print such a constant as a splat of its first element.
    """
    if type(dense) is not DenseIntOrFPElementsAttr:
        return None
    raw = dense.data.data
    if raw.strip(b"\x00\x80") or b"\x80" not in raw or not isinstance(dense.get_element_type(), AnyFloat):
        return None
    return raw if len(dense) > 1 and dense.is_splat() else None


def _printer_class(style: Style) -> type[_NamingPrinter]:
    if not style.highlight:
        return _NamingPrinter
    from xdsl.syntax_printer import SyntaxPrinter

    return type("HighlightingPrinter", (_NamingPrinter, SyntaxPrinter), {"print_op": SyntaxPrinter.print_op})


def print_mlir(
    module: ModuleOp,
    style: Style | None = None,
    dialects: Iterable[Dialect] = (),
    places: Mapping[TensorData, WeightsPlace] | None = None,
) -> str:
    """The module as text. A weight that is in a file is printed as a reference to that file."""
    stream, style = StringIO(), style or Style()
    printer = _printer_class(style)(stream, style, places or {})
    printer.print_op(module)
    printer.print_metadata(dialects)
    return stream.getvalue() + "\n"


def _weights_in(attributes: Iterable[Attribute]) -> Iterator[TensorData]:
    for attribute in attributes:
        if isinstance(attribute, TensorAttr):
            if not isinstance(attribute.data, InlineData):
                yield attribute.data
        elif isinstance(attribute, DictionaryAttr):
            yield from _weights_in(attribute.data.values())
        elif isinstance(attribute, ArrayAttr):
            yield from _weights_in(cast("ArrayAttr[Attribute]", attribute).data)


def weights_of(module: ModuleOp) -> Iterator[TensorData]:
    """The data of each tensor in `module` that is too large to be printed in the text."""
    for op in module.walk():
        yield from _weights_in((*op.properties.values(), *op.attributes.values()))


def write_weights(modules: Sequence[ModuleOp], staging: Staging) -> dict[TensorData, WeightsPlace]:
    """Stream every weight to one file, and return the place of each.

    The file is named after its digest, so that it never replaces one with other contents.
    """
    weights = dict.fromkeys(data for module in modules for data in weights_of(module))
    if not weights:
        return {}
    from hashlib import sha256

    digest, position = sha256(), 0
    found: dict[TensorData, tuple[int, int]] = {}
    file, temporary = staging.create()
    with file:
        for data in counted(weights, "weights"):
            padding, checksum = bytes(-position % _ALIGNMENT), 0
            file.write(padding)
            digest.update(padding)
            for chunk in data.chunks():
                file.write(chunk)
                digest.update(chunk)
                checksum = zlib.crc32(chunk, checksum)
            found[data] = position + len(padding), checksum
            position += len(padding) + data.nbytes
    name = staging.name_companion(
        temporary, [f"{portable_name(staging.path.stem)}.{digest.hexdigest()[:16]}.weights"], overwrite=True
    )
    return {data: WeightsPlace(name, *place) for data, place in found.items()}
