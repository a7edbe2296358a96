"""Ops that join, repeat, pad or pick from tensors."""

__all__: list[str] = []
