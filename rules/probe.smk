# The probe, trained on the study's datasets of images.

PROBE = Job(
    "train_probe", "probe", PLAN.probe, context=lambda: {"names": PLAN.probed}, name="probe"
)


use rule job as train_probe with:
    input:
        unpack(PROBE.inputs),
        images=each_dataset("images", PLAN.probed),
    output:
        **files("probe", "accuracy"),
    pathvars:
        job=PROBE.label,
    priority: 1  # the longest chain of jobs starts here
    resources:
        **resources_for(probe_demand),
    params:
        **PROBE.params,
    message:
        "Training the probe"
