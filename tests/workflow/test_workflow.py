"""The workflow as a user runs it, on a study small enough to take a minute."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch
from scipy import stats
from torchvision.models import resnet18

from forgetscope import Results, UserError
from forgetscope.config.custom import read_custom
from forgetscope.core.tables import read_table
from forgetscope.data.dataset import Dataset
from support.helpers import FULL_DATA, ROOT, manual_page, needs_full_data, write_study
from support.workflows import (
    FORGETSCOPE,
    STUDY,
    assert_one_message,
    changed,
    differing,
    forgetscope,
    output_of,
    planned,
    snakemake,
)


def test_every_result_is_there_and_they_agree(finished):
    results = finished[0] / "results/mine"
    stems = ["figure1-tiny", "figure2-tiny", "figure3-tiny", "figure4", "figure5", "figure6"]
    stems += ["summary", "leaderboard-tiny", "accuracy-tiny", "costs-tiny"]
    figures = {f"{s}.{e}" for s in [*stems, "distances-digits"] for e in ("pdf", "png", "csv")}
    tables = ("table1", "leaderboard_accuracy", "leaderboard_error")
    figures |= {f"{stem}.{extension}" for stem in tables for extension in ("md", "tex", "csv")}
    figures |= {"paper_table.md", "paper_table.tex"}
    assert {path.name for path in (results / "figures").iterdir()} == figures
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
    correlations = (
        read_table(results / "correlations.csv")
        .query("measure == 'final_error'")
        .set_index(["algorithm", "set", "property"])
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
    assert not planned(folder)


def test_a_diverged_run_is_named_and_counts_against_its_method(folder):
    wild = {"method": "si", "learning_rate": 1e30, "sequences": {"random": 1}}
    write_study(folder, changed({"settings": {"tiny": {"algorithms": {"wild": wild}}}}))
    assert "diverged" in snakemake(folder, "results/mine/leaderboard.csv")
    board = read_table(folder / "results/mine/leaderboard.csv").query("algorithm == 'wild'")
    assert list(board["diverged"]) == list(board["runs"])
    assert set(board["final_error"]) == {1}


def test_a_failed_jobs_log_gives_a_command_that_stops_in_a_debugger(folder):
    (folder / "mine.py").write_text("def broken(task):\n    half = task.name\n    return 1 / 0\n")
    write_study(folder, changed({"properties": {"broken": "mine.py"}}))
    assert_one_message(snakemake(folder, succeeds=False), "mine.py, line 3")
    log = (folder / "results/mine/logs/describe_sequences/digits.log").read_text()
    [typed] = [line for line in log.splitlines() if " pdb " in line]
    session = output_of(["bash", "-c", typed], input="continue\np half\nquit\n")
    assert "(Pdb) '0v1'" in session


@pytest.mark.parametrize("arguments", [[], ["config.yaml"]])
def test_a_script_run_by_hand_says_what_it_takes(arguments):
    words = [sys.executable, "workflow_scripts/write_table1.py", *arguments]
    assert "a job that failed" in output_of(words, succeeds=False, cwd=ROOT, input="")


def test_a_result_outside_the_study_can_be_asked_for_by_its_path(folder):
    snakemake(folder, target := "results/mine/digits/orders/random-11.csv")
    assert len(read_table(folder / target)) == 11


def test_cuda_where_there_is_none_is_one_message(fresh, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    output = snakemake(fresh(), "embeddings", "--config", "device=cuda", succeeds=False)
    assert_one_message(output, "device:", "no CUDA")


def test_every_result_records_what_made_it(finished):
    results = finished[0] / "results/mine"
    records = {p: json.loads(p.read_text()) for p in results.glob("provenance/files/**/*.json")}
    apart = {"provenance", "logs", "benchmarks", "_store"}
    files = [p for p in results.rglob("*") if p.is_file() and apart.isdisjoint(p.parts)]
    assert len(records) == len(files)
    assert len(list(results.glob("logs/**/*.log"))) == len(
        list(results.glob("benchmarks/**/*.tsv"))
    )
    probe = records[results / "provenance/files/probe.pt.json"]
    assert probe["versions"]["torch"] == torch.__version__
    assert (probe["device"], probe["settings"]["settings"]["learning_rate"]) == ("cpu", 0.05)
    study = json.loads((results / "study.json").read_text())
    assert [cell["seeds"] for cell in study["settings"]["cells"]] == [1, 2, 1]


def test_a_probe_from_given_weights_is_read_and_not_trained(fresh):
    folder = fresh(changed({"probe": {"weights": "my weights.pt"}}))
    torch.save(weights := resnet18().state_dict(), folder / "my weights.pt")
    assert "train_probe" not in planned(folder, "data", "results/mine/digits/distances.csv")
    snakemake(folder, "results/mine/probe.pt")
    stored = torch.load(folder / "results/mine/probe.pt")["weights"]
    assert torch.equal(stored["conv1.weight"], weights["conv1.weight"])


def test_the_paper_is_planned_with_no_data(tmp_path):
    output = snakemake(tmp_path, "--dry-run", "--config", "study=paper")
    assert len(set(re.findall(r"Training ([\w-]+/\w+)/", output))) == 11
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
    assert list(tmp_path.glob("inner/results/quick/benchmarks/draw_orders/mnist/*.tsv"))
    assert not planned(tmp_path, target, "--snakefile", tmp_path / "Snakefile")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The folder of an unpacked wheel."""
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def test_the_wheel_has_every_script_and_gives_the_same(installed, finished, fresh):
    for pattern in ("workflow_scripts/*.py", "envs/**/*.yaml"):
        for path in ROOT.glob(pattern):
            assert (installed / "forgetscope/_workflow" / path.relative_to(ROOT)).exists()
    folder, target = fresh(), "results/mine/runs/tiny/si/random/seed-0/part-0/errors.json"
    variables = os.environ | {"PYTHONPATH": str(installed)}
    output = output_of([*FORGETSCOPE, "run", target, "--verbose"], cwd=folder, env=variables)
    assert str(installed / "forgetscope/_workflow/Snakefile") in output
    assert differing(folder, finished[0], at_least=4) == []


