"""Against a real SLURM, on a private cluster of one node."""

import re
import subprocess
from pathlib import Path

from support.clusters import QUICK_POLLS, jobs_of, needs_slurm
from support.helpers import ROOT, merge, write_study
from support.workflows import (
    FORGETSCOPE,
    changed,
    differing,
    output_of,
    planned,
    wait_until,
)

ONE_CELL = {
    "embedding": {"compare": []},
    "settings": {"tiny": {"algorithms": {"si": None, "vcl": None}}},
}


@needs_slurm
def test_a_study_survives_scancel_and_an_edited_config(cluster, fresh, finished, tmp_path):
    study = changed(ONE_CELL)
    folder, log = fresh(study, checkpoint_seconds=0), tmp_path / "output"
    profile = ["--profile", "slurm", "--default-resources", "slurm_partition=gpu", *QUICK_POLLS]
    with log.open("w") as output:
        words = [*cluster, *FORGETSCOPE, "run", "tables", *profile]
        run = subprocess.Popen(words, cwd=folder, stdout=output, stderr=output)
    try:
        submitted = folder / ".snakemake/slurm_logs/rule_train_probe"
        wait_until(lambda: submitted.exists() or run.poll() is not None)
        other = {"settings": {"tiny": {"algorithms": {"coreset_vcl": {"epochs": 9}}}}}
        write_study(folder, merge(study, other | {"probe": {"epochs": 3}}))
        [victim] = wait_until(
            lambda: [j for j in jobs_of(cluster) if j["Comment"] == "rule_train_probe"]
        )
        checkpoint = folder / "results/mine/probe.pt.checkpoint"
        wait_until(lambda: checkpoint.exists() or run.poll() is not None)
        output_of([*cluster, "scancel", victim["JobId"]])
        assert run.wait(600) == 0, log.read_text()
    finally:
        run.kill()

    jobs = jobs_of(cluster)
    assert {job["Comment"].split("_wildcards")[0] for job in jobs} == {
        "rule_train_probe",
        "rule_embed_tasks",
        "rule_train_block",
    }
    assert all(job["Partition"] == "gpu" and "gpu:1" in job["TresPerJob"] for job in jobs)
    first, second = (job for job in jobs if job["Comment"] == "rule_train_probe")
    assert (first["JobState"], second["JobState"]) == ("CANCELLED", "COMPLETED")
    assert second["TimeLimit"] > first["TimeLimit"]
    assert int(second["MinMemoryNode"][:-1]) > int(first["MinMemoryNode"][:-1])
    assert "Resuming" in (folder / "results/mine/logs/train_probe.log").read_text()

    # The tables hold fewer cells than the local run's; all else is the same.
    tables = {"curves.csv", "hardness.csv", "correlations.csv", "sequences.csv"}
    tables |= {"measures.csv", "comparisons.csv", "scores.csv", "relabelled.npz"}
    tables |= {"leaderboard.csv", "differences.csv", "variance.csv", "spread.csv"}
    tables |= {"transfer.csv", "transfer_correlations.csv", "means.csv", "learning_curves.csv"}
    tables |= {"forgotten.csv"}  # under `task`, mistakes.csv is empty in both
    assert {path.name for path in differing(folder, finished[0], at_least=12)} == tables
    for table in ("curves.csv", "digits/scores.csv"):
        ours, local = ((f / "results/mine" / table).read_text() for f in (folder, finished[0]))
        assert set(ours.splitlines()) < set(local.splitlines())
    assert planned(folder, "tables") >= {"train_block", "train_probe"}
    write_study(folder, study)
    assert planned(folder, "tables") == set()


@needs_slurm
def test_cheap_seeds_are_one_job_that_asks_for_gpus_as_the_manual_says(cluster, fresh):
    folder, target = fresh(), "results/mine/runs/tiny/vcl/random/seed-{}/part-0/errors.json"
    manual = "".join(map(Path.read_text, ROOT.glob("docs/**/*.md"))).replace("\\\n", "")
    [words] = re.findall(r"^forgetscope run (.*gres=.*) slurm_account=\S+$", manual, re.M)
    options = [*QUICK_POLLS, *words.split(), "--set-resources", "train_block:mem_mb=2345"]
    output_of([*cluster, *FORGETSCOPE, "run", target.format(0), *options], cwd=folder)
    [job] = jobs_of(cluster)
    assert (job["JobState"], job["Partition"], job["MinMemoryNode"]) == (
        "COMPLETED",
        "gpu",
        "2345M",
    )
    assert "gpu:1" in job["TresPerNode"]
    assert "TresPerJob" not in job  # which is what --gpus sets
    assert (folder / target.format(1)).exists()


@needs_slurm
def test_slurms_refusal_is_shown(cluster, fresh):
    profile = [
        "--profile",
        "slurm",
        "--default-resources",
        "slurm_partition=nowhere",
        "--retries=0",
    ]
    words = [*cluster, *FORGETSCOPE, "run", "results/mine/probe.pt", *profile, *QUICK_POLLS]
    assert "partition" in output_of(words, False, cwd=fresh())
