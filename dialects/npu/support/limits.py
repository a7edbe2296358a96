"""Limits on input, set well above real use. docs/limits.md lists them."""

MAX_NESTING = 64
"""Levels of regions, or of function calls."""

MAX_ONNX_NESTING = 30
"""Levels of subgraphs and functions in ONNX. Protobuf can't read many more."""

MAX_RANK = 32
"""Axes of one tensor."""

MAX_EXPRESSION_SIZE = 256
"""Names, numbers and functions in one dimension expression."""

MAX_BROADCAST_SIZES = 16
"""Sizes in one inferred `broadcast(…)`. Each further size costs as much as all before it."""

MAX_EXPRESSION_NESTING = 192
"""Levels of brackets and signs in a dimension expression: more than any within the size limit prints with."""

MAX_PROOF_PARTS = 5000
"""Parts of all the expressions that one proof about a load's bounds tries. Past it, the proof fails."""

MAX_SIZE = 2**63 - 1
"""A dimension, or any number in a dimension expression."""

MAX_ELEMENTS = 2**48
"""Of any tensor, leaving out sizes of 0. No memory holds more, and i64 size arithmetic rests on that."""

MAX_MATERIALISED_ELEMENTS = 2**31
"""Elements of a splat constant that is expanded in memory or in a file."""

MAX_INLINED_OPS = 2_000_000
"""Ops that the calls in a model expand to, on import from ONNX, on export to it, or in npu-inline."""

MAX_ROUNDS = 32
"""Times that folding or simplifying starts over with what it has learned. Real models need two or three."""

MAX_FOLDED_TRIPS = 1000
"""Loop iterations spent on folding one op."""

MAX_SPELLING_DEPTH = 10
"""Spellings inside one another, where a target refuses an op of each."""

MAX_REFUSED_FOLD_BYTES = 1 << 28
"""Bytes by which folding one op that a target refuses may grow the model."""

MAX_SPELLED_ELEMENTS = 1 << 24
"""Elements of a table of positions that a spelling builds, or computes at run time."""

MAX_SPELLED_PARTS = 256
"""Slices or copies that a spelling joins along one axis."""

MAX_UNROLLED_TRIPS = 1024
"""Trips of one loop, or steps of one recurrent layer, that a spelling writes out."""

MAX_UNROLLED_OPS = 50_000
"""Ops that one loop is unrolled to, with the loops inside it."""
