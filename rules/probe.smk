# The probe, trained on the study's datasets.

PROBE = Job("train_probe", "probe", lambda w: PLAN.probe(), name="probe")


rule train_probe:
    input:
        PROBE.stamp,
        images=each_dataset("images.npz", PLAN.study.datasets),
    output:
        probe=f"{OUT}/probe.pt",
        accuracy=f"{OUT}/probe.csv",
    log:
        f"{OUT}/logs/train_probe.log",
    benchmark:
        f"{OUT}/benchmarks/train_probe.tsv"
    priority: 1  # the longest chain of jobs starts here
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **resources_for(probe_demand),
    params:
        **PROBE.params,
    message:
        "Training the probe"
    shell:
        RUN
