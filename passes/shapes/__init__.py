"""The passes that fix and infer shapes."""
