# The probe, and each task's embedding.


rule train_probe:
    input:
        images=each_dataset("images.npz", STUDY.datasets),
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
        gpu=GPUS,
        mem_mb=3000,
    params:
        **job("train_probe.py", "probe", lambda w: PLAN.probe(), on_device),
    message:
        "Training the probe"
    shell:
        RUN


rule embed_tasks:
    input:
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
        gpu=GPUS,
        mem_mb=2000,
    params:
        **job(
            "embed_tasks.py",
            "embedding",
            lambda w: PLAN.embedding(w.dataset, w.variant),
            on_device,
        ),
    message:
        "Embedding the tasks: {output.embeddings}"
    shell:
        RUN
