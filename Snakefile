# forgetscope: which properties of a task sequence make continual learning hard?

from snakemake.utils import min_version

min_version("9.27")


include: "rules/common.smk"
include: "rules/jobs.smk"
include: "rules/targets.smk"


rule all:
    default_target: True
    input:
        rules.figures.input,


if PLAN:

    include: "rules/data.smk"
    include: "rules/task2vec.smk"
    include: "rules/sequences.smk"
    include: "rules/training.smk"
    include: "rules/analysis.smk"


include: "rules/figures.smk"


onstart:
    before_the_first_job()


onsuccess:
    after_the_last_job(succeeded=True)


onerror:
    after_the_last_job(succeeded=False)
