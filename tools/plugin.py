"""The xDSL plugin entry point.

An error here would break `xdsl-opt` for a whole environment, so everything is imported inside a factory.
"""

from xdsl.ir import Dialect
from xdsl.universe import Universe
from xdsl.utils.target import Target

from ..passes import PASSES


def _dialect() -> Dialect:
    from ..dialects.npu import NPU

    return NPU


def _ort_dialect() -> Dialect:
    from ..dialects.npu_ort import NPU_ORT

    return NPU_ORT


def _dot_target() -> type[Target]:
    from ..reports.dot import DotTarget

    return DotTarget


UNIVERSE = Universe(
    all_dialects={"npu": _dialect, "npu_ort": _ort_dialect},
    all_passes=dict(PASSES),
    all_targets={"npu-dot": _dot_target},
)
