# From each source to arrays and unit tasks.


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
