# forgetscope: which properties of a task sequence make continual learning hard?

from snakemake.utils import min_version

min_version("9.27")


include: "rules/internals.smk"
include: "rules/common.smk"
include: "rules/files.smk"
include: "rules/scripts.smk"
include: "rules/resources.smk"
include: "rules/running.smk"
include: "rules/targets.smk"


rule all:
    default_target: True
    input:
        rules.figures.input,
        rules.tables.input if PLAN else [],
        rules.html.input if PLAN else [],


if PLAN:

    include: "rules/data.smk"
    include: "rules/task2vec.smk"
    include: "rules/sequences.smk"
    include: "rules/training.smk"
    include: "rules/external.smk"
    include: "rules/analysis.smk"
    include: "rules/prediction_files.smk"
    include: "rules/design.smk"


include: "rules/figures.smk"


if BESIDE_THE_PAPER:

    include: "rules/published.smk"


connect_scripts()
LAUNCH.targets = [step.name for step in our_rules() if not script_of(step)]


onstart:
    before_the_first_job()


onsuccess:
    after_the_last_job(succeeded=True)


onerror:
    after_the_last_job(succeeded=False)
