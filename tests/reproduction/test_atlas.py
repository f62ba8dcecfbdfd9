"""results/published/atlas is sound, and the manual says what it holds."""

import itertools
import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml

from forgetscope.analysis.hardness import CELL
from forgetscope.analysis.statistics.claims import verdicts_of
from forgetscope.config.claims import CLAIMS
from forgetscope.config.loading import load, study_of
from forgetscope.config.methods import default_title
from forgetscope.core.paths import StudyFolder
from forgetscope.core.tables import matching, write_table
from forgetscope.reproduction.atlas.__main__ import publish, read_runs
from forgetscope.reproduction.atlas.answers import (
    STUDY_CELL,
    gains_of_chosen_orders,
    gains_of_rules,
    misrankings,
)
from forgetscope.reproduction.atlas.benchmarks import OF_CLAIMS, TABLES
from forgetscope.reproduction.entries import with_interval
from support.helpers import ROOT, manual_page, printed

ATLAS = StudyFolder(ROOT / "results/published/atlas")
BUILT_IN = {name: study_of(load({"study": name})).cells for name in OF_CLAIMS}
SETTINGS = {cell.setting: cell.dataset for cells in BUILT_IN.values() for cell in cells}
HAVE_RUN = {
    name: cells
    for name, cells in BUILT_IN.items()
    if cells[0].dataset in set(ATLAS.table("claims_by_cell")["dataset"])
}


def test_it_has_every_cell_of_the_studies_that_have_run():
    cells, wanted = (
        ATLAS.table("claims_by_cell").groupby(CELL),
        list(itertools.chain(*HAVE_RUN.values())),
    )
    assert set(cells.groups) == {(cell.setting, cell.algorithm) for cell in wanted}
    for cell in wanted:
        found = cells.get_group((cell.setting, cell.algorithm))
        assert list(found["claim"]) == list(CLAIMS)
        assert set(found["draws"]) == {cell.sizes["contrasts"]}


def test_each_gap_is_the_mean_of_the_cells_that_are_not_left_out():
    cells = matching(ATLAS.table("claims_by_cell"), control=False)
    cells = cells[cells["left_out"].isna()]
    means = cells.groupby(["scenario", "algorithm", "claim"], sort=False)["gap"].mean()
    np.testing.assert_allclose(ATLAS.table("claims")["gap"], means, atol=1e-4)


def test_the_verdicts_follow_from_the_cells():
    again = verdicts_of(ATLAS.table("claims_by_cell"))
    pd.testing.assert_frame_equal(ATLAS.table("claims"), again, atol=1e-4)


def test_only_a_grouping_moves_a_null_control_and_under_class_nothing_does():
    controls = matching(ATLAS.table("claims_by_cell"), control=True)
    regroups = controls["claim"].map(lambda name: CLAIMS[name].easier.varied != "order")
    assert list(controls["gap"] != 0) == list(regroups & (controls["scenario"] != "class"))


@pytest.mark.parametrize("setting", SETTINGS)
def test_each_benchmark_has_three_orders_of_all_its_classes(setting):
    orders = json.loads((ATLAS.root / f"orders/{setting}.json").read_text())
    _, *rows = (ATLAS.root / f"orders/{setting}.csv").read_text().splitlines()
    assert [order["label"] for order in orders] == ["easy", "median", "hard"]
    count = {"banking77": 77, "cifar100": 100}.get(SETTINGS[setting], 10)
    for order, row in zip(orders, rows, strict=True):
        assert sorted(order["class_order"]) == list(range(count))
        assert order["tasks"] == [list(map(int, task.split("v"))) for task in row.split(",")]


