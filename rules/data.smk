# From each source to arrays and unit tasks.


IMPORT = Job(
    "import_dataset", "data", lambda w: PLAN.reading(w.dataset), lambda w: PLAN.location(w.dataset)
)


rule import_dataset:
    input:
        IMPORT.stamp,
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
        **IMPORT.params,
    message:
        "Reading {wildcards.dataset}"
    shell:
        RUN


SHOW = Job("draw_contact_sheet", "figures")


rule draw_contact_sheet:
    input:
        SHOW.stamp,
        images=rules.import_dataset.output.images,
    output:
        png=f"{OUT}/{{dataset}}/contact_sheet.png",
    log:
        f"{OUT}/logs/draw_contact_sheet/{{dataset}}.log",
    benchmark:
        f"{OUT}/benchmarks/draw_contact_sheet/{{dataset}}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
    params:
        **SHOW.params,
    message:
        "Drawing the contact sheet of {wildcards.dataset}"
    shell:
        RUN
