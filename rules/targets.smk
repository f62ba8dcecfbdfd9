# What can be asked for by name.

TABLE1 = formats("table1", ("md", "tex", "csv"))


rule figures:
    input:
        TABLE1.values(),
        [figure_files(figure) for figure in GALLERY.figures],


rule tables:
    input:
        f"{OUT}/correlations.csv",


rule embeddings:
    input:
        each_dataset("embeddings.npy"),


rule table1:
    input:
        TABLE1.values(),


# figure1 to figure6, and distances
for figure in GALLERY.figures:

    rule:
        name:
            figure
        input:
            figure_files(figure),
