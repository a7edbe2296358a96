"""The entry point of npu-diff."""

from collections.abc import Sequence

from .startup import start


def main(arguments: Sequence[str] | None = None) -> int:
    """Run npu-diff as the whole process, and return its exit status."""

    def command() -> int:
        from .differ import diff_command

        return diff_command(arguments)

    return start(command)
