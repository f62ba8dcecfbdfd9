# The predictor, tried on fresh sequences and used to design some.


rule score_predictor:
    input:
        unpack(lambda w: fitted_on(PLAN.designs.predictable, is_tried=True)),
    output:
        **files("predictions", "predictor"),
    log:
        log_file("score_predictor"),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    params:
        revision=REVISIONS["analysis"],
        cells=lambda w: predictable(PLAN.designs.predictable),
        context=context(lambda w: {"study": STUDY}),
    message:
        "Scoring the predictor"
    shell:
        script("score_predictor")


rule search_orders:
    input:
        unpack(lambda w: fitted_on([cell_of(w)], is_searched=False) | choice_of(cell_of(w))),
        images=lambda w: path("images", dataset=cell_of(w).dataset),
    output:
        **files("search"),
    log:
        log_file("search_orders/{setting}/{algorithm}"),
    conda:
        environment_of
    threads: its_threads
    resources:
        **resources_for(search_demand),
    params:
        revision=REVISIONS["analysis"],
        revisions=lambda w: revisions_of(cell_of(w).recipe),
        cell=lambda w: cell_of(w).model_copy(update={"title": None}),
        settings=lambda w: PLAN.designs.settings(cell_of(w)).model_dump(exclude={"count"}),
        context=context(lambda w: {"study": STUDY}),
    message:
        "Searching for easy and hard orders of {wildcards.setting}/{wildcards.algorithm}"
    shell:
        script("search_orders")


rule propose_design:
    input:
        unpack(lambda w: fitted_on([cell_of(w)])),
    output:
        **files("designed", "custom", "classes"),
    log:
        log_file("propose_design/{setting}/{algorithm}"),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    params:
        revision=REVISIONS["analysis"],
        measure=lambda w: cell_of(w).recipe.measure,
        settings=lambda w: PLAN.designs.settings(cell_of(w)),
        context=context(lambda w: {"study": STUDY, "cell": cell_of(w)}),
    message:
        "Designing sequences for {wildcards.setting}/{wildcards.algorithm}"
    shell:
        script("propose_design")


rule compare_design:
    input:
        unpack(trials_of_designs),
    output:
        **files("design"),
    log:
        log_file("compare_design"),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    params:
        revision=REVISIONS["analysis"],
        cells=lambda w: predictable(PLAN.designs.designed),
    message:
        "Comparing the designed sequences with their predictions"
    shell:
        script("compare_design")
