# A grid's candidates, on held-out data. A tuned cell's training jobs then take the best.

TUNE = Job(
    "tune_block",
    "training",
    PLAN.training,
    BLOCK,
    PLAN.blocks(PLAN.tuned, ["tuning"]),
    revision=PLAN.training_revision,
)


use rule job as tune_block with:
    input:
        unpack(TUNE.inputs),
        unpack(data_of_block),
    output:
        **files("trials"),
    pathvars:
        job=TUNE.label,
    resources:
        **resources_for(training_demand),
    params:
        **TUNE.params,
    message:
        f"Tuning {BLOCK.replace('{', '{wildcards.')}"


LIST = Job("collect_tuning", "standings", PLAN.grids, gathers=lambda: trials_of(PLAN.tuned))


use rule job as collect_tuning with:
    input:
        unpack(LIST.inputs),
    output:
        **files("tuning"),
    pathvars:
        job=LIST.label,
    localrule: True
    params:
        **LIST.params,
    message:
        "Listing the candidates of each grid"
