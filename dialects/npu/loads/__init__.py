"""Strided layouts: their algebra, and the attributes of `npu.load`."""

from xdsl.ir import Attribute

from .attributes import AccessAttr, LayoutAttr, PlanAttr, SymbolsAttr
from .discontinuity import Access, access_of
from .plan import Plan, Tile, Transfer
from .strided import Axis, Layout

LOAD_ATTRIBUTES: list[type[Attribute]] = [AccessAttr, LayoutAttr, PlanAttr, SymbolsAttr]

__all__ = ["LOAD_ATTRIBUTES", "Access", "Axis", "Layout", "Plan", "Tile", "Transfer", "access_of"]
