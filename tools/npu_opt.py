"""The entry point of npu-opt."""

from collections.abc import Sequence

from .startup import run_and_exit, start


def main(arguments: Sequence[str] | None = None) -> int:
    """Run npu-opt as the whole process, and return its exit status."""

    def command() -> int:
        from .optimizer import NpuOptMain

        return NpuOptMain(args=arguments).run_to_status()

    return start(command)


def script() -> int:
    """What the installed command calls."""
    return run_and_exit(main)
