"""Does an op at a rank that the device has it at, between reshapes."""

from abc import abstractmethod
from collections.abc import Collection, Hashable, Sequence
from itertools import pairwise
from typing import Any, TypeAlias, cast

from xdsl.ir import SSAValue

from ...devices.abilities import EVERY_RANK, Abilities, data_type, highest_rank
from ...dialects.npu import dims, ops
from ...dialects.npu.canonical.slicing import bounds_of
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dims import Dim
from ...dialects.npu.dims.typical import typical
from ...dialects.npu.inference import Shape, normalize_axes, normalize_axis
from ...dialects.npu.ops.common.elementwise import ElementwiseOp
from ...dialects.npu.ops.constant import constant_data
from ...dialects.npu.ops.math.reductions import ArgExtremeOp, ReduceOp
from ...dialects.npu.ops.nn.normalization import AlongAxisOp, ScoresOp
from ...dialects.npu.ops.nn.windows import WindowOp
from ...dialects.npu.ops.tensor.views import ReshapingOp
from ...dialects.npu.ops.terms import NeedsShape, Term
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.matching import reduced_axes
from ...dialects.npu.rewrite.units import is_per_tensor
from .axis_groups import Grouping, around, behind_reshapes, grouping, in_steps, too_few_axes, viewed
from .spellings.base import Declined, Spelled, Spelling, term, terms
from .spellings.known import required_array

Ranks: TypeAlias = Collection[int]


class _AtAnotherRank(Spelling):
    """A spelling for an op that the device has in its element type, but not at its rank."""

    is_exact = True

    def __init__(self, abilities: Abilities) -> None:
        self._abilities = abilities

    def spell(self, op: NpuOp, edit: Editor) -> Spelled:
        facts = [edit.facts[value] for value in (*op.inputs, *op.results) if value is not None]
        # An empty list of axes is a setting, and no empty tensor.
        if any(0 in (fact.shape or ()) for fact in (facts[0], facts[-1])):
            return None
        if self._abilities.types is not None and facts[0].dtype not in self._abilities.types:
            return None
        ranks = ranks_for(op, self._abilities)
        return self.at(ranks, op, edit) if ranks and self.is_needed(ranks, op) else None

    def is_needed(self, ranks: Ranks, op: Any) -> bool:
        """Whether a view would help `op`."""
        return highest_rank(op) not in ranks

    @abstractmethod
    def at(self, ranks: Ranks, op: Any, edit: Editor, /) -> Spelled:
        """What `spell` returns, for a device that has `op` at `ranks`."""


def ranks_for(op: NpuOp, abilities: Abilities) -> set[int]:
    """The ranks at which the device has `op` in its element type: if any, those that suit its settings."""
    forms = [form for form in abilities.forms_of(op) if form.types is None or data_type(op) in form.types]
    suiting = [form for form in forms if all(found.kind == "rank" for found in form.refusals(op))]
    possible = EVERY_RANK[: abilities.max_rank + 1]
    return {rank for form in suiting or forms for rank in form.ranks if rank in possible}


def _redone(op: NpuOp, edit: Editor, *operands: Term | SSAValue | None, **changes: object) -> list[Term]:
    """The results of a copy of `op` on `operands`, each in the shape that it has from `op`."""
    copy = edit.add_like(op, *(x.held if isinstance(x, Term) else x for x in operands), **changes)
    pairs = zip(terms(edit, *copy.results), terms(edit, *op.results))
    return [viewed(new, old.shape) for new, old in pairs]


def _ints(value: SSAValue, edit: Editor, what: str) -> list[int]:
    return required_array(value, edit.facts, what).ravel().tolist()


def _numbers(sizes: Sequence[Dim]) -> list[int]:
    if not all(isinstance(size, int) for size in sizes):
        raise NeedsShape("at another rank it needs a size that is not a known number")
    return cast("list[int]", list(sizes))


def _aligned(shape: Shape, rank: int) -> Shape:
    return (1,) * (rank - len(shape)) + shape


class ReshapeOnce(Spelling):
    """reshape(reshape(x, a), b) -> reshape(x, b)

    The device may lack the rank in between.
    """

    roots = (ReshapingOp,)
    is_exact = True

    def spell(self, op: ReshapingOp, edit: Editor) -> Spelled:
        x, result = terms(edit, op.data, op.result)
        source = behind_reshapes(x)
        return None if source.held is op.data else viewed(source, result.shape)


