"""From a study to its jobs: all that the rules need, and nothing of Snakemake."""