def test_the_manual_quotes_its_gaps():
    claims, page = ATLAS.table("claims"), " ".join(manual_page("atlas.md").read_text().split())
    readme = " ".join((ROOT / "README.md").read_text().split())
    lost = matching(claims, scenario="task", claim="confusion")
    gained = matching(claims, scenario="domain", claim="conflict")

    def quoted(rows):
        gaps, controls = (100 * rows[name].abs() for name in ("gap", "gap_of_controls"))
        return rf"{gaps.min():.0f} to {gaps.max():.0f} points.* (lose|gain) {controls.mean():.0f}\b"

    assert all(map(re.search, map(quoted, (lost, lost, gained)), (page, readme, page)))
    assert (lost["beyond_controls_high"] > 0).all()
    assert not matching(ATLAS.table("tuning"), chosen=True)["edge"].any()
    cells = matching(ATLAS.table("claims_by_cell"), scenario="class", claim="confusion")
    gaps = 100 * cells[cells["left_out"].isna()].set_index("algorithm")["gap"]
    for sizes, words in ((gaps["derpp"], "gains DER++"), (-gaps["lwf"], "costs LwF")):
        assert f"{words} {sizes.min():.0f} to {sizes.max():.0f}" in page
    of_order = [name for name, claim in CLAIMS.items() if claim.easier.varied == "order"]
    ordered = claims[claims["claim"].isin(of_order) & (claims["verdict"] != "left out")]
    held = ordered[~ordered["verdict"].isin(["unclear", "negligible"])]
    assert "task" not in set(held["scenario"])
    assert sorted(matching(held, scenario="domain")["verdict"]) == ["holds in part"] * 4 + ["mixed"]
    assert ordered["gap"].abs().max() < 0.03
    assert ordered[["lowest_gap", "highest_gap"]].abs().max(axis=None) < 0.08


def test_the_manual_quotes_its_answers_on_real_networks():
    page = " ".join(manual_page("atlas.md").read_text().split())
    found = matching(ATLAS.table("correlations"), measure="final_error")
    assert all(with_interval(row) in page for _, row in found.iterrows())
    r = matching(found, property="total_complexity")["r"]
    assert f"r = {r.min():.2f} to {r.max():.2f}" in (ROOT / "README.md").read_text()
    runs = matching(read_runs(ATLAS), left_out="")
    spreads = ATLAS.table("variance").merge(runs[STUDY_CELL].drop_duplicates())
    spreads = spreads[["sd_sequence", "sd_sequence_low", "sd_sequence_high"]]
    rules = gains_of_rules(runs)[["gain", "low", "high"]]
    for middle, low, high in 100 * np.vstack([spreads, rules]):
        assert re.search(rf"{middle:.1f}( points)? \({low:.1f} to {high:.1f}\)", page)


def test_the_manual_says_what_edges_orders_did():
    found = matching(gains_of_chosen_orders(read_runs(ATLAS)), study="atlas-edge")
    easy, hard = (matching(found, label=name).set_index("algorithm") for name in ("easy", "hard"))
    assert (easy["low"] < 0).all()
    assert (hard["high"] > 0).all()
    assert ((hard["gain"] > easy["gain"]).sum(), len(hard)) == (4, 6)
    assert found["gain"].abs().max() < 0.02
    quoted = "{:.1f} ({:.1f} to {:.1f})".format(*100 * hard.loc["l2p", ["gain", "low", "high"]])
    assert quoted in manual_page("atlas.md").read_text()


@pytest.mark.parametrize(("algorithm", "title"), [("l2p", "L2P"), ("inflora", "InfLoRA")])
def test_the_manual_quotes_what_the_stand_ins_orders_did(algorithm, title):
    gains = gains_of_chosen_orders(read_runs(ATLAS))
    found = matching(gains, study="atlas-stand-in", algorithm=algorithm).set_index("label")
    points = 100 * found.loc[["hard", "median", "easy"], ["gain", "low", "high"]].to_numpy()
    quoted = " | ".join("{:.1f} ({:.1f} to {:.1f})".format(*row) for row in points)
    assert f"| {title} | {quoted.replace('-', '−')} |" in manual_page("atlas.md").read_text()


