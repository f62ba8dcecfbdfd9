# One job trains one cell with one seed on one block of sequences.

BLOCKS = [block for c in PLAN.study.cells if c.is_ours for block in PLAN.blocks([c], c.sets)]
TRAIN = Job(
    "train_block",
    "training",
    PLAN.training,
    BLOCK,
    [block for block in BLOCKS if block["set"] != "tuning"],
    gathers=of_cell(lambda cell: trials_of([cell])),
    revision=PLAN.training_revision,
)


use rule job as train_block with:
    input:
        unpack(TRAIN.inputs),
        unpack(data_of_block),
    output:
        **files("errors"),
    pathvars:
        job=TRAIN.label,
    resources:
        **resources_for(training_demand),
    params:
        **TRAIN.params,
    message:
        f"Training {BLOCK.replace('{', '{wildcards.')}"
