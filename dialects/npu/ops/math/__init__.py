"""Arithmetic, logic, matrix products, reductions and transforms."""
