# The published results beside the paper's.

BESIDE = Job("compare_with_paper", "figures")
PUBLISHED_TABLES = set(FOLDER.root.rglob("*.csv")) - set(
    FOLDER.glob("figure", stem="*", extension="*")
)


use rule job as compare_with_paper with:
    input:
        unpack(BESIDE.inputs),
        sorted(PUBLISHED_TABLES),
        path("record"),
    output:
        **BESIDE_THE_PAPER,
    pathvars:
        job=BESIDE.label,
    localrule: True
    params:
        **BESIDE.params,
    message:
        "Setting our results beside the paper's"
