"""Sliding windows: the geometry that convolution and pooling share."""

from abc import ABC
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from ...core.fields import IntsProperty, StringProperty
from ...core.op import NpuOp
from ...dims import Dim
from ...dtypes import Array
from ...support.errors import OpError
from ...support.lazy_numpy import np
from ...support.text import count

_D = TypeVar("_D", int, Dim)


class Slide(NamedTuple):
    """How a window moves along one spatial axis."""

    stride: int
    dilation: int
    before: int
    after: int

    def span(self, taps: Any) -> Any:
        """The length that a window of so many taps covers."""
        return (taps - 1) * self.dilation + 1


class WindowOp(NpuOp, ABC):
    """Slides a window over the axes after batch and channels."""

    auto_pad = StringProperty("NOTSET", choices=("NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"))
    dilations = IntsProperty(())
    kernel_shape = IntsProperty(())
    pads = IntsProperty(())
    strides = IntsProperty(())

    @property
    def keeps_size(self) -> bool:
        """Whether `auto_pad` is a SAME mode, in which the result's size depends only on the stride."""
        return self.auto_pad.startswith("SAME")

    def slides(self, rank: int) -> list[Slide]:
        """A Slide for each spatial axis. The padding of the SAME modes depends on sizes, and is 0 here."""
        self.per_axis("kernel_shape", rank, 1)
        pads = self.pads or (0,) * 2 * rank
        if len(pads) != 2 * rank:
            raise OpError(f"'pads' must have {2 * rank} entries, two for each spatial axis, not {len(pads)}")
        if self.auto_pad != "NOTSET":
            pads = (0,) * 2 * rank
        strides, dilations = self.per_axis("strides", rank, 1), self.per_axis("dilations", rank, 1)
        return list(map(Slide, strides, dilations, pads[:rank], pads[rank:]))

    def per_axis(self, name: str, rank: int, least: int) -> tuple[int, ...]:
        """A property with an entry for each spatial axis, which defaults to `least`."""
        values: tuple[int, ...] = getattr(self, name) or (least,) * rank
        if len(values) != rank:
            raise OpError(
                f"'{name}' must have {count(rank, 'number')}, one for each spatial axis, not {len(values)}"
            )
        if min(values) < least:
            raise OpError(f"each entry of '{name}' must be at least {least}, but they are {list(values)}")
        return values

    def padded_slides(self, lengths: Sequence[int], kernel: Sequence[int]) -> list[Slide]:
        """`slides` at known sizes, with the padding of the SAME modes worked out."""
        slides = self.slides(len(lengths))
        if not self.keeps_size:
            return slides
        padded: list[Slide] = []
        for slide, length, taps in zip(slides, lengths, kernel):
            total = max(_overhang(length, taps, slide), 0)
            before = (total + (self.auto_pad == "SAME_LOWER")) // 2
            padded.append(slide._replace(before=before, after=total - before))
        return padded

    def starts_alike(self, lengths: Sequence[int], kernel: Sequence[int]) -> bool:
        """Whether runtimes agree on where the first window lies.

        If the windows of a SAME mode end two or more short of the axis, onnxruntime may move them inwards.
        """
        overhangs = map(_overhang, lengths, kernel, self.slides(len(lengths)))
        return not self.keeps_size or min(overhangs, default=0) >= -1


def _overhang(length: int, taps: int, slide: Slide) -> int:
    """How far the last window that starts in the unpadded axis reaches past its end."""
    return (length - 1) // slide.stride * slide.stride + slide.span(taps) - length


def slack(length: _D, taps: _D, slide: Slide) -> _D:
    """How far the window can move within the padded axis."""
    return length + slide.before + slide.after - slide.span(taps)


def too_short(axis: int, length: Dim, taps: Dim, slide: Slide) -> OpError:
    """The error for an axis that is shorter than the window."""
    return OpError(
        f"the window spans {slide.span(taps)}, but axis {axis} has size "
        f"{length + slide.before + slide.after} with its padding"
    )


def cut(x: Array, starts: Sequence[int], lengths: Sequence[int], fill: float = 0) -> Array:
    """A box out of the trailing axes of `x`. Where it reaches outside, it holds `fill`."""
    source: list[slice] = []
    target: list[slice] = []
    for start, length, size in zip(starts, lengths, x.shape[-len(starts) :]):
        low = max(start, 0)
        high = max(min(start + length, size), low)
        source.append(slice(low, high))
        target.append(slice(low - start, high - start))
    inside = x[..., *source]
    if inside.shape[-len(starts) :] == tuple(lengths):
        return inside
    box = np.full((*x.shape[: -len(starts)], *lengths), fill, x.dtype)
    box[..., *target] = inside
    return box


def windows(
    x: Array,
    kernel: Sequence[int],
    slides: Sequence[Slide],
    counts: Sequence[int],
    fill: float = 0,
    *,
    writeable: bool = False,
) -> Array:
    """A view of the padded `x`, with the kernel's axes and then the result's in place of its spatial ones."""
    rank = len(kernel)
    reach = [
        max(n - 1, 0) * slide.stride + slide.span(taps) for taps, slide, n in zip(kernel, slides, counts)
    ]
    padded = cut(x, [-slide.before for slide in slides], reach, fill)
    steps = list(zip(padded.strides[-rank:], slides))
    strides = (
        *padded.strides[:-rank],
        *(step * slide.dilation for step, slide in steps),
        *(step * slide.stride for step, slide in steps),
    )
    shape = (*padded.shape[:-rank], *kernel, *counts)
    return np.lib.stride_tricks.as_strided(padded, shape, strides, writeable=writeable)


def each_tap(view: Array, kernel: Sequence[int]) -> Iterator[Array]:
    """What each position of the kernel holds, in an array laid out as batch, channels, kernel, rest."""
    return (view[:, :, *tap] for tap in np.ndindex(*kernel))
