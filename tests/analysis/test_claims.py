"""The test of the claims about order, on made-up errors whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from forgetscope.analysis.contrasts import contrasts_set
from forgetscope.analysis.statistics.claims import read_claims, verdicts_of
from forgetscope.config.claims import ARMS, CLAIMS, CONTROLS
from forgetscope.core.errors import UserError
from forgetscope.core.paths import StudyFolder
from forgetscope.core.tables import matching, write_table
from forgetscope.data.dataset import Split
from forgetscope.properties.description import measure
from forgetscope.properties.space import TaskSpace
from forgetscope.properties.task2vec.distance import Embeddings
from forgetscope.properties.task2vec.features import Features
from forgetscope.report.figures.style import draw
from forgetscope.report.verdicts import verdict_tables
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.sets import orders_table
from forgetscope.tasks.task import task_set_of
from support.claims import NAMES, judged
from support.helpers import DIGITS

POOL = Pool({n: str(n) for n in range(15)}, [], [3] * 5)
PATH = {"path_length:order:high": 0.02}


def test_each_arm_moves_its_property_and_varies_only_what_it_may():
    rng, labels = np.random.default_rng(0), np.arange(15).repeat(20)
    features = Split(rng.normal(size=(15, 6))[labels] + rng.normal(size=(300, 6)), labels)
    embeddings = Embeddings(1 + rng.lognormal(size=(105, 8)), np.ones((105, 8)))
    space = TaskSpace(POOL, embeddings, lambda: features, Features(features))
    table = orders_table(contrasts_set(POOL, 3, 0, space)).assign(set="contrasts")
    book = measure(dict.fromkeys({arm.property for arm in ARMS}), {"": space}, table)
    rows = book.describe(table).assign(label=table["label"].str.split(" and ")).explode("label")
    rows = rows.set_index("label")
    assert len(rows) == 3 * len(NAMES)
    for number in range(3):
        drawn, again = (rows.loc[f"{number}:{name}"] for name in CONTROLS)
        assert task_set_of(drawn["sequence"]) == task_set_of(again["sequence"])
        for arm in ARMS:
            moved, other = (rows.loc[f"{number}:{name}"] for name in (arm, arm.opposite()))
            assert arm.sign * (moved[arm.property] - drawn[arm.property]) > -1e-9, arm
            assert arm.sign * (moved[arm.property] - other[arm.property]) > 0, arm
            is_regrouped = task_set_of(moved["sequence"]) != task_set_of(drawn["sequence"])
            assert is_regrouped == (arm.varied != "order"), arm
    with pytest.raises(UserError, match="needs class orders"):
        contrasts_set(DIGITS, 3, 0)


def test_planted_effects_get_their_verdicts_and_sizes():
    effects = PATH | {"path_length:order:low": -0.01}
    effects |= {"rising_typicality:order:low": 0.03, "confusion_within:grouping:low": 0.03}
    effects |= {"neighbour_similarity:both:high": 0.03, "neighbour_similarity:order:high": 0.03}
    claims, by_cell, runs = judged(effects, 0.002)
    expected = {"typicality": "reversed"}
    expected |= dict.fromkeys(("path", "confusion", "similar", "similar_regrouped"), "holds")
    assert list(claims["algorithm"].unique()) == ["er", "lwf"]
    for method in ("er", "lwf"):
        verdicts = matching(claims, algorithm=method).set_index("claim")["verdict"].to_dict()
        assert verdicts == {name: expected.get(name, "negligible") for name in CLAIMS}
    path = row_of(claims)
    assert list(path[["gap", "easier", "harder"]]) == pytest.approx([0.03, 0.02, -0.01], abs=0.002)
    assert list(path[["cells", "cells_agreeing", "gap_of_controls", "draws"]]) == [2, 2, 0, 24]

    errors = matching(runs, setting="a", algorithm="er").set_index("label")["final_error"]
    test = stats.ttest_rel(
        *(errors.filter(like=f"path_length:order:{end}") for end in ("low", "high"))
    )
    assert list(row_of(by_cell, setting="a")[["p", "gap_low", "gap_high"]]) == pytest.approx(
        [test.pvalue, *test.confidence_interval()]
    )
    assert set(judged({}, 0.05)[0]["verdict"]) == {"unclear"}


def test_each_method_has_its_own_verdict():
    claims = judged(PATH, 0.002, scales={("a", "lwf"): -1, ("b", "lwf"): -1})[0]
    assert list(matching(claims, claim="path")["verdict"]) == ["holds", "reversed"]


@pytest.mark.parametrize(
    ("scales", "verdict", "clear"),
    [
        ([1, 1, -0.5], "mixed", [2, 1]),
        ([1, 1, -20], "mixed", [2, 1]),
        ([1, 1, 0], "holds", [2, 0]),
        ([1, 0, 0], "holds in part", [1, 0]),
        ([-1, 0, 0], "reversed in part", [0, 1]),
    ],
)
def test_a_verdict_says_on_how_many_datasets_it_rests(scales, verdict, clear, tmp_path):
    by_dataset = {(dataset, "er"): scale for dataset, scale in zip("abc", scales, strict=True)}
    claims, by_cell, _ = judged(PATH, 0.002, scales=by_dataset, datasets="abc")
    row, ends = row_of(claims), [0.02 * min(scales), 0.02 * max(scales)]
    assert row["verdict"] == verdict
    assert list(row[["cells_clearly_positive", "cells_clearly_negative"]]) == clear
    assert list(row[["lowest_gap", "highest_gap"]]) == pytest.approx(ends, abs=0.003)
    (header, *rows), _ = verdict_tables(written(tmp_path, claims, by_cell)).values()
    gap = rows[list(CLAIMS).index("path")][header.index("Gap")]
    assert ("±" in gap) == (verdict != "mixed")


def test_a_clear_cell_against_the_mean_is_mixed():
    by_cell = judged(PATH, 0.002)[1]
    is_noisy = (by_cell["dataset"] == "b") & (by_cell["claim"] == "path")
    by_cell.loc[is_noisy, ["gap", "p"]] = -0.1, 0.2
    assert row_of(verdicts_of(by_cell))["verdict"] == "mixed"


def test_the_datasets_are_the_sample_however_many_draws_each_has():
    scales = {("a", "er"): 1, ("b", "er"): 2, ("c", "er"): 6}
    row = row_of(judged(PATH, 1e-6, draws=40, scales=scales, datasets="abc")[0])
    error, freedom = np.std([0.02, 0.04, 0.12], ddof=1) / 3**0.5, 2
    assert row["gap_high"] == pytest.approx(0.06 + stats.t.ppf(0.975, freedom) * error, abs=1e-4)
    assert row["p"] == pytest.approx(2 * stats.t.sf(0.06 / error, freedom), abs=1e-3)
    assert (row["verdict"], row["datasets"]) == ("holds", 3)


def test_datasets_that_agree_by_chance_keep_their_own_noise():
    by_cell = judged(PATH, 0.01)[1]
    by_cell[["gap_low", "gap", "gap_high"]] = -0.01, 0.02, 0.05
    row, margin = row_of(verdicts_of(by_cell)), 0.03 / by_cell["dataset"].nunique() ** 0.5
    assert list(row[["gap_low", "gap_high"]]) == pytest.approx([0.02 - margin, 0.02 + margin])
    assert row["p"] == pytest.approx(2 * stats.norm.sf(0.02 / margin * 1.96), rel=1e-3)


def test_one_dataset_keeps_its_own_interval_and_two_settings_of_it_count_once():
    claims, by_cell, _ = judged(PATH, 0.01, datasets="a")
    columns = ["gap", "gap_low", "gap_high", "p"]
    twice = verdicts_of(pd.concat([by_cell, by_cell.assign(setting="other")], ignore_index=True))
    for table in (claims, twice):
        assert list(row_of(table)[columns]) == pytest.approx(list(row_of(by_cell)[columns]))


def test_forgetting_and_the_effect_beyond_the_controls():
    scales = {("a", "ncm"): 0.25, ("b", "ncm"): 0.25}
    claims, by_cell, _ = judged(PATH, 0.0005, scales=scales)
    for row in (row_of(claims), row_of(by_cell, setting="a")):
        effects = row[["gap", "forgetting_gap", "beyond_controls"]]
        assert list(effects) == pytest.approx([0.02, 0.01, 0.015], abs=0.001)
    assert row_of(claims)["gap_of_controls"] == pytest.approx(0.005)


@pytest.mark.parametrize(
    ("scenario", "accuracy", "why"),
    [
        ("class", 0.14, "near chance"),  # of ten classes
        ("class", 0.2, "last task only"),
        ("class", 0.4, ""),
        ("task", 0.52, "near chance"),  # of two
        ("domain", 0.6, "last task only"),
        ("domain", 0.7, ""),
    ],
)
def test_a_method_that_remembers_nothing_is_shown_and_not_judged(scenario, accuracy, why, tmp_path):
    weak = {("a", "er"): accuracy, ("a", "lwf"): accuracy, ("b", "lwf"): accuracy}
    scales = {("a", "er"): -1}
    claims, by_cell, _ = judged(PATH, 0.002, scales=scales, accuracies=weak, scenario=scenario)
    assert row_of(by_cell, setting="a")["left_out"] == why
    ours, theirs = row_of(claims), row_of(claims, algorithm="lwf")
    assert (ours["verdict"], ours["cells_left_out"]) == (("holds", 1) if why else ("mixed", 0))
    assert theirs["verdict"] == ("left out" if why else "holds")
    assert theirs["gap"] == pytest.approx(0.02, abs=0.002)
    assert all(why in title for title in verdict_tables(written(tmp_path, claims, by_cell)))


def test_with_no_effect_few_methods_get_any_verdict():
    tables = (judged({}, 0.02, seed, draws=6)[0] for seed in range(10))
    wrong = [matching(table, algorithm="er")["verdict"].ne("unclear").any() for table in tables]
    assert sum(wrong) <= 2  # with no adjustment, three in four would


def test_stored_verdicts_that_pool_the_methods_still_open(tmp_path):
    claims, by_cell, _ = judged(PATH, 0.002)
    pooled = pd.DataFrame({"scenario": "task", "claim": list(CLAIMS), "verdict": "unclear"})
    earlier = by_cell.loc[:, ~by_cell.columns.str.match("left_out|forgetting|beyond")]
    folder = written(tmp_path, pooled, earlier)
    assert list(read_claims(folder)[0]["verdict"]) == list(claims["verdict"])
    assert len(verdict_tables(folder)) == 2


@pytest.mark.parametrize(("control", "methods"), [(True, 0), (False, 2)])
def test_a_study_may_have_only_null_controls_or_none(control, methods, tmp_path):
    by_cell = matching(judged(PATH, 0.002)[1], control=control)
    folder = written(tmp_path, verdicts_of(by_cell), by_cell)
    assert len(verdict_tables(folder)) == methods
    with draw(folder, "claims", {}) as drawing:
        assert len(drawing.data) == methods * len(CLAIMS)


def row_of(table, algorithm="er", **more):
    return matching(table, algorithm=algorithm, claim="path", **more).iloc[0]


def written(root, claims, by_cell):
    write_table(claims, (folder := StudyFolder(root)).path("claims"))
    write_table(by_cell, folder.path("claims_by_cell"))
    return folder
