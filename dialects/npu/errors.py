"""The exceptions that library code raises."""

from typing import Self

from xdsl.ir import Operation
from xdsl.utils.exceptions import DiagnosticException, VerifyException

from .locations import describe_op


class NpuError(DiagnosticException):
    """Bad input, with the op at fault where there is one."""

    def __init__(self, message: str, op: Operation | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.op = op

    def at(self, op: Operation) -> Self:
        """Blame `op`, unless an op nested in it is blamed already."""
        if self.op is None:
            self.op = op
        return self

    def __str__(self) -> str:
        return self.message if self.op is None else f"{describe_op(self.op)}: {self.message}"


class OpError(NpuError, VerifyException):
    """An op breaks its own rules."""


class RunError(NpuError):
    """A function can't run on the arrays it was given."""


class FileError(NpuError):
    """A file can't be read or written, or doesn't hold what it should."""


class LimitError(NpuError):
    """Input is past one of the stated limits."""
