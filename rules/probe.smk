# The probe, trained on the study's datasets.

PROBE = Job(
    "train_probe", "probe", PLAN.probe, context=lambda: {"names": DATASET_NAMES}, name="probe"
)


use rule job as train_probe with:
    input:
        unpack(PROBE.inputs),
        images=each_dataset("images", DATASET_NAMES),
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
