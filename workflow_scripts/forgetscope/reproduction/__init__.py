"""Our published results beside the paper's."""
