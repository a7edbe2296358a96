"""NumPy, imported when it is first used. That takes a fifth of start-up, and shapes alone don't need it.

The dialect takes `np` from here, and uses it only inside functions.
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any


class _LazyNumpy(ModuleType):
    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, getattr(import_module("numpy"), name))


if TYPE_CHECKING:
    import numpy as np
else:
    np = _LazyNumpy("numpy")


class Ufunc:
    """One of NumPy's ufuncs as a class attribute: `function = Ufunc("add")` reads as `np.add`."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> "np.ufunc":
        return getattr(np, self._name)


__all__ = ["Ufunc", "np"]
