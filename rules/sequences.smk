# The orders, which training depends on, and their properties, which it does not.


rule draw_orders:
    input:
        unpack(embeddings_for_extremes),
        tasks=rules.import_dataset.output.tasks,
    output:
        orders=f"{OUT}/{{dataset}}/orders/{{set}}.csv",
    log:
        f"{OUT}/logs/draw_orders/{{dataset}}/{{set}}.log",
    benchmark:
        f"{OUT}/benchmarks/draw_orders/{{dataset}}/{{set}}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=500,
    params:
        **job(
            "draw_orders.py",
            "orders",
            lambda w: {"set_name": w.set, "arguments": PLAN.draws(w.dataset)[w.set]},
        ),
    message:
        "Drawing the {wildcards.set} sequences of {wildcards.dataset}"
    shell:
        RUN


rule describe_sequences:
    input:
        tasks=rules.import_dataset.output.tasks,
        orders=lambda w: expand(
            rules.draw_orders.output.orders, dataset=w.dataset, set=PLAN.draws(w.dataset)
        ),
        embeddings=[f"{OUT}/{{dataset}}/embeddings{variant}.npy" for variant in PLAN.variants],
        priors=[f"{OUT}/{{dataset}}/priors{variant}.npy" for variant in PLAN.variants],
    output:
        sequences=f"{OUT}/{{dataset}}/sequences.csv",
        distances=f"{OUT}/{{dataset}}/distances.csv",
    log:
        f"{OUT}/logs/describe_sequences/{{dataset}}.log",
    benchmark:
        f"{OUT}/benchmarks/describe_sequences/{{dataset}}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
    params:
        **job(
            "describe_sequences.py",
            "analysis",
            lambda w: {"suffixes": [variant.replace("-", "_") for variant in PLAN.variants]},
        ),
    message:
        "Measuring the properties of the sequences of {wildcards.dataset}"
    shell:
        RUN
