# What the costly jobs ask a cluster for.

from forgetscope.cost import demands


def outline(dataset):
    return demands.outline_in(ON_DISK.path("images", dataset=dataset))


def resources_for(demand):
    return {
        "gpu": int(CONFIG.device != "cpu"),
        "mem_mb": lambda wildcards, attempt: demand(**wildcards).megabytes(CONFIG, attempt),
        "runtime": lambda wildcards, attempt: demand(**wildcards).minutes(CONFIG, attempt),
    }


def probe_demand():
    return demands.of_probe({name: outline(name) for name in PLAN.probed}, **PLAN.probe())


def embedding_demand(dataset, variant):
    settings = PLAN.embedding(dataset, variant)
    return demands.of_embedding(outline(dataset), PLAN.study.probe.image_size, settings)


def training_demand(set, **names):
    cell = PLAN.cell_of(**names)
    data, length = outline(cell.dataset), PLAN.study.datasets[cell.dataset].sequences.length
    return demands.of_cell(data, cell, set, PLAN.block_size(cell, set), length)
