# The probe, from given weights.

PROBE = Job("import_probe", "probe", PLAN.pretrained_probe, name="probe")


use rule job as import_probe with:
    input:
        unpack(PROBE.inputs),
    output:
        **files("probe", "accuracy"),
    pathvars:
        job=PROBE.label,
    localrule: True  # compute nodes often cannot download
    params:
        **PROBE.params,
    message:
        "Reading the probe's weights"
