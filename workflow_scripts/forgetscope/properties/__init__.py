"""Properties of sequences: measuring them, storing their terms, and relabelling them."""
