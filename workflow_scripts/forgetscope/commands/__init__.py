"""What the commands other than `run` and `estimate` do."""
