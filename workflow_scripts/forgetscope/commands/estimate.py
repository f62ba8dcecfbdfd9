"""`forgetscope estimate`: what a study would cost on this machine."""

import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence

import torch

from forgetscope.core.errors import at_key
from forgetscope.data.dataset import Dataset
from forgetscope.models.architecture import work_of
from forgetscope.planning.checks import check
from forgetscope.planning.cost.backbones import backbone_seconds
from forgetscope.planning.cost.cells import blocks_of, cell_seconds
from forgetscope.planning.cost.deep import frozen_seconds
from forgetscope.planning.cost.task2vec import embedding_seconds, probe_seconds
from forgetscope.planning.cost.timing import seconds
from forgetscope.planning.jobs import seeds_by_job
from forgetscope.planning.plan import Plan
from forgetscope.planning.size import check_memory
from forgetscope.runtime.devices import device_name, use_device
from forgetscope.runtime.fork_server import CAN_FORK
from forgetscope.training.block import data_for

FORKING_SECONDS = 0.3  # to start a job, and to read and write its files


def report(plan: Plan, cores: int) -> Iterator[str]:
    torch.set_num_threads(1)  # as in every job
    device = use_device(plan.config.device)
    yield f"Timing a few steps of the study '{plan.study.name}' on: {device_name(device)}\n"
    # The datasets are read first, so that what is said of them does not break up the table.
    datasets = {name: plan.importing(name).read() for name in plan.study.datasets}
    width = max(30, *(len(cell.setting + cell.algorithm) + 13 for cell in plan.study.cells))
    yield f"{'':{width}} {'jobs':>6} {'each':>10} {'in all':>10}"
    total = longest = 0.0
    for name, jobs, cost in _costs(plan, datasets, device):
        total, longest = total + cost, max(longest, cost / jobs)
        yield f"{name:{width}} {jobs:>6} {duration(cost / jobs):>10} {duration(cost):>10}"
    if device.type == "cpu":
        # A long job gets the idle cores, but gains less from them than separate jobs do.
        ends = map(duration, (total / cores, max(longest, total / cores)))
        wall = " to ".join(dict.fromkeys(ends))
        yield f"\nTotal: {duration(total)} on one core, or about {wall} with --cores {cores}."
    else:
        yield f"\nTotal: {duration(total)} on this GPU, one job at a time."
    yield "The light jobs, such as tables and figures, add a few seconds each."
    for cell in plan.commanded:
        runs = len(plan.blocks([cell]))
        yield f"Not counted: {runs:,} runs of the command of {cell.setting}/{cell.algorithm}."


def duration(count: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if count >= 2 * size:
            return f"{count / size:.1f} {unit}"
    return f"{count:.0f} s"


def _importing(modules: str) -> float:
    return seconds(lambda: subprocess.run([sys.executable, "-c", f"import {modules}"]))


def _costs(
    plan: Plan, datasets: Mapping[str, Dataset], device: torch.device
) -> Iterator[tuple[str, int, float]]:
    """Yield each costly stage's name, number of jobs, and seconds in all."""
    study = plan.study
    plan = plan.model_copy(update={"outlines": {n: data.outline() for n, data in datasets.items()}})
    capped = {}
    for name, dataset in datasets.items():
        check(plan, name, dataset.outline())
        check_memory(plan, name, dataset.outline())
        capped[name] = dataset.capped(study.datasets[name].train_per_class)
    start_up = FORKING_SECONDS if CAN_FORK else _importing("pandas, torch")

    for name, entry in study.datasets.items():
        if entry.backbone:
            yield f"{name}: backbone", 1, start_up + backbone_seconds(plan.importing(name), device)
    is_pretrained = any(cell.recipe.network.kind == "pretrained" for cell in study.cells)
    libraries = _importing("pandas, timm") if is_pretrained else 0
    for (name, _), features in plan.frozen.items():
        cost = frozen_seconds(features, datasets[name], device)
        yield f"{name}: frozen features", 1, libraries + cost
    images = [capped[name] for name in plan.probed if capped[name].kind == "images"]
    if images and not plan.probe_weights:
        yield "probe", 1, start_up + probe_seconds(images, study.probe, device)
    for name in plan.used_datasets:
        if probe := plan.pretrained_probe(name):
            few = datasets[name].capped(study.embedding.samples_per_class)
            is_shared = (name, probe.key) in plan.frozen
            cost = 0 if is_shared else frozen_seconds(probe, few, device)
            cost *= 2 if study.datasets[name].is_generative else 1  # for the backward pass
            yield f"{name}: embeddings", 1, libraries + cost
            continue
        for variant in plan.variants:
            estimator = plan.embedding(name, variant)["estimator"]
            size = study.probe.image_size
            cost = embedding_seconds(capped[name], estimator, study.embedding, size, device)
            yield f"{name}: {estimator} embeddings", 1, start_up + cost
    for cell in (cell for cell in study.cells if cell.is_ours):
        purposes: dict[str, Sequence[str]] = {"": list(cell.sizes)}
        if cell.tune:
            purposes[": tuning"] = ["tuning"]
        if cell.properties:
            purposes[": properties"] = [cell.validation_set]
        if study.predictor and cell in plan.designs.predictable and plan.designs.trial_sets(cell):
            purposes[": predictor"] = plan.designs.trial_sets(cell)
        for purpose, sets in purposes.items():
            data = data_for(sets[0], cell.recipe, datasets[cell.dataset])
            blocks, seeds = blocks_of(plan, cell, data, sets), len(plan.seeds(cell, sets[0]))
            jobs = sum(
                len(plan.parts(cell, name)) * (len(seeds_by_job(plan, cell, name)) or seeds)
                for name in sets
            )
            with at_key(plan.key_of(cell)):
                chosen = use_device(plan.config.device, work_of(cell.recipe, data.image_shape))
                cost = seeds * cell_seconds(cell, sets[0], blocks, data, chosen)
            loads = cell.recipe.network.kind == "pretrained" and cell.recipe.trains_weights
            cost += jobs * (libraries if loads else start_up)
            yield f"{cell.setting}/{cell.algorithm}{purpose}", jobs, cost
