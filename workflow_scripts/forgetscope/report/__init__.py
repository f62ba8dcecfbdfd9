"""What a study found: its HTML report, and the last lines of a run."""
