"""The table "What runs again" of docs/running.md, by the jobs that Snakemake plans."""

import json
import os
import re
import shutil

import pytest

from forgetscope.core.tables import read_table
from support.helpers import merge, write_study
from support.workflows import (
    STUDY,
    assert_one_message,
    changed,
    copy_of_the_workflow,
    differing,
    planned,
    snakemake,
)

ANALYSIS = {"collect_errors": 1, "correlate": 1, "write_table1": 1, "draw_figure": 8}
ANALYSIS |= {"compare_methods": 1, "write_leaderboard": 1, "write_report": 1}
UNRANKED = {"compare_methods": 0, "write_leaderboard": 0, "draw_figure": 7}
REDESCRIBED = {"describe_sequences": 1, "draw_figure": 9}
PROPERTIES = UNRANKED | {"describe_sequences": 1, "draw_figure": 8}
EXTREMES = PROPERTIES | {"draw_orders": 1, "train_block": 1}


def cells(**algorithms):
    return {"settings": {"tiny": {"algorithms": algorithms}}}


def trained(folder, *arguments):
    return set(re.findall(r"Training (\S+)/seed", snakemake(folder, "--dry-run", *arguments)))


def test_nothing_for_another_spelling_order_place_device_or_resources(folder):
    written_out = {"block_size": 8, "embedding": {"beta": 1e-7}} | cells(si={"strength": 1.0})
    respelled = merge(changed(written_out), {"probe": {"learning_rate": "5e-2"}})
    (folder / "my digits").rename(folder / "moved")
    os.utime(next(folder.glob("moved/train/zero/*")))
    respelled = merge(respelled, {"datasets": {"digits": {"source": "moved"}}})
    top = {"device": "cpu", "checkpoint_seconds": 1, "max_job_minutes": 5}
    write_study(folder, dict(reversed(respelled.items())), **top)
    resources = ["--set-resources", "train_block:mem_mb=9", "--set-threads", "train_probe=2"]
    assert "Nothing to be done" in snakemake(folder, *resources, "--cores", "3")


def test_nothing_for_reinstalled_code(folder, tmp_path):
    assert "Nothing to be done" in snakemake(folder, "--dry-run", *copy_of_the_workflow(tmp_path))


def test_a_methods_new_revision_trains_that_method_alone(folder, tmp_path):
    upgraded = copy_of_the_workflow(tmp_path)
    with (tmp_path / "workflow_scripts/forgetscope/config/methods.py").open("a") as table:
        table.write('METHODS["vcl"] = METHODS["vcl"]._replace(revision=99)\n')
    assert trained(folder, *upgraded) == {"tiny/vcl/random"}


def test_one_figure_deleted_or_asked_for(folder):
    (folder / "results/mine/figures/figure3-tiny.png").unlink()
    assert planned(folder) == {"draw_figure": 1, "write_report": 1}
    assert planned(folder, "figure3") == {"draw_figure": 1}
    assert planned(folder, "figure5") == {}


def test_one_figure_from_the_tables_alone(finished, tmp_path):
    def redrawn_with(*tables):
        for table in tables:
            copy = tmp_path / f"results/mine/{table}.csv"
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(finished[0] / copy.relative_to(tmp_path), copy)
        snakemake(tmp_path, "figure2", "--config", "study=mine", "figures_only=true")
        redrawn = sorted((tmp_path / "results/mine/figures").iterdir())
        assert [path.stem for path in redrawn] == ["figure2-tiny"] * 3
        return {path.suffix for path in differing(tmp_path, finished[0], at_least=7)}

    # Without their names, the legend gives the classes' numbers.
    assert redrawn_with("hardness", "curves", "correlations", "digits/sequences") == {
        ".pdf",
        ".png",
    }
    assert redrawn_with("digits/tasks") == set()
    missing = snakemake(tmp_path, "--config", "figures_only=true", succeeds=False)
    assert_one_message(missing, "results/quick/hardness.csv")


def test_figure_style(folder):
    write_study(folder, STUDY, figure_style={"savefig.dpi": 50})
    assert planned(folder) == {"draw_figure": 9, "write_report": 1}
    png = folder / "results/mine/figures/figure4.png"
    before = png.stat().st_size
    snakemake(folder, "figure4")
    assert png.stat().st_size < before / 3


