"""Revisions of the numerics.

Snakemake cannot see edits to imported code, so each rule has one of these among its params. Raise
it with any change that alters that stage's results by more than rounding: the stage then runs
again for every user. The golden tests fail until you do, except for the figures.
"""

from forgetscope.config.methods import DECLARED, METHODS, OwnLearner
from forgetscope.config.study import Recipe

REVISIONS = {
    "data": 2,
    "probe": 2,
    "embedding": 2,
    "orders": 1,
    "training": 2,  # of every method. Each also has a revision of its own
    "external": 3,  # raising it reads users' results again, and runs no trainer
    "analysis": 9,
    "figures": 14,
}


def revisions_of(recipe: Recipe) -> dict[str, int]:
    """Return the revisions of all our code that decides this recipe's runs, by name."""
    learner = recipe.learner
    revisions = {"training": REVISIONS["training"], learner.method: recipe.method.revision}
    extended = [learner.method] if learner.method in DECLARED else []
    if isinstance(learner, OwnLearner) and learner.plugin.mentions("methods"):
        extended = [
            n for n, kind in DECLARED.items() if learner.plugin.mentions(kind.__name__, "*")
        ]
    for name, kind in DECLARED.items():
        is_inherited = any(issubclass(DECLARED[heir], kind) for heir in extended)
        if name in extended or (is_inherited and METHODS[name].revision):
            revisions[name] = METHODS[name].revision
    return revisions
