"""Runs a function with NumPy."""

from .machine import Interpreter, Observer

__all__ = ["Interpreter", "Observer"]