CHANGES = {
    "more seeds": ({"seeds": 2}, {"train_block": 6}),
    "a new algorithm": (cells(new={"method": "si"}), {"train_block": 1}),
    "a new algorithm that takes more of a set": (
        cells(new={"method": "si", "sequences": {"random": 12}}),
        REDESCRIBED | {"draw_orders": 1, "train_block": 1},
    ),
    "a new setting": (
        {"settings": {"wide": {"dataset": "digits", "algorithms": {"si": {}}}}},
        {"train_block": 1, "draw_figure": 10},
    ),
    "a new set": (
        {"sequences": {"custom": ["0v1 2v3"]}},
        REDESCRIBED | {"draw_orders": 1, "train_block": 4},
    ),
    "one algorithm's settings": (cells(vcl={"epochs": 4}), {"train_block": 2}),
    "the probe": ({"probe": {"epochs": 2}}, EXTREMES | {"train_probe": 1, "embed_tasks": 2}),
    "the estimator": ({"embedding": {"estimator": "variational"}}, EXTREMES | {"embed_tasks": 1}),
    "the properties": ({"embedding": {"compare": []}}, PROPERTIES | {"collect_errors": 0}),
    "a cell's own property": (
        {"properties": {"transfer": True}, "validation_seeds": 1},
        UNRANKED | {"draw_orders": 1, "train_block": 3, "score_cell": 3, "collect_errors": 0},
    ),
    "fewer seeds": (cells(vcl={"seeds": 1}), {}),
    "an algorithm removed": (cells(vcl=None), {}),
    "a set's size": (
        cells(si={"sequences": {"permuted": 5}}),
        REDESCRIBED | {"draw_orders": 1, "train_block": 1},
    ),
    "the block size": (cells(coreset_vcl={"block_size": 3}), {"train_block": 3}),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_reruns_only_what_depends_on_it(folder, name):
    changes, expected = CHANGES[name]
    write_study(folder, changed(changes))
    assert planned(folder) == {rule: n for rule, n in (ANALYSIS | expected).items() if n}


@pytest.mark.parametrize("name", ["one algorithm's settings", "fewer seeds"])
def test_so_it_does_in_results_copied_without_snakemakes_records(folder, name):
    shutil.rmtree(folder / ".snakemake")
    changes, expected = CHANGES[name]
    write_study(folder, changed(changes))
    assert planned(folder) == ANALYSIS | expected
    write_study(folder, STUDY)
    assert planned(folder) == {}


def test_a_result_that_a_stray_job_of_other_settings_overwrote_is_remade(folder):
    record = next(folder.glob("results/mine/provenance/train_block/*/algorithm=vcl/**/*.json"))
    stray = json.loads(record.read_text())
    stray["settings"]["recipe"]["learner"]["epochs"] = 99
    record.write_text(json.dumps(stray))
    assert planned(folder) == ANALYSIS | {"train_block": 1}


def test_the_analysis_ignores_the_files_left_over(folder):
    write_study(folder, changed(cells(vcl={"seeds": 1}, si=None)))
    output = snakemake(folder, "tables")
    hardness = read_table(folder / "results/mine/hardness.csv")
    assert set(hardness["algorithm"]) == {"vcl", "coreset_vcl"}
    assert set(hardness["seeds"]) == {1}
    assert "Training" not in output
    assert re.search("not updated: .*figure2-tiny, figure3-tiny, .*figure6", output)
    assert len(list(folder.glob("results/mine/runs/tiny/*/*/*/*/errors.json"))) == 8


def test_a_file_inside_a_dataset_reruns_what_depends_on_that_dataset(folder):
    shutil.copytree(folder / "my digits", folder / "twin")
    other = {"other": {"dataset": "twin", "algorithms": {"si": {"epochs": 1}}}}
    write_study(folder, changed({"datasets": {"twin": {"source": "twin"}}, "settings": other}))
    snakemake(folder, "results/mine/runs/other/si/random/seed-0/part-0/errors.json")
    assert trained(folder) == {"tiny/si/extremes"}
    shutil.copy(*sorted(folder.glob("twin/test/zero/*"))[:2])
    assert trained(folder) == {"tiny/si/extremes", "other/si/random"}
