"""The workflow as a user runs it, on a study small enough to take a minute."""

import json
import re
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch
from scipy import stats

from forgetscope.data.dataset import Dataset
from forgetscope.tables import read_table
from helpers import FULL_DATA, ROOT, needs_full_data, write_study
from workflows import STUDY, assert_one_message, changed, differing, forgetscope, planned, snakemake


def test_every_result_is_there_and_they_agree(finished):
    results = finished[0] / "results/mine"
    stems = ["figure1-tiny", "figure2-tiny", "figure3-tiny", "figure4", "figure5", "figure6"]
    figures = {f"{s}.{e}" for s in [*stems, "distances-digits"] for e in ("pdf", "png", "csv")}
    assert {path.name for path in (results / "figures").iterdir()} == figures | {
        "table1.md",
        "table1.tex",
        "table1.csv",
    }
    for name in ("embeddings", "priors", "embeddings-variational"):
        assert np.load(results / f"digits/{name}.npy").shape == (6, 4800)

    runs = [json.loads(p.read_text()) for p in results.glob("runs/tiny/vcl/random/*/*/errors.json")]
    assert sorted(run["seed"] for run in runs) == [0, 1]
    by_hand = {
        " ".join(first["tasks"]): np.mean([first["errors"][-1], second["errors"][-1]])
        for first, second in zip(*(run["sequences"] for run in runs), strict=True)
    }
    sequences = read_table(results / "digits/sequences.csv").query("set == 'random'")[:4]
    expected = stats.pearsonr(sequences["total_complexity"], sequences["sequence"].map(by_hand))
    correlations = read_table(results / "correlations.csv").set_index(
        ["algorithm", "set", "property"]
    )
    found = correlations.loc["vcl", "random", "total_complexity"]
    assert (found["n"], found["r"], found["p"]) == pytest.approx((4, *expected))
    assert correlations.loc["coreset_vcl", "random", "total_complexity_variational"]["n"] == 8
    assert (
        correlations.loc["si", "permuted", "total_complexity"]["note"] == "the property is constant"
    )
    assert re.search(rf"VCL +{expected.statistic:z.2f}", finished[1])
    assert "Figures: results/mine/figures" in finished[1]


def test_a_mistake_in_the_config_stops_before_any_job(fresh):
    folder = fresh(changed({"probe": {"epoch": 1}}))
    assert_one_message(snakemake(folder, succeeds=False), "studies.mine.probe.epoch", "'epochs'")
    assert not (folder / "results").exists()


def test_a_mistake_about_any_dataset_stops_before_any_training(fresh):
    ample = {"ample": {"source": "mnist-sample"}}
    other = {"other": {"dataset": "ample", "algorithms": {"si": {}}}}
    folder = fresh(changed({"datasets": ample, "settings": other, "sequences": {"length": 7}}))
    output = snakemake(folder, "--keep-going", succeeds=False)
    assert_one_message(output, "sequences.length", "6 or less", "'digits'")
    assert "Training" not in output


def test_mending_such_a_mistake_loses_nothing(folder):
    write_study(folder, changed({"sequences": {"length": 7}}))
    for _ in range(2):
        assert_one_message(snakemake(folder, succeeds=False), "sequences.length")
    write_study(folder, STUDY)
    assert planned(folder) == {}


def test_a_diverged_run_is_named_and_enters_no_table(folder):
    wild = {"method": "si", "learning_rate": 1e30, "sequences": {"random": 1}}
    write_study(folder, changed({"settings": {"tiny": {"algorithms": {"wild": wild}}}}))
    assert_one_message(snakemake(folder, succeeds=False), "tiny/wild/random/seed-0", "finite")
    assert not list(folder.glob("results/mine/runs/tiny/wild/**/errors.json"))
    assert "wild" not in (folder / "results/mine/hardness.csv").read_text()


