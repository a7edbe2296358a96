"""Tensor types, and the data of constants."""
