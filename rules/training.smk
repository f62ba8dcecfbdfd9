# One job trains one cell with one seed on one block of sequences.


TRAIN = Job("train_block", "training", PLAN.training)


rule train_block:
    input:
        TRAIN.stamp,
        images=lambda w: f"{OUT}/{PLAN.cell_of(w).dataset}/images.npz",
        orders=lambda w: orders_of(PLAN.cell_of(w), w.set),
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
        **resources_for(training_demand),
    params:
        **TRAIN.params,
    message:
        f"Training {BLOCK.replace('{', '{wildcards.')}"
    shell:
        RUN
