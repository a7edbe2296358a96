"""The entry point of npu-run."""

from collections.abc import Sequence

from .startup import run_and_exit, start


def main(arguments: Sequence[str] | None = None) -> int:
    """Run npu-run as the whole process, and return its exit status."""

    def command() -> int:
        from .runner import run_command

        return run_command(arguments)

    return start(command)


def script() -> int:
    """What the installed command calls."""
    return run_and_exit(main)
