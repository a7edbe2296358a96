"""Ops that the dialect carries without defining them."""

__all__: list[str] = []
