"""What the commands `init`, `check` and `estimate` do."""
