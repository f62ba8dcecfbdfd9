# What can be asked for by name.

TABLE1 = formats("table1", ("md", "tex", "csv"))
BESIDE_THE_PAPER = formats("reproduction", ["md"]) if IS_PUBLISHED else {}
CONTACT_SHEETS = each_dataset("contact_sheet", DATASET_NAMES)


rule figures:
    input:
        TABLE1.values(),
        BESIDE_THE_PAPER.values(),
        figure_files(GALLERY.stems),


rule tables:
    input:
        path("correlations"),


rule html:
    input:
        path("html"),


rule data:
    input:
        CONTACT_SHEETS,


rule embeddings:
    input:
        each_dataset("embeddings"),


rule table1:
    input:
        TABLE1.values(),


# One for each figure in config/figures.py.
for figure, stems in GALLERY.targets.items():

    rule:
        name:
            figure
        input:
            figure_files(stems),
            BESIDE_THE_PAPER.values() if figure == "reproduction" else [],
