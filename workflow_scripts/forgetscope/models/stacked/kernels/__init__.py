"""The innermost loops of training on a CPU, which Numba compiles."""
