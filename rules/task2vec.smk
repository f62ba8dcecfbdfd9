# The probe, from given weights or trained on the study's images, and each task's embedding.


if PLAN.probe_weights:

    rule import_probe:
        output:
            **files("probe", "accuracy"),
        log:
            log_file("import_probe"),
        localrule: True  # compute nodes often cannot download
        conda:
            ENVIRONMENT
        resources:
            mem_mb=1000,
        params:
            revision=REVISIONS["probe"],
            weights=PLAN.probe_weights,
            image_size=STUDY.probe.image_size,
        message:
            "Reading the probe's weights"
        shell:
            script("import_probe")

else:

    rule train_probe:
        input:
            images=each_dataset("images", PLAN.probed),
        output:
            **files("probe", "accuracy"),
        log:
            log_file("train_probe"),
        priority: 1  # the longest chain of jobs starts here
        conda:
            ENVIRONMENT
        threads: its_threads
        resources:
            **resources_for(probe_demand),
        params:
            **PLAN.probe(),
            revision=REVISIONS["probe"],
        message:
            "Training the probe"
        shell:
            script("train_probe")


rule embed_tasks:
    input:
        unpack(probe_if_images),
        features_for_the_probe,
        **files("images"),
    output:
        **files("embeddings", "priors", "features"),
    log:
        log_file("embed_tasks/{dataset}/embeddings{variant}"),
    priority: 1
    conda:
        lambda w: PRETRAINED_ENVIRONMENT if PLAN.pretrained_probe(w.dataset) else ENVIRONMENT
    threads: its_threads
    resources:
        **resources_for(embedding_demand),
    params:
        pretrained=lambda w: PLAN.pretrained_probe(w.dataset),
        generates=lambda w: dataset_of(w).is_generative,
        revision=REVISIONS["embedding"],
        settings=lambda w: PLAN.embedding(w.dataset, w.variant),
    message:
        "Embedding the tasks: {output.embeddings}"
    shell:
        script("embed_tasks")