def _patterns(shapes: Sequence[Shape], full: Shape) -> list[tuple[bool, ...] | None]:
    """For each axis of `full`, which of `shapes` are stretched along it. None for an axis of size 1."""
    if any(own not in (1, size) for shape in shapes for own, size in zip(shape, full)):
        raise NeedsShape("which of its operands are broadcast depends on a size that is not a known number")
    return [None if size == 1 else tuple(own == 1 for own in column) for size, *column in zip(full, *shapes)]


def _broadcast_grouping(shapes: list[Shape], full: Shape, ranks: Ranks) -> tuple[Grouping, list[Shape]]:
    """A view of `full` at one of `ranks`, and the shapes to which the operands must first be expanded."""
    while (groups := grouping(patterns := _patterns(shapes, full), ranks)) is None:
        axes = [axis for axis, pattern in enumerate(patterns) if pattern is not None]
        borders = [pair for pair in pairwise(axes) if patterns[pair[0]] != patterns[pair[1]]]
        if not borders:
            raise too_few_axes(ranks)
        choices = ([_filled_at(border, shape, full) for shape in shapes] for border in borders)
        shapes = min(choices, key=lambda choice: sum(typical(dims.product(shape)) for shape in choice))
    return groups, shapes


def _filled_at(axes: tuple[int, int], shape: Shape, full: Shape) -> Shape:
    """`shape`, stretched along neither of the two axes or along both."""
    if all(shape[axis] == 1 for axis in axes):
        return shape
    return tuple(full[axis] if axis in axes else size for axis, size in enumerate(shape))


def _broadcast_views(operands: Sequence[Term], full: Shape, ranks: Ranks, core: int = 0) -> list[Term]:
    """Views of `operands`, whose axes but for the last `core` broadcast to `full`."""
    shapes = [_aligned(x.shape, len(full) + core) for x in operands]
    groups, filled = _broadcast_grouping([shape[: len(full)] for shape in shapes], full, ranks)
    views: list[Term] = []
    for x, shape, outer in zip(operands, shapes, filled):
        inner = shape[len(full) :]
        if outer + inner != shape:
            sizes = [1 if size == own else size for size, own in zip(outer + inner, shape)]
            x = x.apply(ops.ExpandOp, _numbers(sizes))
        want = groups.shape(outer) + inner
        # The first operand sets the rank. A weight among the others stays as it is if it can.
        while views and constant_data(x.held) is not None and len(want) > core and want[0] == 1:
            want = want[1:]
        views.append(x if views and x.rank == 0 else viewed(x, want))
    return views


class RegroupElementwise(_AtAnotherRank):
    """f(x, y) -> reshape(f(reshape(x), reshape(y)))

    Axes of size 1 come or go, and neighbouring axes merge if the same operands are broadcast along them.
    Where that isn't enough, an operand is first expanded. A Q or a DQ with one scale counts as elementwise.
    """

    roots = (ElementwiseOp, ops.QuantizeLinearOp, ops.DequantizeLinearOp)

    def at(self, ranks: Ranks, op: NpuOp, edit: Editor) -> Spelled:
        full, types = term(op.result, edit).shape, self._abilities.types
        if types is not None and edit.facts[op.result].dtype not in types:
            return None
        if isinstance(op, ops.QuantizeLinearOp | ops.DequantizeLinearOp):
            if not is_per_tensor(op):
                return None
            return _redone(op, edit, *_broadcast_views([term(op.x, edit)], full, ranks), *op.inputs[1:])
        views = iter(_broadcast_views(terms(edit, *filter(None, op.inputs)), full, ranks))
        return _redone(op, edit, *(value and next(views) for value in op.inputs))


class RegroupBatches(_AtAnotherRank):
    """matmul(a, b) -> reshape(matmul(reshape(a), reshape(b)))
    trilu(x) -> reshape(trilu(reshape(x)))

    The axes before the last two are treated as those of an elementwise op. A vector becomes a matrix.
    """

    roots = (ops.MatMulOp, ops.TriluOp)
    is_exact = False

    def at(self, ranks: Ranks, op: ops.MatMulOp | ops.TriluOp, edit: Editor) -> Spelled:
        if not (batch_ranks := [rank - 2 for rank in ranks if rank >= 2]):
            return None
        if isinstance(op, ops.TriluOp):
            x = term(op.input, edit)
            return _redone(op, edit, *_broadcast_views([x], x.shape[:-2], batch_ranks, 2), op.k)
        a, b = terms(edit, op.a, op.b)
        full = term(op.result, edit).shape[: max(a.rank, b.rank, 2) - 2]
        a, b = viewed(a, _aligned(a.shape, 2)), viewed(b, (*b.shape, 1) if b.rank == 1 else b.shape)
        return _redone(op, edit, *_broadcast_views([a, b], full, batch_ranks, 2))


