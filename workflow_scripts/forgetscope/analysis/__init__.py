"""From error matrices to hardness, and from hardness to correlations."""
