"""Ops that make, rearrange and index tensors."""
