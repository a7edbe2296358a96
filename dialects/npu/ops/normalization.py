"""Softmax and the normalisations."""

__all__: list[str] = []
