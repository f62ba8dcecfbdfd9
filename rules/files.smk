# Which files the jobs read and write. core/paths.py says where each kind lies.

from forgetscope.config.section import NAME_PATTERN
from forgetscope.config.sets import PREDICTOR_SETS, SETS
from forgetscope.core.paths import BLOCK


wildcard_constraints:
    dataset=NAME_PATTERN,
    setting=NAME_PATTERN,
    algorithm=NAME_PATTERN,
    set="|".join(SETS),
    size=r"\d+|all",
    seed=r"\d+",
    part=r"\d+",
    variant="(-exact|-variational)?",


def path(kind, **names):
    return str(FOLDER.path(kind, **names))


def files(*kinds, **names):
    """A script gets each under the name of its kind."""
    return {kind: path(kind, **names) for kind in kinds}


def each_dataset(kind, datasets=GALLERY.datasets):
    return [path(kind, dataset=dataset, variant="") for dataset in datasets]


def orders_named(dataset, set_name, size):
    """Each size has a file, so that a cell which takes more of a set retrains no other."""
    return {"dataset": dataset, "set": set_name, "size": "all" if SETS[set_name].whole else size}


def orders_of(cell, set_name):
    if not SETS[set_name].code:
        return path("designed", **cell.names)
    return path("orders", **orders_named(cell.dataset, set_name, PLAN.size(cell, set_name)))


def data_of_block(wildcards):
    cell = PLAN.cell_of(**wildcards)
    return files("images", dataset=cell.dataset) | {"orders": orders_of(cell, wildcards.set)}


def embeddings_to_draw_by(wildcards):
    """Few sets need them, so a new probe retrains no other."""
    kinds = ["embeddings", "priors"] if SETS[wildcards.set].needs_embeddings else []
    return files(*kinds, dataset=wildcards.dataset, variant="")


def probe_if_images(wildcards):
    return files("probe") if wildcards.dataset in PLAN.probed else {}


def sequences_to_score(wildcards):
    """Properties of class orders have no table, so each sequence gets its own value."""
    dataset = PLAN.cell_of(**wildcards).dataset
    is_ordered = PLAN.study.datasets[dataset].has_class_orders
    return files("sequences", dataset=dataset) if is_ordered else {}


def orders_of_dataset(wildcards):
    sizes = PLAN.study.set_sizes(wildcards.dataset)
    return [path("orders", **orders_named(wildcards.dataset, *entry)) for entry in sizes.items()]


def runs_of(cells, sets=()):
    return {"runs": [path("errors", **block) for block in PLAN.blocks(cells, sets)]}


def trials_of(cells):
    blocks = PLAN.blocks((cell for cell in cells if cell.tune), ["tuning"])
    return {"trials": [path("trials", **block) for block in blocks]} if blocks else {}


def scores_of(cells):
    own = [path("cell_scores", **cell.names) for cell in cells if cell.properties]
    datasets = dict.fromkeys(cell.dataset for cell in cells)
    return {"scores": each_dataset("scores", datasets), "cell_scores": own}


def formats(stem, extensions=("pdf", "png", "csv")):
    return {extension: path("figure", stem=stem, extension=extension) for extension in extensions}


def figure_files(stems):
    return [file for stem in stems for file in formats(stem).values()]
