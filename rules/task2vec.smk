# Each task's embedding.

EMBED = Job("embed_tasks", "embedding", lambda w: PLAN.embedding(w.dataset, w.variant))


rule embed_tasks:
    input:
        EMBED.stamp,
        images=rules.import_dataset.output.images,
        probe=f"{OUT}/probe.pt",
    output:
        embeddings=f"{OUT}/{{dataset}}/embeddings{{variant}}.npy",
        priors=f"{OUT}/{{dataset}}/priors{{variant}}.npy",
        features=f"{OUT}/{{dataset}}/features{{variant}}.npz",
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
