"""Ops that rearrange a tensor as a strided view would."""

__all__: list[str] = []
