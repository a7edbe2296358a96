"""The chips: one TOML file each, and their loader."""

from .device import Device, Promotion
from .loader import device_names, load_device

__all__ = ["Device", "Promotion", "device_names", "load_device"]
