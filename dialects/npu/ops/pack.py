"""Stacking tensors, and taking a stack apart."""

__all__: list[str] = []
