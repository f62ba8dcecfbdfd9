# The predictor, tried on fresh sequences and used to design some.


TRY = Job(
    "score_predictor",
    "analysis",
    context=lambda: predictable() | {"by_properties": [c.names for c in PLAN.by_properties]},
    gathers=lambda: fitted_on(PLAN.predictable, PREDICTOR_SETS),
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
    of_cell(PLAN.design),
    context=of_cell(lambda cell: {"cell": cell}),
    gathers=of_cell(lambda cell: fitted_on([cell])),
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
    gathers=lambda: trials_of_designs()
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
