"""Reads and runs the examples of the manual.

Each line shown under a command must be in its output, in order. `...` stands for any lines, or any text.
"""

import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
UNSET_VARIABLES = "PYTHONPATH", "PYTHONDONTWRITEBYTECODE"


def blocks_of(page):
    """The kind and the code of each `console` and `python` block."""
    return re.findall(r"^```(console|python)\n(.*?)^```", page.read_text(), re.M | re.S)


def steps_of(code):
    """Each command of a `console` block, with the output that is shown under it."""
    steps = re.split(r"^\$ ", code, flags=re.M)[1:]
    return [step.replace("\\\n", "").partition("\n")[::2] for step in steps]


def output_of(command, folder, programs):
    """What a command prints in `folder`, with the folder `programs` first on the path. It must succeed."""
    variables = {name: value for name, value in os.environ.items() if name not in UNSET_VARIABLES}
    variables["PATH"] = os.pathsep.join([str(programs), variables["PATH"]])
    done = subprocess.run(
        command, cwd=folder, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}"
    return done.stdout


def assert_shows(output, shown):
    lines = iter(" ".join(line.split()) for line in output.splitlines())
    for wanted in (" ".join(line.split()) for line in shown.splitlines()):
        pattern = ".*".join(map(re.escape, wanted.split("...")))
        assert wanted in ("", "...") or any(re.fullmatch(pattern, line) for line in lines), (
            f"{wanted}\n{output}"
        )
