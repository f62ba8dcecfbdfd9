"""Tasks, the pool that holds them, and the sets of sequences that are drawn from it."""
