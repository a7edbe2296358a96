"""Signal processing."""

__all__: list[str] = []
