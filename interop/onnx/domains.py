"""The versions at which onnxruntime takes a domain that a model uses but doesn't import."""

from collections.abc import Iterator, Mapping

from xdsl.dialects.builtin import ModuleOp

from .notes import DROPPED, strings_of

_NEWEST = {"": 27, "ai.onnx.ml": 5}
"""The newest versions that onnxruntime 1.32 has. Its own domains have only version 1."""
_UNIMPORTED = "is used but not imported"


def implied_version(domain: str) -> int:
    """The version of `domain` for a model that doesn't say."""
    return _NEWEST.get(domain, 1)


def unimported_notes(versions: Mapping[str, int]) -> Iterator[str]:
    """A note for each of the domains that were given these `versions`."""
    for domain, version in versions.items():
        yield (
            f"the domain '{domain or 'ai.onnx'}' {_UNIMPORTED}; it was taken at version "
            f"{version}, as onnxruntime takes it"
        )


def unimported_notes_on(module: ModuleOp) -> list[str]:
    """Those of `unimported_notes` that import left on `module`."""
    return [note for note in strings_of(module.attributes.get(DROPPED)) if _UNIMPORTED in note]
