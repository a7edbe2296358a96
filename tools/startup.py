"""Sets up the process for a command, before the slow imports, so that Ctrl-C is quiet during those too."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Callable
from types import FrameType


def _interrupt(number: int, frame: FrameType | None) -> None:
    raise SystemExit(128 + number)


def start(command: Callable[[], int]) -> int:
    """Run `command`, and return its exit status.

    Ctrl-C, a kill and a closed pipe unwind quietly, which removes any temporary files.
    """
    # A graph is millions of long-lived objects, and searching them for garbage doubles the run time.
    gc.disable()
    hang_up = [signal.SIGHUP] if hasattr(signal, "SIGHUP") else []
    for number in (signal.SIGINT, signal.SIGTERM, *hang_up):
        # Under nohup, or in the background, a signal is ignored on purpose.
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _interrupt)
    try:
        status = command()
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        _drop_output()
        return 141
    except MemoryError:
        print("error: out of memory", file=sys.stderr)
    except OSError as error:
        _drop_output()
        print(f"error: {error.strerror or error}", file=sys.stderr)
    finally:
        # Spares the interpreter one more search as it exits.
        gc.freeze()
    return 1


def run_and_exit(main: Callable[[], int]) -> int:
    """Run `main` as an installed command, which then ends without freeing its objects one by one."""
    statuses: list[int] = []

    # Handlers run in reverse, so all others come first.
    @atexit.register
    def leave() -> None:  # pyright: ignore[reportUnusedFunction]
        if statuses == [0]:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(0)

    statuses.append(main())
    return statuses[0]


def _drop_output() -> None:
    """Discard what is left of standard output, which Python would try to flush on exit, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
