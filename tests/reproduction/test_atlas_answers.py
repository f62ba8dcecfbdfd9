"""The atlas's answers find what was planted in made-up runs, and its runs keep their labels."""

import numpy as np
import pandas as pd
import pytest

from forgetscope.core.paths import StudyFolder
from forgetscope.core.tables import matching
from forgetscope.reproduction.atlas import answers
from forgetscope.reproduction.atlas.benchmarks import Benchmark
from forgetscope.reproduction.atlas.runs import CONTROL, runs_of
from support.helpers import write_study
from support.workflows import snakemake


def made_up(rng, study, label, errors, seeds=2, first=0, **columns):
    """Return runs of orders with these true errors, whose seeds add a noise of 0.01."""
    orders = np.arange(len(errors)).repeat(seeds)
    runs = {"order": first + orders, "task_set": orders, "seed": np.arange(len(orders)) % seeds}
    runs["error"] = np.asarray(errors)[orders] + rng.normal(0, 0.01, len(orders))
    about = {"study": study, "setting": "vit", "algorithm": "l2p", "label": label, "left_out": ""}
    return pd.DataFrame(about | runs | columns)


@pytest.mark.parametrize(("study", "orders", "seeds"), [("stand-in", 3, 1), ("edge", 1, 5)])
def test_the_interval_of_a_chosen_orders_gain_covers_it(study, orders, seeds):
    rng, covered = np.random.default_rng(0), []
    for _ in range(120):
        usual = made_up(rng, "atlas-vit", "random", rng.normal(0.5, 0.02, 20), seeds)
        errors = rng.normal(0.6, 0.02 * (orders > 1), orders)
        hard = made_up(rng, f"atlas-{study}", "hard", errors, seeds, first=20)
        [row] = answers.gains_of_chosen_orders(pd.concat([usual, hard])).to_dict("records")
        assert row["high"] < 0
        covered.append(row["low"] < -0.1 < row["high"])
    assert 0.9 <= np.mean(covered) < 1


def test_chosen_orders_are_set_against_their_own_studys_random_ones_and_controls_are_not():
    rng = np.random.default_rng(0)
    elsewhere = made_up(rng, "atlas-vit", "random", [0.9] * 9)
    own = made_up(rng, "atlas-edge", "random", [0.5] * 9)
    easy = made_up(rng, "atlas-edge", "easy", [0.4], first=9)
    control = pd.concat([own, easy]).assign(algorithm="simplecil", left_out=CONTROL)
    [gain] = answers.gains_of_chosen_orders(pd.concat([elsewhere, own, easy, control]))["gain"]
    assert gain == pytest.approx(0.1, abs=0.02)
    assert answers.gains_of_chosen_orders(easy).empty


def test_a_rule_is_set_against_its_opposite_within_each_task_set():
    rng = np.random.default_rng(0)
    levels = rng.uniform(0.2, 0.6, 20)
    extra = {"periphery to core": 0, "core to periphery": 0.02}
    extra |= {"longest path": 0.03, "shortest path": 0}
    runs = pd.concat(made_up(rng, "atlas-hiratani", key, levels + extra[key]) for key in extra)
    gains = answers.gains_of_rules(runs).set_index("label")
    assert list(gains["gain"]) == pytest.approx([0.02, -0.03], abs=0.006)
    assert gains["low"]["periphery to core"] > 0 > gains["high"]["longest path"]


def test_three_orders_mislead_only_about_close_methods_that_take_part(monkeypatch):
    monkeypatch.setattr(answers, "RESAMPLES", 100)
    rng = np.random.default_rng(0)
    levels, behind = rng.uniform(0.2, 0.6, 24), {"best": 0, "near": 0.003, "far": 0.1, "lost": 0.3}
    runs = pd.concat(
        made_up(rng, "atlas-vit", "random", levels + gap, algorithm=name)
        for name, gap in behind.items()
    )
    runs.loc[runs["algorithm"] == "lost", "left_out"] = "near chance"
    pairs = {"study": "atlas-vit", "setting": "vit", "first": "best", "second": [*behind][1:]}
    found = answers.misrankings(pd.DataFrame(pairs), runs).set_index("second")
    assert list(found.index) == ["near", "far"]
    assert 0.05 < found["wrong_low"]["near"] < 0.355 < found["wrong_high"]["near"]  # Φ(−0.37)
    assert found["wrong_high"]["far"] == 0


@pytest.mark.slow
def test_runs_keep_the_labels_of_their_custom_and_designed_orders(tmp_path):
    rng, labels = np.random.default_rng(0), np.arange(6).repeat(40)
    x = 2 * rng.normal(size=(6, 5))[labels] + rng.normal(size=(len(labels), 5))
    np.savez(tmp_path / "pets.npz", x=x, y=labels)
    (tmp_path / "pets.csv").write_text("label,task1\nlate,5,4,3,2,1,0\nearly,0,1,2,3,4,5\n")
    steps = {"epochs": 10, "batch_size": 16, "learning_rate": 0.1}
    setting = {"dataset": "pets", "scenario": "class", "network": {"hidden": []}}
    study = {
        "datasets": {"pets": {"source": "pets.npz", "kind": "vectors", "tasks": {"classes": 2}}},
        "sequences": {"random": 4, "permuted": 0, "extremes": False, "custom": "pets.csv"},
        "seeds": 1,
        "design": {"count": 2, "seeds": 1},
        "settings": {
            "linear": setting
            | {
                "designed_by": "replay",
                "algorithms": {"replay": steps, "finetune": steps, "ncm": {}},
            }
        },
    }
    write_study(tmp_path, study)
    snakemake(tmp_path, "tables", "design")
    folder = StudyFolder(tmp_path / "results/mine")
    runs = runs_of(folder, Benchmark("Pets", 1 / 6, "{dataset}.csv"))
    assert dict(runs[["algorithm", "left_out"]].to_numpy()) == {
        "replay": "",
        "finetune": "last task only",
        "ncm": CONTROL,
    }
    errors = matching(runs, algorithm="finetune").groupby("label")["error"].agg(sorted)
    measured = matching(folder.table("measures"), algorithm="finetune", set="custom")
    late, early = measured.set_index("sequence")["overall_error"][["4v5 2v3 0v1", "0v1 2v3 4v5"]]
    assert errors["late"] == [late] != [early] == errors["early"]
    designed = matching(folder.table("design"), algorithm="finetune", label="hard")
    assert errors["hard"] == pytest.approx(sorted(designed["measured"]))
    assert len(errors["random"]) == 4 + 20
