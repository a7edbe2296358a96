"""Turns the bytes of a text file into text."""

import json
from io import BytesIO, TextIOWrapper

from .errors import SourceError


def decode_text(raw: bytes, name: str) -> str:
    """The UTF-8, UTF-16 or UTF-32 text in `raw`, with each line ending as a newline.

    A bad byte raises a SourceError that gives its place in the file called `name`.
    """
    try:
        return TextIOWrapper(BytesIO(raw), encoding=json.detect_encoding(raw)).read()
    except UnicodeDecodeError as error:
        data, encoding = error.object, error.encoding
        problem = f"byte 0x{data[error.start]:02X} is not {encoding.upper()} text; save the file as UTF-8"
        position = len(data[: error.start].decode(encoding, "replace"))
        raise SourceError(problem, name, data.decode(encoding, "replace"), position) from None