def test_the_manual_quotes_what_masanas_orders_did():
    found = matching(gains_of_chosen_orders(read_runs(ATLAS)), study="atlas-masana")
    most, least = (
        matching(found, label=f"{end} confusion").set_index("algorithm")
        for end in ("most", "least")
    )
    assert len(most) == 6
    for name, usual in most["usual"].items():
        gains = (100 * each.loc[name, ["gain", "low", "high"]] for each in (most, least))
        quoted = " | ".join("{:.1f} ({:.1f} to {:.1f})".format(*gain) for gain in gains)
        row = f"| {default_title(name)} | {100 * usual:.1f} | {quoted.replace('-', '−')} |"
        assert row in manual_page("atlas.md").read_text()
    worst, best = (each.query("setting != 'vit'").eval("usual + gain") for each in (most, least))
    assert worst.idxmin() == best.idxmax() == "lwf"


def test_the_readme_quotes_what_the_stand_ins_hard_orders_cost():
    hard = matching(gains_of_chosen_orders(read_runs(ATLAS)), study="atlas-stand-in", label="hard")
    l2p, inflora = (matching(hard, algorithm=name).iloc[0] for name in ("l2p", "inflora"))
    quoted = f"{l2p['usual']:.0%} to {l2p['usual'] + l2p['gain']:.0%}"
    assert quoted in " ".join((ROOT / "README.md").read_text().split())
    assert inflora["high"] > 0


def test_the_readme_quotes_how_often_three_orders_mislead():
    pairs = misrankings(ATLAS.table("differences"), read_runs(ATLAS))
    columns = ["three_orders_wrong", "wrong_low", "wrong_high"]
    [(share, low, high)] = 100 * matching(pairs, study="atlas-resnet")[columns].to_numpy()
    readme = " ".join((ROOT / "README.md").read_text().split())
    assert re.search(rf"{share:.0f}% of the time[^.]* {low:.0f} to {high:.0f}\.", readme)


def test_publishing_gathers_whichever_benchmarks_have_run_and_keeps_the_others(tmp_path):
    for name, cells in HAVE_RUN.items():
        source, settings = StudyFolder(tmp_path / name), {cell.setting for cell in cells}
        for setting, kind in itertools.product(settings, ("classes", "custom")):
            path = source.path(kind, setting=setting, algorithm="er")
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ATLAS.root / f"orders/{setting}{path.suffix}", path)
        for kind in TABLES[name]:
            table = matching(ATLAS.table(kind), study=name)
            write_table(table.drop(columns="study"), source.path(kind))
        source.path("html").touch()
    alone = publish(tmp_path)
    assert contents(alone.root)["claims.csv"] == contents(ATLAS.root)["claims.csv"]
    assert len(list((alone.root / "orders").iterdir())) == 6 * len(HAVE_RUN)

    shutil.copytree(ATLAS.root, alone.root, dirs_exist_ok=True)
    (alone.root / "tables.md").unlink()
    for name in list(HAVE_RUN)[1:]:
        shutil.rmtree(tmp_path / name)
    assert contents(publish(tmp_path).root) == contents(ATLAS.root)


def contents(root):
    files = {str(path.relative_to(root)): path for path in root.rglob("*.*")}
    return {name: name.endswith(".png") or path.read_text() for name, path in files.items()}


@pytest.mark.parametrize("name", TABLES)
def test_each_benchmark_has_a_larger_size_of_the_same_cells(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ATLAS.root / "authors", "authors")
    shutil.copy("authors/edge.csv", "authors/masana.csv")
    small, large = (study_of(load({"study": name + end})).cells for end in ("", "-large"))
    assert [cell.names for cell in small] == [cell.names for cell in large]
    assert all(cell.recipe.train_per_class for cell in small)
    assert not any(cell.recipe.train_per_class for cell in large)


def test_the_manuals_example_tests_the_claims():
    [cell] = study_of(load(yaml.safe_load(printed("claims.md", "config.yaml")))).cells
    assert cell.sizes["contrasts"] == 20
