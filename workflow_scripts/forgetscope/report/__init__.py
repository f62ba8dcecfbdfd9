"""What a study found: its figures, Table 1, the HTML report, and the last lines of a run."""
