# Table 1 and the figures, which read the tables and nothing else, and the report.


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
        stem="|".join(map(re.escape, [*GALLERY.stems, *ON_REQUEST])),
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


REPORT = Job("write_report", "figures", gathers=report_inputs)


rule write_report:
    input:
        REPORT.stamp,
        unpack(REPORT.gathers),
        record=f"{OUT}/study.json",
    output:
        html=f"{OUT}/report.html",
    log:
        f"{OUT}/logs/write_report.log",
    benchmark:
        f"{OUT}/benchmarks/write_report.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
    params:
        **REPORT.params,
    message:
        "Writing the report"
    shell:
        RUN
