"""The passes that form strided loads and analyse them."""
