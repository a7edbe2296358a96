"""What is left to tell the user once a graph has been brought into range."""

from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.ir import Operation

from ....dialects.npu.support.locations import describe_op
from ....dialects.npu.support.text import count

_MAX_NAMED = 5


class Unsafe(NamedTuple):
    """An op that the device will compute wrongly, or comes within the margin of doing so."""

    op: Operation
    low: float
    high: float
    """With `low`, the range of the value at fault."""
    problem: str
    remedy: str

    def __str__(self) -> str:
        span = f"{self.low:.3g}" if self.low == self.high else f"{self.low:.3g} to {self.high:.3g}"
        return f"{describe_op(self.op)} {self.problem} (range {span}); {self.remedy}"


@dataclass
class Findings:
    """What couldn't be made safe, and what only samples can decide."""

    unsafe: list[Unsafe] = field(default_factory=list[Unsafe])
    guessed: list[Operation] = field(default_factory=list[Operation])
    """The ops whose safety rests on an estimate that is near the limit or past it."""

    def notes(self) -> list[str]:
        """A line for each of the first unsafe ops, one for the others, and one for all the guesses."""
        lines = [str(found) for found in self.unsafe[:_MAX_NAMED]]
        if len(self.unsafe) > _MAX_NAMED:
            lines.append(f"and {count(len(self.unsafe) - _MAX_NAMED, 'more unsafe range')}")
        if guessed := list(dict.fromkeys(self.guessed)):
            others = f" and {count(len(guessed) - 1, 'other op')}" if len(guessed) > 1 else ""
            lines.append(
                f"only an estimate says whether {describe_op(guessed[0])}{others} will stay in range; "
                "--calibrate with samples that reach there would decide"
            )
        return lines
