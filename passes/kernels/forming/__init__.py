"""Groups the ops of a function into kernels. `passes/kernels/form.py` is the pass."""
