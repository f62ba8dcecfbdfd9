"""The built-in networks as stacks of models, with their kernels and their optimiser."""
