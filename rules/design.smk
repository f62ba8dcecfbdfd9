# The predictor, tried on fresh sequences and used to design some.

TRY = Job(
    "score_predictor",
    "analysis",
    gathers=lambda w: {"runs": runs_of(predictable(), ["random", *PREDICTOR_SETS])}
    | scores_of(predictable()),
)


rule score_predictor:
    input:
        TRY.stamp,
        unpack(TRY.gathers),
    output:
        predictions=f"{OUT}/predictions.csv",
        predictor=f"{OUT}/predictor.csv",
    log:
        f"{OUT}/logs/score_predictor.log",
    benchmark:
        f"{OUT}/benchmarks/score_predictor.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
    params:
        **TRY.params,
    message:
        "Scoring the predictor"
    shell:
        RUN


PROPOSE = Job(
    "propose_design",
    "analysis",
    lambda w: PLAN.design(PLAN.cell_of(w).dataset),
    gathers=lambda w: {"runs": runs_of([PLAN.cell_of(w)], ["random"])}
    | scores_of([PLAN.cell_of(w)]),
)


rule propose_design:
    input:
        PROPOSE.stamp,
        unpack(PROPOSE.gathers),
        tasks=lambda w: f"{OUT}/{PLAN.cell_of(w).dataset}/tasks.csv",
    output:
        orders=f"{OUT}/design/{{setting}}/{{algorithm}}/orders.csv",
        custom=f"{OUT}/design/{{setting}}/{{algorithm}}/custom.csv",
        classes=f"{OUT}/design/{{setting}}/{{algorithm}}/classes.json",
    log:
        f"{OUT}/logs/propose_design/{{setting}}/{{algorithm}}.log",
    benchmark:
        f"{OUT}/benchmarks/propose_design/{{setting}}/{{algorithm}}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
    params:
        **PROPOSE.params,
    message:
        "Designing sequences for {wildcards.setting}/{wildcards.algorithm}"
    shell:
        RUN


COMPARE = Job(
    "compare_design",
    "analysis",
    gathers=lambda w: {
        "runs": runs_of(predictable(), ["designed"]),
        "orders": [orders_of(cell, "designed") for cell in predictable()],
    },
)


rule compare_design:
    input:
        COMPARE.stamp,
        unpack(COMPARE.gathers),
    output:
        design=f"{OUT}/design.csv",
    log:
        f"{OUT}/logs/compare_design.log",
    benchmark:
        f"{OUT}/benchmarks/compare_design.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
    params:
        **COMPARE.params,
    message:
        "Comparing the designed sequences with their predictions"
    shell:
        RUN
