# From the runs to the tables.

COLLECT = Job("collect_errors", "analysis", gathers=lambda w: {"runs": runs_of(PLAN.study.cells)})


rule collect_errors:
    input:
        COLLECT.stamp,
        unpack(COLLECT.gathers),
    output:
        curves=f"{OUT}/curves.csv",
        measures=f"{OUT}/measures.csv",
        hardness=f"{OUT}/hardness.csv",
    log:
        f"{OUT}/logs/collect_errors.log",
    benchmark:
        f"{OUT}/benchmarks/collect_errors.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
    params:
        **COLLECT.params,
    message:
        "Averaging the errors over seeds"
    shell:
        RUN


SCORE = Job(
    "score_cell",
    "analysis",
    lambda w: {"properties": PLAN.cell_of(w).properties},
    gathers=lambda w: {"runs": runs_of([PLAN.cell_of(w)], [PLAN.cell_of(w).validation_set])},
)


rule score_cell:
    input:
        SCORE.stamp,
        unpack(SCORE.gathers),
    output:
        scores=f"{OUT}/runs/{{setting}}/{{algorithm}}/scores.csv",
    log:
        f"{OUT}/logs/score_cell/{{setting}}/{{algorithm}}.log",
    benchmark:
        f"{OUT}/benchmarks/score_cell/{{setting}}/{{algorithm}}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
    params:
        **SCORE.params,
    message:
        "Measuring the properties of {wildcards.setting}/{wildcards.algorithm}"
    shell:
        RUN


CORRELATE = Job(
    "correlate",
    "analysis",
    context=lambda w: {"study": PLAN.study.model_dump_json()},
    gathers=lambda w: scores_of(PLAN.study.cells),
)


rule correlate:
    input:
        CORRELATE.stamp,
        unpack(CORRELATE.gathers),
        measures=rules.collect_errors.output.measures,
        sequences=each_dataset("sequences.csv"),
    output:
        correlations=f"{OUT}/correlations.csv",
        comparisons=f"{OUT}/comparisons.csv",
        record=f"{OUT}/study.json",
    log:
        f"{OUT}/logs/correlate.log",
    benchmark:
        f"{OUT}/benchmarks/correlate.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
    params:
        **CORRELATE.params,
    message:
        "Correlating the properties with the errors"
    shell:
        RUN
