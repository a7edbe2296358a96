"""Gives each quantised weight a tensor of its own."""

from collections.abc import Hashable

from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects.npu.core.graphs import ops_in, producer
from .placement import is_quantised_weight


def separate_quantised_weights(graph: Operation) -> None:
    """Copy each constant that DQs read with different scales, zero points or axes.

    A compiler keeps those with the tensor of integers, and would use the first DQ's for all. Equal integers
    are common: every positive scalar is stored as 255.
    """
    copies: dict[SSAValue, dict[Hashable, SSAValue]] = {}
    for op in filter(is_quantised_weight, ops_in(graph)):
        stored, *parameters = op.operands
        known = copies.setdefault(stored, {})
        if (key := (*parameters, *op.properties.items())) not in known:
            constant = producer(stored)
            if known and constant is not None:
                Rewriter.insert_op(copy := constant.clone(), InsertPoint.after(constant))
                stored = copy.results[0]
            known[key] = stored
        op.operands[0] = known[key]
