# One job trains one cell with one seed on one block of sequences.

BLOCK = "{setting}/{algorithm}/{set}/seed-{seed}/part-{part}"


rule train_block:
    input:
        images=lambda w: f"{OUT}/{PLAN.dataset_of[w.setting]}/images.npz",
        orders=lambda w: f"{OUT}/{PLAN.dataset_of[w.setting]}/orders/{w.set}.csv",
    output:
        errors=f"{OUT}/runs/{BLOCK}/errors.json",
    log:
        f"{OUT}/logs/train_block/{BLOCK}.log",
    benchmark:
        f"{OUT}/benchmarks/train_block/{BLOCK}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        gpu=GPUS,
        mem_mb=3000,
    params:
        **job("train_block.py", "training", lambda w: PLAN.training(w), on_device),
    message:
        f"Training {BLOCK.replace('{', '{wildcards.')}"
    shell:
        RUN
