# What the costly jobs ask a cluster for, and how many threads they take on one machine.

import math

from forgetscope.planning.cost import demands
from forgetscope.planning.cost.backbones import backbone_demand
from forgetscope.planning.jobs import demand_of

THREADS = {}  # by rule and wildcards, for the jobs that get several. It is filled as a run starts


def its_threads(wildcards, rulename):
    return THREADS.get((rulename, *wildcards), 1)


def outline(dataset):
    return demands.outline_in(ON_DISK.path("images", dataset=dataset), PLAN.outlines.get(dataset))


def resources_for(demand):
    return {
        "gpu": lambda wildcards: demand(**wildcards).gpus(CONFIG),
        "mem_mb": lambda wildcards, attempt: demand(**wildcards).megabytes(CONFIG, attempt),
        "runtime": lambda wildcards, attempt: demand(**wildcards).minutes(CONFIG, attempt),
        "core_seconds": lambda wildcards: math.ceil(demand(**wildcards).seconds()),
    }


def resources_of_a_command(asked):
    """Return the resources of a job whose command `asked` finds by its wildcards."""

    def gpus(wildcards):
        given = asked(wildcards).resources.gpu
        return int(CONFIG.device != "cpu") if given is None else given

    def minutes(wildcards):
        """Return a little more than its own limit, so that it is we who end it, and can say why."""
        limit = asked(wildcards).timeout_minutes
        return (
            min(math.ceil(limit) + 5, CONFIG.max_job_minutes) if limit else CONFIG.max_job_minutes
        )

    def megabytes(wildcards, attempt):
        return asked(wildcards).resources.mem_mb * (attempt + 1) // 2

    return {"gpu": gpus, "mem_mb": megabytes, "runtime": minutes}


def probe_demand():
    return demands.of_probe({name: outline(name) for name in PLAN.probed}, **PLAN.probe())


def embedding_demand(dataset, variant):
    settings = PLAN.embedding(dataset, variant)
    if probe := PLAN.pretrained_probe(dataset):  # with a backward pass, for a language model
        most = settings["samples_per_class"]
        return demands.of_frozen_features(outline(dataset), probe.network, most).times(3)
    return demands.of_embedding(outline(dataset), STUDY.probe.image_size, settings)


def frozen_features_demand(dataset, key):
    features = PLAN.frozen[dataset, key]
    return demands.of_frozen_features(outline(dataset), features.network, features.train_per_class)


def describing_seconds(dataset):
    return math.ceil(demands.seconds_to_describe(outline(dataset), STUDY.set_sizes(dataset)))


def search_demand(**names):
    cell = PLAN.cell_of(**names)
    data, length = outline(cell.dataset), STUDY.datasets[cell.dataset].sequences.length
    return demands.of_cell(data, cell, "random", STUDY.design.budget, length)


def training_demand(seeds, **names):
    """Return the demand of a job with these seeds, or with one."""
    cell = PLAN.cell_of(**names)
    one = demand_of(PLAN, cell, names.get("set", "tuning"), outline(cell.dataset))
    return one.times(len(seeds or [0]))


def widening_demand(**names):
    """Return as much as all the cell's tuning. A retry finds the candidates that were done."""
    return training_demand(PLAN.blocks([PLAN.cell_of(**names)], ["tuning"]), **names)