def followed(page, folder):
    """Save a page's files, type its commands, and return what each command said."""

    def typed(command):
        program, *arguments = shlex.split(command)
        if program == "python":
            return output_of([sys.executable, *arguments], cwd=folder)
        return forgetscope(folder, *arguments)

    text, said = manual_page(page).read_text(), {}
    for name, kind, block in re.findall(
        r"(?:^`(\S+)`:\n\n)?^```(\w+)\n(.*?)^```", text, re.M | re.S
    ):
        if name:
            (folder / name).write_text(block)
        elif kind == "sh":
            said |= {line.split()[1]: typed(line) for line in block.splitlines()}
    return said


def test_the_tutorial_as_it_is_written(tmp_path):
    said = followed("tutorial.md", tmp_path)
    assert re.search("dark: .* in stacks", said["check"])
    results = tmp_path / "results/digits"
    board = read_table(results / "leaderboard.csv")
    assert board[["n", "seeds"]].to_numpy().tolist() == [[30, 2]] * 5
    printed = re.findall(r"^    (\S.*?)  +(\d+\.\d) ", manual_page("tutorial.md").read_text(), re.M)
    ours = dict(zip(board["title"], 100 - 100 * board["overall_error"], strict=True))
    assert ours == pytest.approx({title: float(value) for title, value in printed}, abs=1.5)
    assert "Dark (ours)" in (results / "figures/leaderboard_accuracy.tex").read_text()
    assert (results / "figures/leaderboard-split-mnist.pdf").exists()
    assert not (results / "probe.pt").exists()
    with (tmp_path / "dark.py").open("a") as file:
        file.write("# edited")
    again = snakemake(tmp_path, "compare", "--dry-run")
    assert set(re.findall(r"(?:Tuning|Training) split-mnist/(\w+)", again)) == {"dark"}


def test_the_guide_to_properties_as_it_is_written(tmp_path):
    said = followed("properties.md", tmp_path)
    assert re.search(r"^likeness +Fine-tuning +-?0\.\d\d.*\n +DER\S+ +0\.\d\d", said["run"], re.M)
    assert re.search(
        r"derpp +disc/hexagon, square/triangle, hexagon/pentagon +\d+\.\d+%", said["predict"]
    )
    results = tmp_path / "results/shapes"
    for table in ("shapes/sequences", "correlations", "figures/figure1-small", "figures/summary"):
        assert "likeness" in (results / f"{table}.csv").read_text()
    assert (results / "figures/property-likeness.pdf").exists()
    with (tmp_path / "properties.py").open("a") as file:
        file.write("# edited")
    assert planned(tmp_path) & {"train_block", "correlate"} == {"correlate"}


def test_the_report_stands_alone(finished):
    whole = (finished[0] / "results/mine/report.html").read_text()
    page = whole.partition("<script")[0]
    links = re.findall(r'(?:src|href)="([^#].*?)"', page)
    assert [own for own in links if own[:5] != "data:"] == ["https://arxiv.org/abs/1908.01091"]
    assert page.count("data:image/") == len(set(links)) - 2 == 6
    means = read_table(finished[0] / "results/mine/hardness.csv").query("set == 'random'")
    assert f">{100 - 100 * means.groupby('algorithm')['final_error'].mean().min():.1f}<" in page
    assert f"torch {torch.__version__}" in page


