# The published results beside the paper's.

BESIDE = Job("compare_with_paper", "figures")


rule compare_with_paper:
    input:
        BESIDE.stamp,
        sorted(set(Path(OUT).rglob("*.csv")) - set(Path(OUT).glob("figures/*"))),
        record=f"{OUT}/study.json",
    output:
        **BESIDE_THE_PAPER,
    log:
        f"{OUT}/logs/compare_with_paper.log",
    benchmark:
        f"{OUT}/benchmarks/compare_with_paper.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
    params:
        **BESIDE.params,
    message:
        "Setting our results beside the paper's"
    shell:
        RUN
