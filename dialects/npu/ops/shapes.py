"""Ops that read shapes or make tensors from sizes."""

__all__: list[str] = []
