"""The entry points. xDSL imports this on every start, so the real work is imported inside the factories."""

from pathlib import Path

from xdsl.ir import Dialect
from xdsl.passes import ModulePass
from xdsl.universe import Universe

DEVICE_FILE = Path(__file__).with_name("chip.toml")


def _dialect() -> Dialect:
    from .dialect import EXAMPLE

    return EXAMPLE


def _fuse_pass() -> type[ModulePass]:
    from .fuse import FuseSquaresPass

    return FuseSquaresPass


UNIVERSE = Universe(all_dialects={"example": _dialect}, all_passes={"example-fuse-squares": _fuse_pass})
