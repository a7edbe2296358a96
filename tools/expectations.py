"""The `// expected-error {{…}}` comments of a test file, which `--verify-diagnostics` checks."""

import re
from typing import NamedTuple

from xdsl.utils.exceptions import DiagnosticException

from ..dialects.npu.support.errors import NpuError, SourceError, caret, one_screen
from ..dialects.npu.support.locations import Origin
from ..interop.formats import Source
from .command import describe_error

_KINDS = "error|warning|note|remark"
_CODE = re.compile(r'(?:[^"/]++|"(?:[^"\\]++|\\.)*+"?|/(?!/))*+')
"""What stands before a line's comment. A `//` in a string starts none."""
_ATTEMPT = re.compile(
    rf"""(?<=//)\s*+expected-(?:(?:{_KINDS})\b|[\w-]++\s*+(?:@|\{{\{{))
       | \bexpected-(?:{_KINDS})(?:-re)?\s*+[@{{]""",
    re.VERBOSE,
)
"""What was meant as an expectation, even if it is misspelled. Prose that mentions one doesn't match."""
_EXPECTATION = re.compile(
    rf"""\s*expected-(?P<kind>{_KINDS})(?P<regex>-re)?\s*
        (?:@(?P<where>[+-][0-9]{{1,9}}|above|below|unknown))?\s*
        \{{\{{(?P<words>.*)\}}\}}\s*""",
    re.VERBOSE,
)
_SPELLING = "write expected-error, then @+N, @-N, @above, @below or nothing, then {{words}} to end the line"


class _Expectation(NamedTuple):
    kind: str
    words: str
    pattern: re.Pattern[str]
    line: int | None
    """The line of the error, or None for an error that has no line."""
    comment: tuple[int, int]
    """The line and column of the comment itself."""


class Expectations:
    """What the comments of one chunk of `source` expect."""

    def __init__(self, source: Source, text: str, first_line: int) -> None:
        self._source = source
        self._lines = dict(enumerate(text.split("\n"), first_line))
        self._expected: list[_Expectation] = []
        self._malformed: list[str] = []
        self.has_code = False
        """Whether the chunk holds anything but comments."""
        attempts: dict[int, int] = {}
        for number, line in self._lines.items():
            code = _CODE.match(line)
            assert code is not None
            self.has_code |= bool(code[0].strip())
            if attempt := _ATTEMPT.search(line, code.end()):
                attempts[number] = line.index("expected-", attempt.start())
        for number in attempts:
            self._read(number, attempts)

    def __bool__(self) -> bool:
        return bool(self._expected or self._malformed)

    def _read(self, number: int, attempts: dict[int, int]) -> None:
        """Read the expectation on line `number`. `attempts` gives where each line's expectation starts."""
        comment = number, attempts[number] + 1
        match = _EXPECTATION.fullmatch(self._lines[number], attempts[number])
        try:
            if match is None:
                raise NpuError(_SPELLING)
            words = match["words"]
            pattern = _with_regexes(words) if match["regex"] else re.compile(re.escape(words))
        except NpuError as error:
            self._malformed.append(self._at(comment, f"this expectation can't be read: {error.message}"))
            return
        line = _designated_line(number, match["where"], attempts)
        self._expected.append(_Expectation(match["kind"], words, pattern, line, comment))

    def failures(self, error: DiagnosticException | None) -> list[str]:
        """A message for each way in which the chunk's `error`, or its lack of one, is not as expected."""
        failures, unmet = list(self._malformed), list(self._expected)
        if error is not None:
            line = _line_of(error, self._source)
            message = error.problem if isinstance(error, NpuError) else str(error)
            candidates = (each for each in unmet if each.kind == "error" and each.line == line)
            if met := next((each for each in candidates if each.pattern.search(message)), None):
                unmet.remove(met)
            else:
                failures.append(describe_error(error, self._source, "error: unexpected error"))
        return failures + [self._not_produced(each, error) for each in unmet]

    def _not_produced(self, expected: _Expectation, error: DiagnosticException | None) -> str:
        message = f'expected {expected.kind} "{expected.words}" was not produced'
        if expected.kind != "error":
            message += f"; npu-opt gives no {expected.kind} at a line, so only errors can be expected"
        elif expected.line is not None:
            message += f" on line {expected.line}"
            if error is not None and _line_of(error, self._source) is None:
                message += "; write @unknown for an error that has no line"
        if error is not None and sum(each.kind == "error" for each in self._expected) > 1:
            message += "; a chunk stops at its first error, so split the cases with --split-input-file"
        return self._at(expected.comment, message)

    def _at(self, comment: tuple[int, int], message: str) -> str:
        line, column = comment
        place = f"{self._source.name}:{line}:{column}"
        return f"{place}: error: {one_screen(message)}\n{caret(self._lines[line], column)}"


def expectations_in(source: Source) -> list[Expectations]:
    """The expectations of each chunk of the text that `source` has read. Empty if no chunk has any."""
    chunks = [Expectations(source, text, first_line) for text, first_line in source.chunks()]
    return chunks if any(chunks) else []


def _designated_line(number: int, where: str | None, expecting: dict[int, int]) -> int | None:
    """The line that `@where` means on line `number`. `@above` and `@below` skip the `expecting` lines."""
    if where == "unknown":
        return None
    if where not in ("above", "below"):
        return number + int(where or 0)
    while number in expecting:
        number += 1 if where == "below" else -1
    return number


def _with_regexes(words: str) -> re.Pattern[str]:
    """The pattern for `words`, in which only the parts inside `{{…}}` are regular expressions."""
    parts = re.split(r"\{\{(.*?)\}\}(?!\})", words)
    if any("{{" in literal for literal in parts[::2]):
        raise NpuError("a {{ has no }}")
    try:
        return re.compile(
            "".join(f"(?:{part})" if i % 2 else re.escape(part) for i, part in enumerate(parts))
        )
    except (re.error, OverflowError, RecursionError) as error:
        raise NpuError(f"its regular expression is invalid: {getattr(error, 'msg', error)}") from None


def _line_of(error: DiagnosticException, source: Source) -> int | None:
    """The line of `source` that `error` is reported at, if there is one."""
    if isinstance(error, SourceError):
        return error.line if error.file == source.name else None
    place = Origin.of(error.op.location).line if isinstance(error, NpuError) and error.op else None
    return place.line.data if place and place.filename.data == source.name else None
