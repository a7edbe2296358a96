"""Exact rewrites that look at one op and its producers. The passes and stock `canonicalize` share them."""
