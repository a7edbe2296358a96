"""The entry point of npu-run."""

from collections.abc import Sequence

from .startup import start


def main(arguments: Sequence[str] | None = None) -> int:
    """Run npu-run as the whole process, and return its exit status."""

    def command() -> int:
        from .runner import run_command

        return run_command(arguments)

    return start(command)