def test_design_and_the_predictor_train_with_fresh_seeds(folder):
    algorithms = {"vcl": None, "coreset_vcl": None}
    asked = {
        "predictor": {"sequences": 6, "task_sets": 1},
        "design": {"count": 1, "length": 2, "distinct_classes": True},
    }
    more = {"properties": {"transfer": True}, "validation_seeds": 1}
    write_study(folder, changed(asked | more | {"settings": {"tiny": {"algorithms": algorithms}}}))
    snakemake(folder)
    results = folder / "results/mine"
    seeds = {path.parts[-2]: path.name for path in results.glob("runs/tiny/si/*/seed-*")}
    assert seeds["random"] == seeds["seen_tasks"] == "seed-0"
    assert len({seeds[name] for name in ("random", "validation_pairs", "designed")}) == 3
    assert seeds["fresh_random"] == seeds["unseen_tasks"] == seeds["designed"]

    design = read_table(results / "design.csv").set_index("label")
    assert list(design.index) == ["easy", "median", "hard", "best order", "worst order"]
    assert (
        design["predicted"]["easy"] <= design["predicted"]["median"] <= design["predicted"]["hard"]
    )
    [run] = results.glob("runs/tiny/si/designed/*/*/errors.json")
    measured = {
        " ".join(r["tasks"]): np.mean(r["errors"][-1])
        for r in json.loads(run.read_text())["sequences"]
    }
    assert list(design["final_error"]) == pytest.approx(list(design["sequence"].map(measured)))
    exported = read_custom(str(results / "design/tiny/si/custom.csv"))
    assert list(map(" ".join, exported)) == list(design["sequence"].unique())
    lists = json.loads((results / "design/tiny/si/classes.json").read_text())
    assert all(sorted(entry["class_order"]) == [0, 1, 2, 3] for entry in lists)
    assert f'data-order="{design["sequence"].iloc[0]}"' in (results / "report.html").read_text()

    notebook = Results(results)
    assert list(notebook.predict(design["sequence"])["predicted"]) == pytest.approx(
        list(design["predicted"])
    )
    assert list(notebook.design(**asked["design"])["sequence"]) == list(design["sequence"])
    assert set(notebook.table("predictor")["set"]) == {
        "fresh_random",
        "fresh_permuted",
        "unseen_tasks",
    }
    assert notebook.points()["transfer"].notna().all()


def test_a_notebook_gets_the_workflows_numbers_for_its_own_function(finished):
    def mine(task):
        return 2 * task.complexity

    results = Results(finished[0] / "results/mine")
    stored = results.table("correlations").query("property == 'total_complexity'")
    columns = ["r", "p_relabel", "ceiling"]
    np.testing.assert_allclose(results.correlate(mine)[columns], stored[columns], atol=1e-9)
    assert list(results.split()["algorithm"]) == ["si", "vcl", "coreset_vcl"]
    with pytest.raises(UserError, match="no class 'nine'"):
        results.predict("zero/nine")


def test_the_estimate_lists_every_costly_job_and_writes_nothing(fresh, monkeypatch):
    monkeypatch.setattr("forgetscope.planning.cost.timing.ENOUGH_SECONDS", 0)
    theirs = {"command": ["train", "{sequence}", "{out}"]}
    folder = fresh(changed({"settings": {"tiny": {"algorithms": {"theirs": theirs}}}}))
    output = forgetscope(folder, "estimate", "--cores", "2", "--config", "device=cpu")
    assert re.findall(r"^(\S.*?)  +\d+  +\d", output, re.M) == [
        *("probe", "digits: exact embeddings", "digits: variational embeddings"),
        *("tiny/si", "tiny/vcl", "tiny/coreset_vcl"),
    ]
    assert "tiny/theirs" in output  # whose runs it cannot time
    assert not (folder / "results").exists()


@needs_full_data
def test_a_cut_down_paper_on_the_full_datasets(tmp_path):
    def cut(source, *classes):
        return {"source": str(FULL_DATA / source), "train_per_class": 30, "classes": list(classes)}

    cnn = {"epochs": 12, "batch_size": 32, "train_per_class": 100, "sequences": {"random": 0}}
    study = {
        "extends": "paper",
        "datasets": {
            "mnist": cut("mnist", 0, 1, 2, 3),
            "cifar10": cut("cifar10-jpeg.tar.gz", "airplane", "deer", "frog", "ship"),
        },
        "probe": {"epochs": 1},
        "embedding": {"estimator": "exact", "samples_per_class": 4},
        "sequences": {"length": 2, "random": 4, "permuted": 0, "extremes": 0, "solo": 0},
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
    assert cifar.train.images.shape == (20_000, 3, 32, 32)


def test_a_target_with_nothing_to_build_says_what_the_study_lacks(fresh):
    said = snakemake(fresh(), "claims")
    assert "contrasts" in said
    assert "Tables:" not in said


def test_check_counts_the_examples_that_a_cap_leaves(fresh):
    study = changed({"datasets": {"digits": {"train_per_class": 20}}})
    assert "digits: 80 of 96 training and 120 test" in forgetscope(fresh(study), "check")


def test_the_published_tables_plan_only_figures(tmp_path):
    shutil.copytree(ROOT / "results/published", tmp_path / "results/published")
    rules = planned(tmp_path, "--config", "study=published", "--forceall")
    assert rules == {"draw_figure", "write_table1", "compare_with_paper"}
