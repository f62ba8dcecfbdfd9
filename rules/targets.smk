# What can be asked for by name.

TABLE1 = formats("table1", ("md", "tex", "csv"))
BESIDE_THE_PAPER = formats("reproduction", ["md"]) if CONFIG.study == PUBLISHED else {}


rule figures:
    input:
        TABLE1.values(),
        BESIDE_THE_PAPER.values(),
        figure_files([*GALLERY.stems, *REQUESTED]),


rule tables:
    input:
        f"{OUT}/correlations.csv",


rule html:
    input:
        f"{OUT}/report.html",


rule data:
    input:
        contact_sheets(),


rule embeddings:
    input:
        each_dataset("embeddings.npy"),


rule table1:
    input:
        TABLE1.values(),


# figure1 to figure6, summary, properties, distances, reproduction, predictor and design
for figure, stems in (GALLERY.figures | {name: [name] for name in ON_REQUEST}).items():

    rule:
        name:
            figure
        input:
            figure_files(stems),
            BESIDE_THE_PAPER.values() if figure == "reproduction" else [],
