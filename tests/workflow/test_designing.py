"""The search for class orders, from the config to the report."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest

from forgetscope import Results
from forgetscope.config.claims import CLAIMS
from forgetscope.report.labels import percent
from support.helpers import merge, write_study
from support.workflows import assert_one_message, planned, snakemake

REPLAY = {"epochs": 2, "batch_size": 16, "memory_size": 12}
STUDY = {
    "datasets": {"pets": {"source": "pets.npz", "kind": "vectors", "tasks": {"classes": 2}}},
    "sequences": {"random": 6, "permuted": 0, "extremes": False, "contrasts": 3},
    "seeds": 1,
    "predictor": {"sequences": 5, "seeds": 2},
    "design": {"budget": 24, "count": 1, "seeds": 2, "first": ["no"], "apart": [["cat", "dog"]]},
    "settings": {
        "linear": {
            "dataset": "pets",
            "scenario": "class",
            "network": {"hidden": []},
            "designed_by": "replay",
            "algorithms": {
                "replay": REPLAY | {"tune": {"learning_rate": [0.1]}},
                "finetune": {"sequences": {"random": 1}},
            },
        }
    },
    "tuning": {"sequences": 1, "seeds": 1},
}
NAMES = ["ant", "bee", "cat", "dog", "eel", "fox", "gnu", "no"]


def test_a_design_is_searched_trained_afresh_and_carried_over(tmp_path):
    rng, labels = np.random.default_rng(0), np.arange(8).repeat(40)
    x = rng.normal(size=(8, 5))[labels] + rng.normal(size=(len(labels), 5))
    np.savez(tmp_path / "pets.npz", x=x, y=labels, class_names=NAMES)
    write_study(tmp_path, merge(STUDY, {"design": {"together": [["cat", "dog"]]}}))
    assert_one_message(snakemake(tmp_path, succeeds=False), "no order was found")
    write_study(tmp_path, STUDY)
    said = snakemake(tmp_path)
    assert "linear/replay: search round 12 of 12" in said

    home = tmp_path / "results/mine"
    results, [path] = Results(home), home.glob("design/*/*/classes.json")
    proposed = json.loads(path.read_text())
    assert [own["label"] for own in proposed] == ["easy", "median", "hard"]
    for own in proposed:
        assert "no" in own["class_names"][0]
        assert ["cat", "dog"] not in own["class_names"]
    assert len((path.parent / "search.csv").read_text().splitlines()) <= 1 + 24

    design = results.table("design").set_index(["algorithm", "label"])
    assert list(design["sequence"]["finetune"]) == list(design["sequence"]["replay"])
    assert set(design["designed_by"]["finetune"]) == {"linear/replay"}
    orders = (path.parent / "orders.csv").read_text().splitlines()
    usual = [line.split(",")[1] for line in orders if line.startswith("random")]
    runs = [
        run
        for own in home.glob("runs/linear/replay/designed/seed-200000?/*/errors.json")
        for run in json.loads(own.read_text())["sequences"]
    ]
    errors = [np.mean(run["errors"][-1]) for run in runs if " ".join(run["tasks"]) in usual]
    hard = design.loc["replay", "hard"]
    assert (len(errors), hard["seeds"]) == (40, 2)
    assert hard["change"] == pytest.approx(hard["final_error"] - np.mean(errors))
    [again] = results.predict(hard["sequence"]).to_dict("records")
    assert again["predicted"] == pytest.approx(hard["predicted"])
    assert re.search(r"rests on 6 orders, and \d+ of its search. With each of the 6", again["note"])

    [score] = results.table("predictor").to_dict("records")
    assert (score["set"], score["n"]) == ("fresh_random", 5)
    page = html.unescape((home / "report.html").read_text())
    assert "with fresh seeds, the accuracy differs" in page
    assert set(pd.read_csv(home / "figures/design.csv")["algorithm"]) == {"replay"}
    claims = results.table("claims").set_index("claim")
    assert (set(claims["cells"]), set(claims["draws"])) == ({2}, {3})
    verdict, p, gap = claims.loc["path", ["verdict", "p_adjusted", "gap"]]
    for text, between in ((said, " +"), (page, "<td[^>]*>")):
        row = CLAIMS["path"].title, verdict, f"{p:.3f}", f"{percent(gap)} ±"
        assert re.search(between.join(row), text)
    labels = (
        results.points()
        .query("set == 'contrasts' and algorithm == 'replay'")
        .merge(pd.read_csv(home / "pets/orders/contrasts-all.csv"))
    )
    each = (
        labels.assign(label=labels["label"].str.split(" and ")).explode("label").set_index("label")
    )
    long, short = (
        each["overall_error"].filter(like=f"path_length:order:{end}") for end in ("high", "low")
    )
    cells = results.table("claims_by_cell").set_index(["algorithm", "claim"])
    assert cells["gap"]["replay", "path"] == pytest.approx(short.mean() - long.mean())
    assert (home / "figures/claims.png").exists()
    assert planned(tmp_path) == {}
    write_study(tmp_path, merge(STUDY, {"design": {"count": 2}}))
    assert {"propose_design", "search_orders"} & set(planned(tmp_path)) == {"propose_design"}

    write_study(tmp_path, merge(STUDY, {"design": {"budget": 0}}))
    with pytest.warns(UserWarning, match="out of date"):
        results.predict(hard["sequence"])
    snakemake(tmp_path, "results/mine/study.json")
    assert "search" not in Results(home).predict(hard["sequence"])["note"][0]
