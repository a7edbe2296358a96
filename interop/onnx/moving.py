"""Changes the opset that a module is exported at."""

from xdsl.ir import Operation

from ...dialects.npu.core.fields import IntProperty, int_attr
from ...dialects.npu.core.graphs import OPSET, opset_of
from ...dialects.npu.support.errors import NpuError
from .schemas import FIRST_IR_WITH_CONSTANT_INITIALIZERS, OLDEST_OPSET, least_ir_version, newest_opset

READ_OPSET = "onnx.read_opset"
"""On a module that has moved: the opset that it was read at, in whose terms its carried ops still are."""
IR_VERSION = "onnx.ir_version"
"""On a module: the least IR version that it is exported at."""


def _number(module: Operation, name: str) -> int | None:
    noted = module.attributes.get(name)
    return None if noted is None else IntProperty().decode(noted)


def read_opset_of(op: Operation) -> int | None:
    """The opset of the carried ops in the module around `op`. None when the module names no opset."""
    while OPSET not in op.attributes and (parent := op.parent_op()) is not None:
        op = parent
    return _number(op, READ_OPSET) or opset_of(op)


def check_opset(version: int) -> None:
    """Raise NpuError unless a model can be written at the opset `version`."""
    if not OLDEST_OPSET <= version <= newest_opset():
        raise NpuError(
            f"can't export at opset {version}: the opsets go from {OLDEST_OPSET} to {newest_opset()}"
        )


def set_opset(module: Operation, version: int) -> None:
    """Have `module` exported at `version`, and at the IR version that goes with that. No op changes."""
    check_opset(version)
    own, read = opset_of(module), read_opset_of(module)
    if version == own:
        return
    module.attributes[OPSET] = int_attr(version)
    module.attributes.pop(READ_OPSET, None)
    if read not in (None, version):
        module.attributes[READ_OPSET] = int_attr(read)
    if (noted := _number(module, IR_VERSION)) is not None and own is not None:
        least = least_ir_version(version)
        lowered = min(noted, max(least, FIRST_IR_WITH_CONSTANT_INITIALIZERS))
        module.attributes[IR_VERSION] = int_attr(max(noted, least) if version > own else lowered)


def allow_initializers(module: Operation) -> bool:
    """Raise the IR version if it is one that needs a node for each constant. Returns whether it was."""
    if not 0 < (_number(module, IR_VERSION) or 0) < FIRST_IR_WITH_CONSTANT_INITIALIZERS:
        return False
    module.attributes[IR_VERSION] = int_attr(FIRST_IR_WITH_CONSTANT_INITIALIZERS)
    return True
