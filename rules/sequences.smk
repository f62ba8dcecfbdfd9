# The orders, which training depends on, and their properties, which it does not.


rule draw_orders:
    input:
        unpack(runs_to_take_orders_from),
        unpack(embeddings_to_draw_by),
        **files("tasks"),
    output:
        **files("orders"),
    log:
        log_file("draw_orders/{dataset}/{set}-{size}"),
    wildcard_constraints:
        dataset=f"({stand_in_for_data('')})?{NAME_PATTERN}",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    params:
        revision=REVISIONS["orders"],
        arguments=lambda w: PLAN.draw(w.dataset, w.set, None if w.size == "all" else int(w.size)),
    message:
        "Drawing the {wildcards.set} sequences of {wildcards.dataset}"
    shell:
        script("draw_orders")


rule describe_sequences:
    input:
        [path(kind, variant=v) for kind in ("embeddings", "priors") for v in PLAN.variants],
        **files("images", "features", "tasks", variant=""),
        orders=orders_of_dataset,
    output:
        **files("sequences", "scores", "relabelled_scores", "distances"),
    log:
        log_file("describe_sequences/{dataset}"),
    localrule: True
    conda:
        ENVIRONMENT
    threads: its_threads
    resources:
        mem_mb=1000,
        core_seconds=lambda w: describing_seconds(w.dataset),
    params:
        revision=REVISIONS["analysis"],
        sets=lambda w: list(STUDY.set_sizes(w.dataset)),
        variants=PLAN.variants,
        properties=lambda w: STUDY.properties[w.dataset],
        train_per_class=lambda w: dataset_of(w).train_per_class,
        repeats=lambda w: dataset_of(w).sequences.repeats,
    message:
        "Measuring the properties of the sequences of {wildcards.dataset}"
    shell:
        script("describe_sequences")