def _transposing_groups(shape: Shape, order: Sequence[int], ranks: Ranks) -> Grouping | None:
    """The view in which the axes that stay neighbours under `order` may merge."""
    kinds: list[Hashable | None] = [None] * len(shape)
    kept = [axis for axis, size in enumerate(shape) if size != 1]
    follows = dict(pairwise(axis for axis in order if shape[axis] != 1))
    for before, axis in zip([-1, *kept], kept):
        kinds[axis] = kinds[before] if follows.get(before) == axis else axis
    return grouping(kinds, ranks)


class RegroupTranspose(_AtAnotherRank):
    """transpose(x) -> reshape(transpose(reshape(x)))
    transpose(x) -> reshape(transpose(reshape(transpose(reshape(x))))), and so on

    Axes that stay neighbours merge. If too many are left, each transpose brings some to their place.
    """

    roots = (ops.TransposeOp,)

    def at(self, ranks: Ranks, op: ops.TransposeOp, edit: Editor) -> Spelled:
        x = term(op.data, edit)
        shape, wanted = x.shape, list(op.order(x.rank))
        while (moved := [axis for axis in wanted if shape[axis] != 1]) != sorted(moved):
            order, groups = self._step(shape, wanted, moved, ranks)
            places = [order.index(group[0]) if group else -1 for group in groups.groups]
            x = viewed(x, groups.shape(shape)).transpose(*sorted(range(len(places)), key=places.__getitem__))
            shape, wanted = tuple(shape[axis] for axis in order), [order.index(axis) for axis in wanted]
        return viewed(x, [shape[axis] for axis in wanted])

    @staticmethod
    def _step(shape: Shape, wanted: list[int], moved: list[int], ranks: Ranks) -> tuple[list[int], Grouping]:
        """The order that one transpose can give in which the most axes at the front are as `wanted`."""
        axes, ones = sorted(moved), [axis for axis in wanted if axis not in moved]
        placed = next(count for count, (have, want) in enumerate(zip(axes, moved)) if have != want)
        heads = (moved[:count] for count in range(len(moved), placed, -1))
        orders = [[*head, *(axis for axis in axes if axis not in head)] for head in heads]
        # Rotating the unplaced axes takes only three.
        turn = axes.index(moved[placed])
        for order in (*orders, [*axes[:placed], *axes[turn:], *axes[placed:turn]]):
            if (groups := _transposing_groups(shape, order, ranks)) is not None:
                return order + ones, groups
        raise too_few_axes(ranks)


class RegroupReduction(_AtAnotherRank):
    """reduce(x, axes) -> reshape(reduce(reshape(x)))

    Axes that are far apart are reduced one after another, where that gives the same result.
    """

    roots = (ReduceOp,)
    is_exact = False

    def at(self, ranks: Ranks, op: ReduceOp, edit: Editor) -> Spelled:
        x, result = terms(edit, op.data, op.result)
        if not (axes := reduced_axes(op, edit)):
            return None
        truncates = x.dtype.is_integer and isinstance(
            op, ops.ReduceMeanOp | ops.ReduceL2Op | ops.ReduceLogSumExpOp
        )
        is_one_step = truncates or isinstance(op, ops.ReduceSumSquareOp | ops.ReduceLogSumOp)
        if is_one_step and around(x.shape, axes, ranks, merges=True) is None:
            raise too_few_axes(ranks)

        def step(view: Term, groups: Grouping, batch: list[int]) -> Term:
            return view.apply(type(op), sorted(set(map(groups.position, batch))))

        return viewed(in_steps(x, dict.fromkeys(axes, 1), ranks, step, merges=True), result.shape)


