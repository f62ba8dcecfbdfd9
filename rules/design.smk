# The predictor, tried on fresh sequences and used to design some.


TRY = Job(
    "score_predictor",
    "analysis",
    context=predictable,
    gathers=lambda: runs_of(PLAN.predictable, ["random", *PREDICTOR_SETS])
    | scores_of(PLAN.predictable),
)


use rule job as score_predictor with:
    input:
        unpack(TRY.inputs),
    output:
        **files("predictions", "predictor"),
    pathvars:
        job=TRY.label,
    localrule: True
    params:
        **TRY.params,
    message:
        "Scoring the predictor"


PROPOSE = Job(
    "propose_design",
    "analysis",
    of_cell(lambda cell: PLAN.design(cell.dataset)),
    context=of_cell(lambda cell: {"cell": cell}),
    gathers=of_cell(lambda cell: runs_of([cell], ["random"]) | scores_of([cell])),
    **CELLS,
)


use rule job as propose_design with:
    input:
        unpack(PROPOSE.inputs),
        tasks=lambda w: path("tasks", dataset=PLAN.cell_of(**w).dataset),
    output:
        **files("designed", "custom", "classes"),
    pathvars:
        job=PROPOSE.label,
    localrule: True
    params:
        **PROPOSE.params,
    message:
        "Designing sequences for {wildcards.setting}/{wildcards.algorithm}"


COMPARE = Job(
    "compare_design",
    "analysis",
    context=predictable,
    gathers=lambda: runs_of(PLAN.predictable, ["designed"])
    | {"orders": [path("designed", **cell.names) for cell in PLAN.predictable]},
)


use rule job as compare_design with:
    input:
        unpack(COMPARE.inputs),
    output:
        **files("design"),
    pathvars:
        job=COMPARE.label,
    localrule: True
    params:
        **COMPARE.params,
    message:
        "Comparing the designed sequences with their predictions"
