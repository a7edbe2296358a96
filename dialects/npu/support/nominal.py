"""Abstract classes whose instances are quick to recognise."""

from abc import ABCMeta


class NominalMeta(ABCMeta):
    """Allows no virtual subclasses. Classes are tested all the time, and ABCMeta's test is much slower."""

    __instancecheck__ = type.__instancecheck__
    __subclasscheck__ = type.__subclasscheck__