class RegroupResizing(_AtAnotherRank):
    """f(x) -> reshape(f(reshape(x))), for expand, tile, pad and slice

    The axes that keep their elements merge. If too many are left, the op works on a few at a time.
    """

    roots = (ops.ExpandOp, ops.TileOp, ops.PadOp, ops.SliceOp)

    def at(self, ranks: Ranks, op: NpuOp, edit: Editor) -> Spelled:
        x, result = terms(edit, op.operands[0], op.result)
        x, shape = viewed(x, _aligned(x.shape, result.rank)), result.shape
        settings = self._settings(op, x.shape, shape, edit)

        def step(view: Term, groups: Grouping, batch: list[int]) -> Term:
            placed = {groups.position(axis): settings[axis] for axis in batch}
            if isinstance(op, ops.SliceOp):
                starts, ends, steps = map(list, zip(*placed.values()))
                return view.apply(ops.SliceOp, starts, ends, list(placed), op.steps and steps)
            if isinstance(op, ops.PadOp):
                pads = [placed.get(axis, (0, 0))[side] for side in (0, 1) for axis in range(view.rank)]
                padded = edit.add_like(op, view.held, edit.constant(pads), op.constant_value)
                return term(padded.result, edit)
            factors = [settings[axis][0] if axis in batch else 1 for axis in range(len(shape))]
            return view.apply(type(op), _numbers(groups.shape(factors)))

        sizes = {axis: shape[axis] for axis in settings}
        return in_steps(x, sizes, ranks, step, merges=isinstance(op, ops.ExpandOp))

    @staticmethod
    def _settings(op: NpuOp, have: Shape, want: Shape, edit: Editor) -> dict[int, Sequence[int]]:
        """For each axis that `op` changes: the bounds of a slice, the two pads, or the factor."""
        if isinstance(op, ops.SliceOp):
            if (bounds := bounds_of(op, edit.facts)) is None:
                raise Declined("only a run gives its axes")
            return {axis: _numbers(limits) for axis, limits in bounds.items()}
        if isinstance(op, ops.PadOp):
            listed = range(len(have)) if op.axes is None else _ints(op.axes, edit, "axes")
            axes, pads = normalize_axes(listed, len(have)), _ints(op.pads, edit, "pads")
            return {axis: pair for axis, *pair in zip(axes, pads, pads[len(axes) :]) if any(pair)}
        if isinstance(op, ops.TileOp):
            return {axis: [n] for axis, n in enumerate(_ints(op.repeats, edit, "repeats")) if n != 1}
        patterns = _patterns([have], want)
        return {axis: _numbers([size]) for axis, size in enumerate(want) if patterns[axis] == (True,)}


def _around_one(shape: Shape, axis: int, ranks: Ranks) -> tuple[Grouping, int]:
    """The view that keeps `axis` apart, and the position of `axis` in it."""
    axis = normalize_axis(axis, len(shape))
    if (groups := around(shape, [axis], ranks)) is None:
        raise too_few_axes(ranks)
    return groups, groups.position(axis)


class RegroupAroundAxis(_AtAnotherRank):
    """f(x, axis) -> reshape(f(reshape(x, [before, axis, after]), 1))

    This is for softmax and its kin, arg_max, arg_min, top_k, running totals, concat and split. It is also
    for gather_elements and scatter_elements whose indices span all the other axes.
    """

    roots = (
        *(AlongAxisOp, ArgExtremeOp, ops.TopKOp, ops.CumSumOp, ops.CumProdOp),
        *(ops.ConcatOp, ops.SplitOp, ops.GatherElementsOp, ops.ScatterElementsOp),
    )
    is_exact = False

    def at(self, ranks: Ranks, op: Any, edit: Editor) -> Spelled:
        x = term(op.operands[0], edit)
        if isinstance(op, ops.CumSumOp | ops.CumProdOp):
            groups, position = _around_one(x.shape, _ints(op.axis, edit, "axis")[0], ranks)
            return _redone(op, edit, groups.view(x), edit.constant(position))
        axis = normalize_axis(op.axis, x.rank)
        if isinstance(op, ScoresOp) and op.flattens:
            x = viewed(x, (*x.shape[:axis], dims.product(x.shape[axis:])))
        has_more_data = isinstance(op, ops.ConcatOp | ops.GatherElementsOp | ops.ScatterElementsOp)
        data = terms(edit, *filter(None, op.inputs)) if has_more_data else [x]
        if len({(*other.shape[:axis], *other.shape[axis + 1 :]) for other in data}) > 1:
            return None
        groups, position = _around_one(x.shape, axis, ranks)
        changes = {"keepdims": True} if isinstance(op, ArgExtremeOp) else {}
        return _redone(op, edit, *map(groups.view, data), *op.inputs[len(data) :], axis=position, **changes)


class RegroupGather(_AtAnotherRank):
    """gather(x, indices, axis) -> reshape(gather(reshape(x, [before, axis, after]), flat indices, 1))"""

    roots = (ops.GatherOp,)

    def at(self, ranks: Ranks, op: ops.GatherOp, edit: Editor) -> Spelled:
        x, indices = terms(edit, op.data, op.indices)
        groups, position = _around_one(x.shape, op.axis, ranks)
        return _redone(
            op, edit, groups.view(x), viewed(indices, [dims.product(indices.shape)]), axis=position
        )


