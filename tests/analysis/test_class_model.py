"""The model of each class's error, on runs whose errors are made up and known."""

import numpy as np
import pandas as pd
import pytest

from forgetscope.analysis.prediction.class_features import SHARPNESS, ClassFeatures, ClassSimilarity
from forgetscope.analysis.prediction.matrix_model import MatrixModel
from forgetscope.analysis.prediction.memo import Memo
from forgetscope.analysis.prediction.order_model import OrderModel
from forgetscope.analysis.prediction.order_predictor import matrices_of_curves, matrices_of_search
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.sets import random_set

COUNT = 32
POOL = Pool({n: f"c{n}" for n in range(COUNT)}, [], [8, 4, 4, 4, 4, 4, 4])
ORDERS = list(random_set(POOL, 260, "all", 0))
OLD, NEW = ORDERS[:160], ORDERS[160:]
TWINS = np.eye(COUNT)[np.arange(COUNT) ^ 1]
SIMILARITY = ClassSimilarity(pd.DataFrame(TWINS / 2), pd.DataFrame(TWINS / 4))
LOSSES = np.random.default_rng(0).uniform(0, 0.5, COUNT)  # which the similarity does not tell


def matrix(order, noise=0.0):
    """A class loses much while its twin is in the last task."""
    errors = np.full((len(order),) * 2, np.nan)
    for step, last in enumerate(order):
        for position, task in enumerate(order[: step + 1]):
            losses = [LOSSES[c] * (c ^ 1 in last.classes and task != last) for c in task.classes]
            errors[step, position] = 0.3 + np.mean(losses)
    return errors + np.random.default_rng(order[0].classes).normal(0, noise, errors.shape)


def fitted(matrices, known=None):
    runs = {order: [errors[-1].mean()] for order, errors in matrices.items()}
    return OrderModel(runs, SIMILARITY, matrices if known is None else known)


def reach(model):
    truth = [matrix(order)[-1].mean() for order in NEW]
    predicted = model(NEW)["predicted"]
    assert predicted.mean() == pytest.approx(np.mean(truth), abs=0.004)
    return np.corrcoef(predicted, truth)[0, 1]


@pytest.fixture(scope="module")
def noisy():
    return {order: matrix(order, 0.04) for order in OLD}


@pytest.fixture(scope="module")
def model(noisy):
    return fitted(noisy)


def test_each_tasks_errors_tell_what_the_final_errors_cannot(noisy, model):
    assert reach(model) > max(0.9, reach(fitted(noisy, {})) + 0.1)


def test_a_log_with_gaps_gives_what_it_has(noisy):
    stream = np.random.default_rng(0)
    gappy = {o: np.where(stream.random(e.shape) < 0.2, np.nan, e) for o, e in noisy.items()}
    assert reach(fitted(noisy, gappy)) > 0.85


def test_scores_are_the_predictions_less_a_constant_and_draws_lie_about_them(model):
    rows = model.space.rows(NEW)
    assert np.ptp(model(NEW)["predicted"] - model.scores(rows, model.coefficients)) < 1e-6
    drawn = model.posterior_draws(4000, np.random.default_rng(0))
    assert model.scores(rows, drawn.mean(axis=0)) == pytest.approx(
        model.scores(rows, model.coefficients), abs=0.002
    )


def test_the_coefficients_of_the_grouping_are_blind_to_the_order_of_the_tasks(model):
    coefficients = np.random.default_rng(0).normal(size=len(model.coefficients)) * model.varied_by(
        "grouping"
    )
    scores = model.scores(model.space.rows(NEW), coefficients)
    backwards = model.space.rows([(order[0], *order[:0:-1]) for order in NEW])
    assert model.scores(backwards, coefficients) == pytest.approx(scores, abs=1e-4 * scores.std())


def test_orders_that_are_left_out_do_not_flatter_it():
    stream = np.random.default_rng(0)
    only_noise = {order: stream.normal(0.5, 0.1) + 0 * matrix(order) for order in OLD}
    table = fitted(only_noise).left_out()
    assert table["predicted"].corr(table["measured"]) < 0.15
    assert 0.9 < table["measured"].between(table["ci_low"], table["ci_high"]).mean() < 0.99


def test_errors_that_never_vary_are_predicted_exactly():
    model = fitted({order: 0.4 + 0 * matrix(order) for order in OLD[:40]})
    assert list(model(NEW[:3])["predicted"]) == pytest.approx([0.4] * 3, abs=1e-9)


def test_the_features_are_those_of_a_plain_loop():
    stream = np.random.default_rng(1)
    likeness, confusion = stream.uniform(0, 0.5, (2, 8, 8))
    ages = np.array([2, 0, 1, 2, -1, 0, 1, -1])
    shares = (ages == 2)[None, None] / np.float32(2)
    found = ClassFeatures(likeness, confusion, 4)(ages[None], shares)

    def of_the_oldest(name, span=0):
        return found[name].reshape(3, -1)[2, span]

    rivalry, roots = np.exp(SHARPNESS * likeness), np.sqrt(confusion)
    assert [
        of_the_oldest("nearest rivals", 1),
        of_the_oldest("confusion", 1),
        of_the_oldest("attraction"),
        of_the_oldest("in its task, by age"),
        of_the_oldest("confusion at its rank"),
        found["rival last"].sum(),
    ] == pytest.approx(
        [
            np.mean([np.log1p(rivalry[c, [1, 5, 2, 6]].sum()) for c in (0, 3)]),
            np.mean([roots[c, 2] + roots[c, 6] for c in (0, 3)]),
            np.mean([roots[1, c] + roots[5, c] for c in (0, 3)]),
            (roots[0, 3] + roots[3, 0]) / 2,
            (roots[0, 1] + roots[3, 5]) / 2,
            sum(np.hypot(roots[c, d], roots[d, c]) for c in (0, 3) for d in (1, 5)) / 2,
        ],
        rel=1e-5,
    )


def test_matrices_come_from_the_curves_and_from_a_search():
    points = [("random", "0v1 2v3", 2, 1, 0.4), ("fresh_random", "0v2 1v3", 2, 1, 0.5)]
    curves = pd.DataFrame(points, columns=["set", "sequence", "step", "position", "error"])
    searched = pd.DataFrame({"sequence": ["2v3 0v1"], "errors": ["0.1 0.2 0.3"]})
    found = matrices_of_curves(curves, POOL) | matrices_of_search(searched, pool=POOL)
    np.testing.assert_equal(
        found,
        {
            POOL.order("0v1 2v3"): np.array([[np.nan, np.nan], [0.4, np.nan]]),
            POOL.order("2v3 0v1"): np.array([[0.1, np.nan], [0.2, 0.3]]),
        },
    )


def test_a_kept_fit_is_used_only_for_the_same_runs(tmp_path, monkeypatch):
    def predicted(noise):
        matrices = {order: matrix(order, noise) for order in OLD[:20]}
        runs = {order: [errors[-1].mean()] for order, errors in matrices.items()}
        model = OrderModel(runs, SIMILARITY, matrices, memo=Memo(tmp_path))
        np.testing.assert_allclose(model.means(NEW[:9]), model(NEW[:9])["predicted"], atol=1e-7)
        return model(NEW[:9])

    (tmp_path / "ridge.npz").write_text("damaged")
    first = predicted(0.01)
    monkeypatch.setattr(MatrixModel, "_fitted", lambda *_: 1 / 0)
    pd.testing.assert_frame_equal(predicted(0.01), first, check_exact=True)
    with pytest.raises(ZeroDivisionError):
        predicted(0.02)
