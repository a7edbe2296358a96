"""Ops with regions."""

__all__: list[str] = []
