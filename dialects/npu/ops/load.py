"""The strided load."""

__all__: list[str] = []
