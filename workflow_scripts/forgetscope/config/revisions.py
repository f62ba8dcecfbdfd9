"""Revisions of the numerics.

Snakemake cannot see edits to imported code, so each rule has one of these among its params. Raise
it with any change that alters that stage's results by more than rounding: the stage then runs
again for every user. For the costly stages, tests/test_golden.py fails until you do.
"""

REVISIONS = {
    "data": 2,
    "probe": 2,
    "embedding": 2,
    "orders": 1,
    "training": 2,
    "analysis": 2,
    "figures": 2,
}
