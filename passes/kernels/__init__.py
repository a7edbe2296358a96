"""The passes that group ops into kernels and plan their memory, and what writes the kernels out."""
