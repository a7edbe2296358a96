"""Ops that search or scan along an axis."""

__all__: list[str] = []
