"""Runs the commands: in this process, which is quick, or in one of their own."""

import io
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from xdsl_npu.tools.differ import diff_command
from xdsl_npu.tools.optimizer import NpuOptMain
from xdsl_npu.tools.runner import run_command

SAMPLES = Path(__file__).parents[1] / "robustness" / "samples"


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def assert_refused(self, *words, status=1):
        assert self.status == status, self
        assert all(word in self.err for word in words), self.err
        assert "Traceback" not in self.err and len(self.err) < 2000 and self.err.count("\n") <= 24, self.err

    def succeeded(self):
        assert self.status == 0, self.err
        return self.out


def _in_process(command, arguments, stdin):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with (
        redirect_stdout(out),
        redirect_stderr(err),
        mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin))),
    ):
        try:
            status = command(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
    out.flush()
    return Outcome(status, out.buffer.getvalue().decode(errors="replace"), err.getvalue())


def npu_opt(*arguments, stdin=b""):
    return _in_process(lambda arguments: NpuOptMain(args=arguments).run_to_status(), arguments, stdin)


def npu_run(*arguments, stdin=b""):
    return _in_process(run_command, arguments, stdin)


def npu_diff(*arguments, stdin=b""):
    return _in_process(diff_command, arguments, stdin)


def spawn(command, *arguments, environment=(), **options):
    """Starts a command, with pipes for what it prints."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
    variables = {**os.environ, "OPENBLAS_NUM_THREADS": "1", **dict(environment)}
    program = Path(sys.executable).with_name(command)
    return subprocess.Popen([program, *map(str, arguments)], env=variables, **(pipes | options))


def finish(process):
    out, err = process.communicate()
    return Outcome(process.returncode, (out or b"").decode(errors="replace"), err.decode())
