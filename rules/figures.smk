# Table 1 and the figures. They read the tables and nothing else.


rule write_table1:
    input:
        correlations=f"{OUT}/correlations.csv",
    output:
        **TABLE1,
    log:
        f"{OUT}/logs/write_table1.log",
    benchmark:
        f"{OUT}/benchmarks/write_table1.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=500,
    params:
        **job("write_table1.py", "figures"),
    message:
        "Writing Table 1"
    shell:
        RUN


rule draw_figure:
    input:
        tables=lambda w: [f"{OUT}/{table}" for table in PLAN.tables_for(w.stem)],
    output:
        **formats("{stem}"),
    log:
        f"{OUT}/logs/draw_figure/{{stem}}.log",
    benchmark:
        f"{OUT}/benchmarks/draw_figure/{{stem}}.tsv"
    wildcard_constraints:
        stem="|".join(re.escape(stem) for stems in PLAN.figures.values() for stem in stems),
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
    params:
        **job("draw_figure.py", "figures", lambda w: {"stem": w.stem}),
    message:
        "Drawing {wildcards.stem}"
    shell:
        RUN
