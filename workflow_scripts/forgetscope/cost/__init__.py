"""What a study will cost on this machine, from a few timed steps of each of its jobs."""
