# From the runs to the tables.


rule collect_errors:
    input:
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
        **job("collect_errors.py", "analysis"),
    message:
        "Averaging the errors over seeds"
    shell:
        RUN


rule correlate:
    input:
        hardness=rules.collect_errors.output.hardness,
        sequences=each_dataset("sequences.csv"),
    output:
        correlations=f"{OUT}/correlations.csv",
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
        **job("correlate.py", "analysis"),
    message:
        "Correlating the properties with the errors"
    shell:
        RUN
