"""Limits on input, set well above real use. docs/limits.md lists them."""

MAX_NESTING = 64
"""Levels of regions, subgraphs, function calls, or brackets in one expression or constant."""

MAX_RANK = 32

MAX_EXPRESSION_SIZE = 256
"""Names, numbers and functions in one dimension expression."""

MAX_SIZE = 2**63 - 1
"""A dimension, or any number in a dimension expression."""

MAX_MATERIALISED_ELEMENTS = 2**31
"""Elements of a splat constant that is expanded in memory or in a file."""

MAX_FOLDED_TRIPS = 1000
"""Loop iterations spent on folding one op."""
