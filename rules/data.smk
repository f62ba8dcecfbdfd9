# From each source to arrays and unit tasks.

from forgetscope.data.backbones.names import on_the_hub


rule run_backbone:
    output:
        **files("vectors"),
    log:
        log_file("run_backbone/{dataset}"),
    conda:
        PRETRAINED_ENVIRONMENT
    threads: its_threads
    resources:
        **resources_for(lambda dataset: backbone_demand(PLAN.importing(dataset), CACHE)),
    params:
        revision=REVISIONS["data"],
        contents=lambda w: PLAN.fingerprints[w.dataset],
        options=lambda w: PLAN.importing(w.dataset).options_of_vectors,
        commit=lambda w: on_the_hub(dataset_of(w).backbone.name)[1],
        context=context(lambda w: {"source": PLAN.importing(w.dataset)}),
    message:
        "Running the backbone on {wildcards.dataset}"
    shell:
        script("run_backbone")


rule import_dataset:
    input:
        unpack(lambda w: files("vectors", **w) if dataset_of(w).backbone else {}),
    output:
        **files("images", "tasks"),
    log:
        log_file("import_dataset/{dataset}"),
    localrule: True  # compute nodes often cannot download
    conda:
        ENVIRONMENT
    resources:
        mem_mb=2000,
    params:
        revision=REVISIONS["data"],
        contents=lambda w: PLAN.fingerprints[w.dataset],
        options=lambda w: dataset_of(w).reading,
        task_settings=lambda w: dataset_of(w).tasks,
        train_per_class=lambda w: dataset_of(w).train_per_class,
        context=context(lambda w: {"origin": PLAN.importing(w.dataset).origin}),
    message:
        "Reading {wildcards.dataset}"
    shell:
        script("import_dataset")


rule draw_contact_sheet:
    input:
        **files("images"),
    output:
        **files("contact_sheet"),
    log:
        log_file("draw_contact_sheet/{dataset}"),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=2000,
    params:
        revision=REVISIONS["figures"],
    message:
        "Drawing the contact sheet of {wildcards.dataset}"
    shell:
        script("draw_contact_sheet")


if PLAN.tokenised:

    rule count_cut_texts:
        input:
            images=[path("images", dataset=cell.dataset) for cell in PLAN.tokenised],
        output:
            **files("truncation"),
        log:
            log_file("count_cut_texts"),
        localrule: True
        conda:
            PRETRAINED_ENVIRONMENT
        resources:
            mem_mb=2000,
        params:
            revision=REVISIONS["data"],
            cells=lambda w: PLAN.tokenised,
        message:
            "Counting the texts that are cut to fit"
        shell:
            script("count_cut_texts")
