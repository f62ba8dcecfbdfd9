"""From each source to arrays and unit tasks; then the config is checked against them."""


rule import_dataset:
    output:
        images=f"{OUT}/{{dataset}}/images.npz",
        tasks=f"{OUT}/{{dataset}}/tasks.csv",
    log:
        f"{OUT}/logs/import_dataset/{{dataset}}.log",
    benchmark:
        f"{OUT}/benchmarks/import_dataset/{{dataset}}.tsv"
    localrule: True  # compute nodes often cannot download
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
    params:
        **job(
            "import_dataset.py",
            "data",
            lambda w: {"train_per_class": STUDY.datasets[w.dataset].train_per_class},
            lambda w: PLAN.location(w.dataset),
        ),
        contents=lambda w: PLAN.fingerprints[w.dataset],
    message:
        "Reading {wildcards.dataset}"
    shell:
        RUN


rule check_study:
    input:
        images=each_dataset("images.npz", STUDY.datasets),
    output:
        passed=f"{OUT}/checks/{PLAN.check_digest}",
    log:
        f"{OUT}/logs/check_study.log",
    benchmark:
        f"{OUT}/benchmarks/check_study.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
    params:
        **job("check_study.py", "data", lambda w: {"demands": PLAN.demands}),
    message:
        "Checking the config against the data"
    shell:
        RUN


# A rule of its own, because a job that fails loses its output, and if a mistake in the config
# could remove this file then mending the mistake would retrain everything.
rule pass_checks:
    input:
        rules.check_study.output,
    output:
        touch(f"{OUT}/checks/passed"),
    localrule: True
    message:
        "The config fits the data"
