"""Splits a function into parts that run on the device and on the host in turn."""
