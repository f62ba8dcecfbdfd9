# Each task's embedding.

EMBED = Job(
    "embed_tasks",
    "embedding",
    PLAN.embedding,
    "{dataset}/embeddings{variant}",
    [names | {"variant": variant} for names in DATASETS["each"] for variant in PLAN.variants],
)


use rule job as embed_tasks with:
    input:
        unpack(EMBED.inputs),
        unpack(probe_if_images),
        **files("images"),
    output:
        **files("embeddings", "priors", "features"),
    pathvars:
        job=EMBED.label,
    priority: 1
    resources:
        **resources_for(embedding_demand),
    params:
        **EMBED.params,
    message:
        "Embedding the tasks: {output.embeddings}"
