"""Revisions of the numerics.

Snakemake cannot see edits to imported code, so each rule has one of these among its params. Raise
it with any change that alters that stage's results by more than rounding: the stage then runs
again for every user. The golden tests fail until you do, except for the figures.
"""

from forgetscope.config.methods import METHODS, OWN

REVISIONS = {
    "data": 2,
    "probe": 2,
    "embedding": 2,
    "orders": 1,
    "training": 2,
    "outside": 1,  # raising it reads users' results again, and runs no trainer
    "measures": 4,
    "standings": 1,
    "analysis": 2,  # raising it trains the designed sequences again, too
    "order model": 1,  # is added to the revision of the jobs that fit it
    "correlations": 4,  # it was once a part of "analysis", and so starts above it
    "figures": 8,
}
# A method trains again when the engine's revision rises, or its own.
REVISIONS |= {
    f"training {name}": REVISIONS["training"] + method.revision
    for name, method in (METHODS | {"own": OWN}).items()
}
