"""The patterns that xDSL's stock `canonicalize` and `shape-inference` apply to our ops."""

CANONICALIZATION_PATTERNS = ()
SHAPE_INFERENCE_PATTERNS = ()
