"""The ways to write one op with other ops, a file for each family."""

from . import (
    activations,
    control,
    definitions,
    einsum,
    gathers,
    low_bits,
    movement,
    quantized,
    recurrent,
    reductions,
    sampling,
    scatters,
)
from .base import Spelling

FAMILIES: dict[str, tuple[Spelling, ...]] = {
    "Definitions": definitions.SPELLINGS,
    "Activations": activations.SPELLINGS,
    "Reductions": reductions.SPELLINGS,
    "Reading by position": gathers.SPELLINGS,
    "Low-bit weights": low_bits.SPELLINGS,
    "Writing by position": scatters.SPELLINGS,
    "Moving data": movement.SPELLINGS,
    "Einsum": einsum.SPELLINGS,
    "Sampling": sampling.SPELLINGS,
    "Quantised ops": quantized.SPELLINGS,
    "Loops and branches": control.SPELLINGS,
    "Recurrent layers": recurrent.SPELLINGS,
}
"""The spellings under the headings that the manual gives them."""
SPELLINGS = tuple(spelling for family in FAMILIES.values() for spelling in family)
"""Every spelling, in the order in which they are tried."""
