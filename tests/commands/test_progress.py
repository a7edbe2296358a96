"""The progress bar, as a terminal emulator shows it. No test waits for a time: each waits for the screen."""

import fcntl
import os
import pty
import struct
import subprocess
import sys
import termios
from contextlib import nullcontext, suppress
from pathlib import Path

import numpy as np
import onnx
import pyte
import pytest
from support.commands import npu_diff, npu_opt, npu_run
from support.small_models import X, product_model

from xdsl_npu.dialects.npu.support.progress import Task, counted, showing, stage
from xdsl_npu.tools.progress_bar import bar_text

GATE = Path(__file__).parents[2] / "examples" / "gate.mlir"
# Each pass waits for a key, and then prints as a third party's would.
PROGRAM = """
import sys
from xdsl_npu.passes.pipelines import PassRunner
from xdsl_npu.tools import npu_opt, progress_bar

def slowly(runner, applied, apply=PassRunner.apply):
    sys.stdin.read(1)
    print("printed by", applied.name)
    apply(runner, applied)

progress_bar.DELAY_SECONDS = float(sys.argv.pop(1))
PassRunner.apply = slowly
status = npu_opt.main()
print("status", status, "with tqdm" if "tqdm" in sys.modules else "without tqdm")
"""


class Terminal:
    """npu-opt on a pseudo-terminal, of which Ctrl-C is typed and all other keys come through a pipe."""

    def __init__(self, delay, *arguments):
        self.screen = pyte.Screen(120, 40)
        self._stream = pyte.ByteStream(self.screen)
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
        own_terminal = "import fcntl, signal, termios; fcntl.ioctl(2, termios.TIOCSCTTY, 0)\n"
        own_terminal += "signal.signal(signal.SIGINT, signal.SIG_DFL); signal.alarm(120)"
        command = [sys.executable, "-c", own_terminal + PROGRAM, *map(str, (delay, *arguments))]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=slave, stderr=slave, start_new_session=True, bufsize=0
        )
        os.close(slave)

    @property
    def lines(self):
        return "\n".join(line.rstrip() for line in self.screen.display).strip().splitlines()

    def _read(self):
        with suppress(OSError):
            self._stream.feed(data := os.read(self.master, 4096))
            return data

    def wait_for(self, *words):
        while not any(all(word in line for word in words) for line in self.lines):
            assert self._read(), self.lines

    def finish(self):
        self.process.stdin.close()
        while self._read():
            pass
        self.process.wait()
        os.close(self.master)
        return self.lines


@pytest.mark.parametrize("output", [(), ("-o", "/dev/stdout")])
def test_a_bar_shows_and_leaves_only_what_was_printed(output):
    flags = GATE, "-O1", "--freeze-defaults"
    terminal = Terminal(0, *flags, *output)
    for done, name in enumerate(names := ("npu-specialize", "npu-infer-shapes", "npu-fold")):
        terminal.wait_for(name, "%|", f"{done}/3 passes")
        terminal.process.stdin.write(b".")
    _, out, err = npu_opt(*flags)
    expected = [*(f"printed by {name}" for name in names), err + out + "status 0 with tqdm"]
    assert "".join(terminal.finish()).replace(" ", "") == "".join("".join(expected).split())
    assert terminal.lines[3] == err.strip()


def test_ctrl_c_leaves_a_clean_terminal():
    terminal = Terminal(0, GATE, "-O1", "-o", "out.mlir")
    terminal.wait_for("0/2 passes", "]")
    os.write(terminal.master, b"\x03")
    assert terminal.process.wait() == 130
    assert terminal.finish() == [] and terminal.screen.cursor.x == 0
    assert os.listdir() == []


def test_an_error_takes_the_place_of_the_bar():
    terminal = Terminal(0, GATE, "--dim", "nothing=1")
    terminal.wait_for("npu-specialize", "passes")
    error = npu_opt(GATE, "--dim", "nothing=1").err
    assert terminal.finish()[1] == error.splitlines()[0][:120].rstrip()
    assert "passes [" not in "".join(terminal.lines)


def test_a_short_run_does_not_import_tqdm():
    assert Terminal(1000, GATE, "-O1", "-o", "out.mlir").finish()[-1] == "status 0 without tqdm"


def test_a_pipe_gets_no_bar():
    command = [sys.executable, "-c", PROGRAM, "0", GATE, "-O1", "-o", "out.mlir"]
    done = subprocess.run(command, input="", capture_output=True, text=True)
    assert done.stderr == "" and done.stdout.endswith("status 0 without tqdm\n")


def test_unless_shown_a_count_costs_nothing_for_each_item():
    items = [1, 2, 3]
    assert counted(items, "ops") is items


class Recorder(list):
    """A display that keeps the line which each task gives as it starts."""

    hidden = nullcontext

    def __init__(self):
        self.tasks, self.lines = self, []

    def append(self, task):
        super().append(task)
        self.lines.append(bar_text(self, 200))

    def saw(self, label, unit=""):
        return any(line.startswith(label) and f"{unit} [" in line for line in self.lines)


def test_a_loop_that_fails_or_stops_leaves_no_task():
    with showing(recorder := Recorder()):
        with pytest.raises(ZeroDivisionError), stage("dividing"):
            for number in counted([1, 0, 2], "numbers"):
                assert "1/3 numbers" in bar_text(recorder, 80) or number
                1 / number
        for _ in counted([1, 2], "numbers"):
            break
        assert recorder.tasks == []


def test_the_bar_is_of_the_outermost_count_in_the_innermost_stage():
    passes, ops = Task("", 5, "passes"), Task("", 900, "ops")
    assert "0/5 passes" in bar_text([passes, Task("fold")], 80)
    assert "0/8 samples" in bar_text([passes, Task("quantize"), Task("", 8, "samples"), ops], 80)
    assert "0/900 ops" in bar_text([passes, Task("quantize"), Task("", 1, "samples"), ops], 80)
    assert len(bar_text([Task("long" * 20), ops], 30)) == 30


def test_each_kind_of_long_work_reports():
    onnx.save(product_model(), "m.onnx")
    np.savez("x.npz", x=X)
    samples = ("--calibrate", "x.npz") * 2
    with showing(recorder := Recorder()):
        npu_opt(
            "m.onnx", "-O1", "--precision", "int8", *samples, "--min-sqnr", 200, "-o", "q.onnx"
        ).succeeded()
        npu_opt(GATE, "-O1", "--check", "--check-with", "onnxruntime", "-o", "g.onnx").succeeded()
        npu_opt(GATE, "-O1", "--check").succeeded()
        npu_opt(GATE.with_name("attention.mlir"), "--device", "ascend910b", "--emit-ascend", "k").succeeded()
        npu_run("m.onnx", "--inputs", "x.npz", "--repeat", 2).succeeded()
        npu_diff("m.onnx", "q.onnx").succeeded()
        npu_opt("q.onnx", "-o", "again.onnx").succeeded()
    for label, unit in (
        ("reading", "nodes"),
        ("npu-fold", "passes"),
        ("npu-quantize: calibrating", "samples"),
        ("npu-quantize: trying 1 wider", "samples"),
        ("checking npu-fold", "ops"),
        ("writing: checking in onnxruntime", ""),
        ("writing: emitting kernels", ""),
        ("writing", "ops"),
        ("running", "runs"),
        ("comparing", "values"),
    ):
        assert recorder.saw(label, unit), (label, recorder.lines)
    assert recorder.tasks == []
