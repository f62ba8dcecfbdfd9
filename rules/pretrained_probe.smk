# The probe, from given weights. Compute nodes often cannot download them.

PROBE = Job("import_probe", "probe", lambda w: PLAN.pretrained_probe(), name="probe")


rule import_probe:
    input:
        PROBE.stamp,
    output:
        probe=f"{OUT}/probe.pt",
        accuracy=f"{OUT}/probe.csv",
    log:
        f"{OUT}/logs/import_probe.log",
    benchmark:
        f"{OUT}/benchmarks/import_probe.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
    params:
        **PROBE.params,
    message:
        "Reading the probe's weights"
    shell:
        RUN
