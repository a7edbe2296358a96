"""The entry point of npu-diff."""

from collections.abc import Sequence

from .startup import run_and_exit, start


def main(arguments: Sequence[str] | None = None) -> int:
    """Run npu-diff as the whole process, and return its exit status."""

    def command() -> int:
        from .differ import diff_command

        return diff_command(arguments)

    return start(command)


def script() -> int:
    """What the installed command calls."""
    return run_and_exit(main)
