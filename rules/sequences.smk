# The orders, which training depends on, and their properties, which it does not.


DRAW = Job(
    "draw_orders",
    "orders",
    lambda w: {
        "set_name": w.set,
        "arguments": PLAN.draw(w.dataset, w.set, None if w.size == "all" else int(w.size)),
    },
)


rule draw_orders:
    input:
        DRAW.stamp,
        unpack(embeddings_for_extremes),
        tasks=rules.import_dataset.output.tasks,
    output:
        orders=f"{OUT}/{{dataset}}/orders/{{set}}-{{size}}.csv",
    log:
        f"{OUT}/logs/draw_orders/{{dataset}}/{{set}}-{{size}}.log",
    benchmark:
        f"{OUT}/benchmarks/draw_orders/{{dataset}}/{{set}}-{{size}}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=500,
    params:
        **DRAW.params,
    message:
        "Drawing the {wildcards.set} sequences of {wildcards.dataset}"
    shell:
        RUN


DESCRIBE = Job("describe_sequences", "analysis", lambda w: PLAN.description(w.dataset))


rule describe_sequences:
    input:
        DESCRIBE.stamp,
        rules.import_dataset.output.images,
        f"{OUT}/{{dataset}}/features.npz",
        [
            f"{OUT}/{{dataset}}/{name}{v}.npy"
            for name in ("embeddings", "priors")
            for v in PLAN.variants
        ],
        tasks=rules.import_dataset.output.tasks,
        orders=lambda w: [
            orders_file(w.dataset, *s) for s in PLAN.study.set_sizes(w.dataset).items()
        ],
    output:
        sequences=f"{OUT}/{{dataset}}/sequences.csv",
        scores=f"{OUT}/{{dataset}}/scores.csv",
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
        **DESCRIBE.params,
    message:
        "Measuring the properties of the sequences of {wildcards.dataset}"
    shell:
        RUN
