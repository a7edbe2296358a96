"""The dialects of xdsl-npu."""
