"""What a designed order gains on random ones, when both are trained with fresh seeds."""

import numpy as np
import pandas as pd

from forgetscope.analysis.anova import Anova, Estimate
from forgetscope.analysis.hardness import by_seed


def gain_table(runs: pd.DataFrame, references: pd.Series) -> pd.DataFrame:
    """Of one cell, by sequence: its final error less that of the `references`, with an interval.

    All have the same seeds, whose own effects so cancel. With one seed, the noise of a run is taken
    to be the whole spread of the references, which is too much rather than too little.
    """
    errors = by_seed(runs, "final_error")
    means, seeds = errors.mean(axis=1), errors.shape[1]
    usual, count = means[references], len(references)
    noise, freedom = usual.var(), count - 1
    if seeds > 1:
        noise, freedom = (
            Anova.of(errors.to_numpy()).of_the_rest / seeds,
            (len(errors) - 1) * (seeds - 1),
        )
    baseline = Estimate(usual.mean(), np.sqrt(usual.var() / count), count - 1)
    margin = Estimate(0, np.sqrt(noise), freedom).less(baseline).margin
    change = means - baseline.mean
    return pd.DataFrame(
        {"change": change, "change_low": change - margin, "change_high": change + margin}
    ).reset_index()