class RegroupNormalization(_AtAnotherRank):
    """layer_normalization(x, axis) -> reshape(layer_normalization(reshape(x, [before, rest]), -1))

    The same goes for `rms_normalization`, and where the device only normalises along the last axis.
    """

    roots = (ops.LayerNormalizationOp, ops.RMSNormalizationOp)
    is_exact = False

    def is_needed(self, ranks: Ranks, op: ops.LayerNormalizationOp) -> bool:
        rank = highest_rank(op)
        return rank not in ranks or op.axis not in (-1, rank - 1)

    def at(self, ranks: Ranks, op: ops.LayerNormalizationOp, edit: Editor) -> Spelled:
        x, *weights = terms(edit, *filter(None, op.inputs))
        axis = normalize_axis(op.axis, x.rank)
        rest = x.shape[axis:]
        flat: list[Term] = []
        for weight in weights:
            shape = _aligned(weight.shape, x.rank)
            if any(size != 1 for size in shape[:axis]):
                raise Declined("its scale or bias varies along the axes that would merge")
            weight = viewed(weight, shape[axis:])
            whole = weight if weight.shape == rest else weight.apply(ops.ExpandOp, _numbers(rest))
            flat.append(viewed(whole, [dims.product(rest)]))
        rows = (*x.shape[:axis], dims.product(rest))
        return _redone(op, edit, viewed(x, _around_one(rows, -1, ranks)[0].shape(rows)), *flat, axis=-1)


class RegroupSpatialAxes(_AtAnotherRank):
    """f(x) -> reshape(f(reshape(x, [batch, channels, …])))

    This is for global pools, `lrn`, and batch, instance and group normalisation.
    """

    roots = (
        *(ops.BatchNormalizationOp, ops.InstanceNormalizationOp, ops.GroupNormalizationOp),
        *(ops.GlobalAveragePoolOp, ops.GlobalMaxPoolOp, ops.GlobalLpPoolOp, ops.LRNOp),
    )
    is_exact = False

    def at(self, ranks: Ranks, op: NpuOp, edit: Editor) -> Spelled:
        x, spatial_ranks = term(op.operands[0], edit), [rank - 2 for rank in ranks if rank > 2]
        if x.rank < 2 or not spatial_ranks or (groups := around(x.shape[2:], (), spatial_ranks)) is None:
            return None
        return _redone(op, edit, viewed(x, x.shape[:2] + groups.shape(x.shape[2:])), *op.inputs[1:])


class WindowWithMoreAxes(_AtAnotherRank):
    """conv(x, w) -> reshape(conv(reshape(x, [batch, channels, 1, length]), reshape(w, [m, c, 1, taps])))

    The same goes for `conv_transpose` and the pools.
    """

    roots = (ops.ConvOp, ops.ConvTransposeOp, ops.AveragePoolOp, ops.MaxPoolOp, ops.LpPoolOp)
    is_exact = False

    def at(self, ranks: Ranks, op: WindowOp, edit: Editor) -> Spelled:
        data = terms(edit, *filter(None, op.inputs[:2]))
        if not (higher := [rank for rank in ranks if rank > data[0].rank]):
            return None
        added, spatial = min(higher) - data[0].rank, data[0].rank - 2
        changes: dict[str, tuple[int, ...]] = {}
        for name in ("dilations", "kernel_shape", "strides", "output_shape", "output_padding"):
            if given := getattr(op, name, ()):
                changes[name] = (0 if name == "output_padding" else 1,) * added + given[-spatial:]
        if op.pads:
            changes["pads"] = (0,) * added + op.pads[:spatial] + (0,) * added + op.pads[spatial:]
        views = [viewed(x, x.shape[:2] + (1,) * added + x.shape[2:]) for x in data]
        return _redone(op, edit, *views, *op.inputs[2:], **changes)


def regrouping_spellings(abilities: Abilities) -> tuple[Spelling, ...]:
    """The spellings that change the rank of an op."""
    kinds = (
        *(RegroupElementwise, RegroupBatches, RegroupTranspose, RegroupReduction, RegroupResizing),
        *(RegroupAroundAxis, RegroupGather, RegroupNormalization, RegroupSpatialAxes, WindowWithMoreAxes),
    )
    return ReshapeOnce(), *(kind(abilities) for kind in kinds)
