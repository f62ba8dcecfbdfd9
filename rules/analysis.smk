# From the runs to the tables.


COLLECT = Job("collect_errors", "analysis", lambda w: {"jobs": digest(list(PLAN.blocks()))})


rule collect_errors:
    input:
        COLLECT.stamp,
        runs=[rules.train_block.output.errors.format(**block) for block in PLAN.blocks()],
    output:
        curves=f"{OUT}/curves.csv",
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


CORRELATE = Job(
    "correlate",
    "analysis",
    lambda w: {"datasets": PLAN.used_datasets},
    lambda w: {"study": PLAN.study},
)


rule correlate:
    input:
        CORRELATE.stamp,
        hardness=rules.collect_errors.output.hardness,
        sequences=each_dataset("sequences.csv"),
    output:
        correlations=f"{OUT}/correlations.csv",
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
