# Which files the jobs read.

from forgetscope.config.sets import PREDICTOR_SETS, use_of
from forgetscope.planning.gallery import ON_REQUEST

BLOCK = "{setting}/{algorithm}/{set}/seed-{seed}/part-{part}"
# Those of `predictor` and `design` that the default target builds, and the report shows.
REQUESTED = [
    name
    for name in ON_REQUEST
    if (getattr(PLAN.study, name) if PLAN else on_disk(f"{OUT}/{name}.csv").exists())
]


def each_dataset(name, datasets=GALLERY.datasets):
    return [f"{OUT}/{dataset}/{name}" for dataset in datasets]


def orders_file(dataset, set_name, size):
    """Each size has a file, so that a cell which takes more of a set retrains no other."""
    return f"{OUT}/{dataset}/orders/{set_name}-{'all' if use_of(set_name).whole else size}.csv"


def orders_of(cell, set_name):
    if set_name == "designed":
        return f"{OUT}/design/{cell.setting}/{cell.algorithm}/orders.csv"
    return orders_file(cell.dataset, set_name, PLAN.size(cell, set_name))


def embeddings_for_extremes(wildcards):
    """Of a config's sets only this one depends on the probe, so a new probe retrains no other."""
    names = ["embeddings", "priors"] if wildcards.set == "extremes" else []
    return {name: f"{OUT}/{wildcards.dataset}/{name}.npy" for name in names}


def runs_of(cells, sets=()):
    return [f"{OUT}/runs/{BLOCK.format(**block)}/errors.json" for block in PLAN.blocks(cells, sets)]


def scores_of(cells):
    own = [f"{OUT}/runs/{c.setting}/{c.algorithm}/scores.csv" for c in cells if c.properties]
    datasets = dict.fromkeys(cell.dataset for cell in cells)
    return {"scores": each_dataset("scores.csv", datasets), "cell_scores": own}


def predictable():
    if not PLAN.predictable:
        sys.exit(f"{PREFIX}the predictor needs a cell with 3 or more `random` sequences.")
    return PLAN.predictable


def formats(stem, extensions=("pdf", "png", "csv")):
    return {extension: f"{OUT}/figures/{stem}.{extension}" for extension in extensions}


def figure_files(stems):
    return [path for stem in stems for path in formats(stem).values()]


def contact_sheets():
    return each_dataset("contact_sheet.png", PLAN.study.datasets) if PLAN else []


def report_inputs(wildcards):
    stems = dict.fromkeys(["summary", *GALLERY.stems, *REQUESTED])
    tables = ["hardness", "correlations", "comparisons", *REQUESTED]
    return {
        "tables": [f"{OUT}/{name}.csv" for name in tables],
        "pictures": [formats(stem)["png"] for stem in stems] + contact_sheets(),
    }
