"""The built-in properties, written as a user writes them. scores.py says how each is summed."""

import numpy as np

from forgetscope.properties.space import TaskInfo

ASYMMETRY = 0.15
RIDGE = 0.01  # times the features' mean square norm
LOGME_STEPS = 100


def total_complexity(task: TaskInfo) -> float:
    """Eq. 1."""
    return task.complexity


def sequential_heterogeneity(first: TaskInfo, second: TaskInfo) -> float:
    """Eq. 4."""
    return first.distance(second)


def all_pairs_heterogeneity(earlier: TaskInfo, later: TaskInfo) -> float:
    return earlier.distance(later)


def asymmetric_heterogeneity(first: TaskInfo, second: TaskInfo) -> float:
    """Task2Vec's distance for transfer: a complex source is nearer to everything."""
    return first.distance(second) - ASYMMETRY * first.complexity


def position_weighted_complexity(task: TaskInfo, position: int) -> float:
    return position * task.complexity


def class_overlap(earlier: TaskInfo, later: TaskInfo) -> float:
    return len(set(earlier.classes) & set(later.classes))


def fisher_norm(task: TaskInfo) -> float:
    """Of what the task adds to the prior, which for `exact` is F/(2β)."""
    return float(np.linalg.norm(task.embedding - task.prior))


def linear_probe_error(task: TaskInfo) -> float:
    """Of ridge regression on the probe's features, with each image held out in turn."""
    from sklearn.linear_model import RidgeCV  # only now, since it takes a second

    features, signs = task.features, 2.0 * task.feature_labels - 1
    penalty = RIDGE * np.square(features - features.mean(axis=0)).sum() + 1e-12
    # With a `scoring`, the results that it stores are the held-out predictions.
    ridge = RidgeCV([penalty], scoring="neg_mean_squared_error", store_cv_results=True)
    return float(np.mean(ridge.fit(features, signs).cv_results_[:, 0] * signs <= 0))


def logme(task: TaskInfo) -> float:
    """The log evidence an image of Bayesian linear regression (You et al. 2021). High is easy."""
    features, signs = task.features, 2.0 * task.feature_labels - 1
    basis, values, _ = np.linalg.svd(features - features.mean(axis=0), full_matrices=False)
    spread = np.square(values)
    targets, count = signs - signs.mean(), len(signs)
    explained = np.square(basis.T @ targets)
    outside = max(0, targets @ targets - explained.sum())
    # The noise is profiled out, which leaves a search over its ratio to the weights' variance.
    ratios = (spread.mean() + 1e-12) * np.logspace(-4, 6, LOGME_STEPS)[:, None]
    noise = (outside + (explained * ratios / (spread + ratios)).sum(axis=1)) / count
    evidence = -np.log(2 * np.pi * np.e * noise) - np.log1p(spread / ratios).sum(axis=1) / count
    return float(evidence.max() / 2)
