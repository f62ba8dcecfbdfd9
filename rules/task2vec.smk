# The probe, and each task's embedding.


PROBE = Job("train_probe", "probe", lambda w: PLAN.probe())


rule train_probe:
    input:
        PROBE.stamp,
        images=each_dataset("images.npz", PLAN.study.datasets),
    output:
        probe=f"{OUT}/probe.pt",
        accuracy=f"{OUT}/probe.csv",
    log:
        f"{OUT}/logs/train_probe.log",
    benchmark:
        f"{OUT}/benchmarks/train_probe.tsv"
    priority: 1  # the longest chain of jobs starts here
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **resources_for(probe_demand),
    params:
        **PROBE.params,
    message:
        "Training the probe"
    shell:
        RUN


EMBED = Job("embed_tasks", "embedding", lambda w: PLAN.embedding(w.dataset, w.variant))


rule embed_tasks:
    input:
        EMBED.stamp,
        images=rules.import_dataset.output.images,
        probe=rules.train_probe.output.probe,
    output:
        embeddings=f"{OUT}/{{dataset}}/embeddings{{variant}}.npy",
        priors=f"{OUT}/{{dataset}}/priors{{variant}}.npy",
    log:
        f"{OUT}/logs/embed_tasks/{{dataset}}/embeddings{{variant}}.log",
    benchmark:
        f"{OUT}/benchmarks/embed_tasks/{{dataset}}/embeddings{{variant}}.tsv"
    priority: 1
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **resources_for(embedding_demand),
    params:
        **EMBED.params,
    message:
        "Embedding the tasks: {output.embeddings}"
    shell:
        RUN
