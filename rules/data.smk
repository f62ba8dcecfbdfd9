# From each source to arrays and unit tasks.

DATASETS = {"label": "{dataset}", "each": [{"dataset": name} for name in DATASET_NAMES]}

IMPORT = Job(
    "import_dataset",
    "data",
    lambda dataset: PLAN.importing(dataset).settings(),
    context=lambda dataset: PLAN.importing(dataset).location(),
    **DATASETS,
)


use rule job as import_dataset with:
    input:
        unpack(IMPORT.inputs),
    output:
        **files("images", "tasks"),
    pathvars:
        job=IMPORT.label,
    localrule: True  # compute nodes often cannot download
    resources:
        mem_mb=2000,
    params:
        **IMPORT.params,
    message:
        "Reading {wildcards.dataset}"


SHOW = Job("draw_contact_sheet", "figures", **DATASETS)


use rule job as draw_contact_sheet with:
    input:
        unpack(SHOW.inputs),
        **files("images"),
    output:
        **files("contact_sheet"),
    pathvars:
        job=SHOW.label,
    localrule: True
    resources:
        mem_mb=2000,
    params:
        **SHOW.params,
    message:
        "Drawing the contact sheet of {wildcards.dataset}"
