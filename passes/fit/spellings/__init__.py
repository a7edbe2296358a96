"""The ways to write one op with other ops, a file for each family."""

from . import (
    activations,
    arithmetic,
    control,
    definitions,
    einsum,
    functions,
    gathers,
    layers,
    logic,
    low_bits,
    movement,
    normalizations,
    quantization,
    quantized,
    recurrent,
    reductions,
    sampling,
    scatters,
    tensors,
    widening,
    windows,
)
from .base import Spelling

FAMILIES: dict[str, tuple[Spelling, ...]] = {
    "Definitions": definitions.SPELLINGS,
    "Arithmetic": arithmetic.SPELLINGS,
    "Functions": functions.SPELLINGS,
    "Comparisons and logic": logic.SPELLINGS,
    "Activations": activations.SPELLINGS,
    "Reductions": reductions.SPELLINGS,
    "Softmax and the norms": normalizations.SPELLINGS,
    "Products and other layers": layers.SPELLINGS,
    "Convolutions and pools": windows.SPELLINGS,
    "Low-bit weights": low_bits.SPELLINGS,
    "Q and DQ": quantization.SPELLINGS,
    "Shapes, and newer forms of tensor ops": tensors.SPELLINGS,
    "Reading by position": gathers.SPELLINGS,
    "Writing by position": scatters.SPELLINGS,
    "Moving data": movement.SPELLINGS,
    "Einsum": einsum.SPELLINGS,
    "Sampling": sampling.SPELLINGS,
    "Quantised ops": quantized.SPELLINGS,
    "Loops and branches": control.SPELLINGS,
    "Recurrent layers": recurrent.SPELLINGS,
    # These fit nearly any op, so they come last.
    "Element types": widening.SPELLINGS,
}
"""The spellings under the headings that the manual gives them."""
SPELLINGS = tuple(spelling for family in FAMILIES.values() for spelling in family)
"""Every spelling, in the order in which they are tried."""
