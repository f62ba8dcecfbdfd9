# The orders, which training depends on, and their properties, which it does not.

DRAW = Job(
    "draw_orders",
    "orders",
    PLAN.orders,
    "{dataset}/{set}-{size}",
    [orders_named(c.dataset, s, PLAN.size(c, s)) for c in PLAN.study.described for s in c.sets],
    gathers=runs_to_take_orders_from,
)


use rule job as draw_orders with:
    input:
        unpack(DRAW.inputs),
        unpack(embeddings_to_draw_by),
        **files("tasks"),
    output:
        **files("orders"),
    pathvars:
        job=DRAW.label,
    localrule: True
    params:
        **DRAW.params,
    message:
        "Drawing the {wildcards.set} sequences of {wildcards.dataset}"


DESCRIBE = Job("describe_sequences", "analysis", PLAN.description, **DATASETS)


use rule job as describe_sequences with:
    input:
        unpack(DESCRIBE.inputs),
        [path(kind, variant=v) for kind in ("embeddings", "priors") for v in PLAN.variants],
        **files("images", "features", "tasks", variant=""),
        orders=orders_of_dataset,
    output:
        **files("sequences", "scores", "relabelled_scores", "distances"),
    pathvars:
        job=DESCRIBE.label,
    localrule: True
    params:
        **DESCRIBE.params,
    message:
        "Measuring the properties of the sequences of {wildcards.dataset}"
