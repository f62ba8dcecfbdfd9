"""The table of figures."""

from typing import Literal, NamedTuple


class FigureKind(NamedTuple):
    code: str  # the function in this package that draws it, from a study's folder and a subject
    caption: str  # for the report, with the subject in its braces
    tables: tuple[str, ...] = ("hardness", "correlations", "curves", "sequences")
    each: Literal["setting", "dataset", "property"] | None = None  # the subject, if it has one
    sets: tuple[str, ...] = ()  # it is drawn only where one of these was trained
    when: Literal["always", "requested", "published"] = "always"
    optional: tuple[str, ...] = ()  # tables that `figures_only` can do without
    target: str = ""  # where that is not the figure's own name


FIGURES = {
    "figure1": FigureKind(
        "report.figures.scatter:one_setting",
        "Figure 1, {}. Final error against each property; a point is a sequence. Lines are "
        "least-squares fits, with 95% bands that treat sequences as independent.",
        each="setting",
        sets=("random", "permuted"),
    ),
    "figure2": FigureKind(
        "report.figures.curves:two_orders",
        "Figure 2, {}. Each task's error as two orders of one task set are learned.",
        each="setting",
        sets=("permuted",),
        optional=("tasks",),
    ),
    "figure3": FigureKind(
        "report.figures.curves:extremes",
        "Figure 3, {}. Average error at high and low complexity, and on the standard split.",
        each="setting",
        sets=("extremes",),
        optional=("tasks",),
    ),
    "figure4": FigureKind(
        "report.figures.scatter:complexity",
        "Figure 4. Final error against total complexity, in every cell.",
        sets=("random",),
    ),
    "figure5": FigureKind(
        "report.figures.scatter:heterogeneity",
        "Figure 5. Final error against sequential heterogeneity.",
        sets=("random",),
    ),
    "figure6": FigureKind(
        "report.figures.scatter:normalized_heterogeneity",
        "Figure 6. The same on the orders of one task set, where complexity is constant.",
        sets=("permuted",),
    ),
    "summary": FigureKind(
        "report.figures.summary:summary",
        "Summary. What each cell's final error is made of, and every property's r with it.",
    ),
    "property": FigureKind(
        "report.figures.scatter:own_property",
        "Final error against {}, in every cell.",
        each="property",
        target="properties",
    ),
    "distances": FigureKind(
        "report.figures.distances:distance_matrix",
        "The Task2Vec distances between the tasks of {}, in order of complexity. Of class "
        "orders, it shows the tasks of the standard one.",
        ("distances", "tasks"),
        each="dataset",
    ),
    "reproduction": FigureKind(
        "reproduction.figure:beside_the_paper",
        "Our correlations beside those of the paper's Table 1.",
        ("correlations",),
        when="published",
    ),
    "predictor": FigureKind(
        "report.figures.predictions:fresh_sequences",
        "The predictor, on new sequences with fresh seeds. Each task set has its own r.",
        ("predictions", "predictor"),
        when="requested",
    ),
    "design": FigureKind(
        "report.figures.predictions:designed_sequences",
        "The designed sequences: predicted error, and that measured afterwards.",
        ("design",),
        when="requested",
    ),
}


def figure_of(stem: str) -> tuple[FigureKind, str]:
    """A file's stem is the figure's name, and then any subject, as in figure1-mnist-20."""
    name, _, subject = stem.partition("-")
    return FIGURES[name], subject