def test_cuda_where_there_is_none_is_one_message(fresh, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    output = snakemake(fresh(), "embeddings", "--config", "device=cuda", succeeds=False)
    assert_one_message(output, "device:", "no CUDA")


def test_every_job_records_what_made_it(finished):
    results = finished[0] / "results/mine"
    records = {p: json.loads(p.read_text()) for p in results.glob("provenance/**/*.json")}
    assert len(records) == len(list(results.glob("logs/**/*.log")))
    probe = records[results / "provenance/train_probe.json"]
    assert probe["versions"]["torch"] == torch.__version__
    assert (probe["device"], probe["settings"]["settings"]["learning_rate"]) == ("cpu", 0.05)
    study = json.loads((results / "study.json").read_text())
    assert [cell["seeds"] for cell in study["settings"]["cells"]] == [1, 2, 1]


def test_the_paper_is_planned_with_no_data(tmp_path):
    output = snakemake(tmp_path, "--dry-run", "--config", "study=paper")
    assert len(set(re.findall(r"Training ([\w-]+/\w+)/", output))) == 11
    assert len(set(re.findall(r"Drawing ((?:figure|distances)\S+)", output))) == 3 * 4 + 3 + 2
    assert int(re.search(r"^total +(\d+)", output, re.M)[1]) < 1000
    assert [path.name for path in tmp_path.iterdir()] == [".snakemake"]


def test_it_can_be_a_module_of_another_workflow(tmp_path):
    (tmp_path / "config.yaml").write_text("unrelated: true")
    (tmp_path / "Snakefile").write_text(
        f"module scope:\n    snakefile: {str(ROOT / 'Snakefile')!r}\n"
        "    config: {'study': 'quick'}\n    prefix: 'inner'\n"
        "use rule * from scope as scope_*\n"
    )
    target = "inner/results/quick/mnist/orders/random-60.csv"
    snakemake(tmp_path, target, "--snakefile", tmp_path / "Snakefile")
    assert len(read_table(tmp_path / target)) == 60


def test_the_wheel_gives_the_same_results_with_no_compiler(finished, fresh, tmp_path):
    build = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--target",
        "wheel",
        "--directory",
        tmp_path,
    ]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    folder = fresh()
    forgetscope(folder, "run", "--cores", "2", PYTHONPATH=str(tmp_path / "site"), CC="no-compiler")

    log = next(folder.glob(".snakemake/log/*.log")).read_text()
    assert str(tmp_path / "site/forgetscope/_workflow/Snakefile") in log
    assert log.count("no C compiler") == 1
    assert differing(folder, finished[0], at_least=40) == []


def test_the_estimate_lists_every_costly_job_and_writes_nothing(fresh):
    folder = fresh()
    output = forgetscope(folder, "estimate", "--cores", "2", "--config", "device=cpu")
    assert dict(re.findall(r"^(\S.*?)  +(\d+)  +\d", output, re.M)) == {
        "probe": "1",
        "digits: exact embeddings": "1",
        "digits: variational embeddings": "1",
        "tiny/si": "3",
        "tiny/vcl": "2",
        "tiny/coreset_vcl": "2",
    }
    assert "with --cores 2" in output
    assert not (folder / "results").exists()


@needs_full_data
def test_a_cut_down_paper_on_the_full_datasets(tmp_path):
    def cut(source):
        return {"source": str(FULL_DATA / source), "train_per_class": 30}

    cnn = {"epochs": 12, "batch_size": 32, "train_per_class": 100, "sequences": {"random": 0}}
    study = {
        "extends": "paper",
        "datasets": {"mnist": cut("mnist"), "cifar10": cut("cifar10-jpeg.tar.gz")},
        "probe": {"epochs": 1},
        "embedding": {"estimator": "exact", "samples_per_class": 4},
        "sequences": {"length": 2, "random": 4, "permuted": 0, "extremes": 0},
        "seeds": 1,
        "settings": {
            "mnist-256x2": None,
            "mnist-50": None,
            "mnist-20": {"train_per_class": 7000, "algorithms": {"vcl": None, "coreset_vcl": None}},
            "cifar10": {"algorithms": {"si": cnn, "vcl": None}},
        },
    }
    study["datasets"]["cifar10"]["sequences"] = {"custom": ["ship/deer airplane/frog"]}
    write_study(tmp_path, study)
    snakemake(tmp_path, "tables")
    results = tmp_path / "results/mine"
    errors = read_table(results / "hardness.csv").groupby("setting")["final_error"].max()
    assert errors["mnist-20"] < 0.1
    assert errors["cifar10"] < 0.3
    assert list(read_table(results / "probe.csv")["dataset"]) == ["cifar10", "mnist"]
    cifar = Dataset.load(results / "cifar10/images.npz")
    assert (cifar.train.images.shape, cifar.classes[3]) == ((50_000, 3, 32, 32), "cat")
