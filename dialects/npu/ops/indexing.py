"""Gathering and scattering by computed indices."""

__all__: list[str] = []
