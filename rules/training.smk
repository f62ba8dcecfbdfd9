# Our own cells. A job trains one cell on one block of a set, and looks in the store first.
#
# Costly runs get a job for each seed, from the rule `train_block` or `tune_block`. Cheap ones
# share a job, from a rule such as `train_block_0_to_2` that is named after its seeds.

from forgetscope.planning.jobs import sets_by_seeds

TRAINED = [(c, name) for c in STUDY.cells if c.is_ours for name in c.sets if name != "tuning"]
TUNED = [(cell, "tuning") for cell in PLAN.tuned]


rule embed_images:
    input:
        **files("images"),
    output:
        **files("frozen"),
    log:
        log_file("embed_images/{dataset}-{key}"),
    wildcard_constraints:
        key="[0-9a-f]+",
    conda:
        PRETRAINED_ENVIRONMENT
    threads: its_threads
    resources:
        **resources_for(frozen_features_demand),
    params:
        context=context(lambda w: {"features": PLAN.frozen[w.dataset, w.key]}),
    message:
        "Computing a pretrained network's features of {wildcards.dataset}"
    shell:
        script("embed_images")


for seeds, folders in sets_by_seeds(PLAN, TRAINED).items():

    rule:
        name:
            rule_name("train_block", seeds)
        input:
            unpack(data_of_block),
            unpack(lambda w: choice_of(cell_of(w))),
        output:
            errors=[path("errors", seed=seed) for seed in seeds or ["{seed}"]],
        log:
            log_file(f"train_block/{block_name(seeds)}"),
        wildcard_constraints:
            setting=only(folders),
        conda:
            environment_of
        threads: its_threads
        resources:
            **resources_for(functools.partial(training_demand, seeds)),
        params:
            revisions=lambda w: revisions_of(cell_of(w).recipe),
            recipe=lambda w: cell_of(w).recipe_for(w.set),
            block_size=lambda w: PLAN.block_size(cell_of(w), w.set),
            context=context(lambda w, seeds=seeds: {"blocks": blocks_of(w, seeds)}),
        message:
            f"Training {block_name(seeds)}".replace("{", "{wildcards.")
        shell:
            script("train_block")


# A grid's candidates, on held-out data.
for seeds, folders in sets_by_seeds(PLAN, TUNED).items():

    rule:
        name:
            rule_name("tune_block", seeds)
        input:
            unpack(data_of_block),
        output:
            trials=[path("trials", seed=seed) for seed in seeds or ["{seed}"]],
        log:
            log_file(f"tune_block/{block_name(seeds)}"),
        wildcard_constraints:
            setting=only(folders),
        priority: 1  # the training waits for it
        conda:
            environment_of
        threads: its_threads
        resources:
            **resources_for(functools.partial(training_demand, seeds)),
        params:
            revisions=lambda w: revisions_of(cell_of(w).recipe),
            recipe=lambda w: cell_of(w).recipe,
            grid=lambda w: cell_of(w).tune,
            block_size=lambda w: PLAN.block_size(cell_of(w), w.set),
            context=context(lambda w, seeds=seeds: {"blocks": blocks_of(w, seeds)}),
        message:
            f"Tuning {block_name(seeds)}".replace("{", "{wildcards.")
        shell:
            script("tune_block")


rule widen_grid:
    input:
        unpack(data_of_block),
        trials=lambda w: [path("trials", **b) for b in PLAN.blocks([cell_of(w)], ["tuning"])],
    output:
        **files("widened"),
    log:
        log_file("widen_grid/{setting}/{algorithm}"),
    conda:
        environment_of
    threads: its_threads
    resources:
        **resources_for(widening_demand),
    params:
        revisions=lambda w: revisions_of(cell_of(w).recipe),
        recipe=lambda w: cell_of(w).recipe,
        grid=lambda w: cell_of(w).tune,
        block_size=lambda w: PLAN.block_size(cell_of(w), "tuning"),
        limit=STUDY.tuning.widen,
        blocks=lambda w: [
            b | {"dataset": cell_of(w).dataset} for b in PLAN.blocks([cell_of(w)], ["tuning"])
        ],
    message:
        "Choosing the settings of {wildcards.setting}/{wildcards.algorithm}"
    shell:
        script("widen_grid")


rule collect_tuning:
    input:
        widened=[path("widened", **cell.names) for cell in PLAN.tuned],
    output:
        **files("tuning"),
    log:
        log_file("collect_tuning"),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    params:
        revision=REVISIONS["analysis"],
        entrants=[cell.entrant for cell in PLAN.tuned],
    message:
        "Listing the candidates of each grid"
    shell:
        script("collect_tuning")
