"""The distance between every two tasks, beside each task's complexity."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from forgetscope.core.paths import StudyFolder
from forgetscope.report.figures.style import COLOURS, PAGE_WIDTH, Drawing

MOST_LABELS = 60


def distance_matrix(folder: StudyFolder, dataset: str) -> Drawing:
    """Tasks are in order of complexity."""
    ordered = folder.table("distances", dataset=dataset).sort_values("complexity", kind="stable")
    tasks, count = list(ordered["task"]), len(ordered)
    side = min(5.2, 1.8 + 0.09 * count)
    figure = Figure(figsize=(min(PAGE_WIDTH, side + 1.8), side + 0.7), layout="constrained")
    matrix, bars = figure.subplots(1, 2, sharey=True, width_ratios=[side, 1.2])

    image = matrix.imshow(
        ordered[tasks].to_numpy(), cmap="viridis", vmin=0, aspect="auto", interpolation="none"
    )
    labelled = range(0, count, -(-count // MOST_LABELS))
    names = [ordered["name"].iloc[row] for row in labelled]
    size = 6 if count > 30 else 7
    matrix.set_xticks(labelled, names, rotation=90, fontsize=size)
    matrix.set_yticks(labelled, names, fontsize=size)
    matrix.tick_params(length=0)
    matrix.spines[:].set_visible(False)
    label = "Task2Vec distance between tasks"
    figure.colorbar(image, ax=matrix, location="top", label=label, aspect=40, pad=0.015)

    bars.barh(range(count), ordered["complexity"], color=COLOURS[0], height=0.75)
    bars.set_xlabel("Complexity C(t)")
    bars.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    bars.tick_params(axis="y", length=0)
    return Drawing(figure, ordered[["task", "name", "complexity", *tasks]])
