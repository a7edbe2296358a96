"""The rewrites that may change how results are rounded. `npu-simplify{fuse=true}` applies them."""
