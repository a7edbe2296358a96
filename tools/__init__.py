"""The commands and the xDSL plugin entry point."""
