"""The attributes of a strided load."""

from xdsl.ir import Attribute

LOAD_ATTRIBUTES: list[type[Attribute]] = []
