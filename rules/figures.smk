# Table 1 and the figures. They read the tables and nothing else.


TABULATE = Job("write_table1", "figures")


rule write_table1:
    input:
        TABULATE.stamp,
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
        **TABULATE.params,
    message:
        "Writing Table 1"
    shell:
        RUN


PLOT = Job("draw_figure", "figures", lambda w: {"stem": w.stem, "style": CONFIG.figure_style})


rule draw_figure:
    input:
        PLOT.stamp,
        tables=lambda w: [f"{OUT}/{table}" for table in GALLERY.tables_for(w.stem)],
    output:
        **formats("{stem}"),
    log:
        f"{OUT}/logs/draw_figure/{{stem}}.log",
    benchmark:
        f"{OUT}/benchmarks/draw_figure/{{stem}}.tsv"
    wildcard_constraints:
        stem="|".join(map(re.escape, GALLERY.stems)),
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
    params:
        **PLOT.params,
    message:
        "Drawing {wildcards.stem}"
    shell:
        RUN
