"""What all figures share."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.style
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from numpy.typing import NDArray

from forgetscope.config.figures import figure_of
from forgetscope.core.paths import StudyFolder
from forgetscope.runtime.plugins import built_in
from forgetscope.tasks.titles import shortened

PAGE_WIDTH = 7.0  # inches: both columns of a two-column paper

STYLE: Any = {
    "font.size": 7.5,
    "figure.titlesize": 9.5,
    "axes.titlesize": 8.5,
    "axes.labelsize": 8,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "savefig.dpi": 300,
    "savefig.bbox": "tight",
    "savefig.pad_inches": 0.03,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "text.parse_math": False,  # users' class names may hold dollar signs
}


MOST_NAMED = 14  # methods in a figure. The rest are grey
# Okabe and Ito's colours, which colour-blind readers tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]


class Drawing(NamedTuple):
    figure: Figure
    data: pd.DataFrame  # what it shows

    def save(self, pdf: Path, png: Path) -> None:
        """Write both files. `savefig` would lay the figure out, and draw it twice, for each."""
        figure, style = self.figure, matplotlib.rcParams
        if style["savefig.dpi"] != "figure":
            figure.set_dpi(style["savefig.dpi"])
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            figure.set_layout_engine(None)
        is_tight = style["savefig.bbox"] == "tight"
        box = figure.get_tightbbox().padded(style["savefig.pad_inches"]) if is_tight else None
        figure.savefig(pdf, bbox_inches=box, metadata={"CreationDate": None})
        figure.savefig(png, bbox_inches=box)


@contextmanager
def draw(folder: StudyFolder, stem: str, style: Any) -> Iterator[Drawing]:
    """Yield a figure. Our style, with the user's over it, holds until the block ends."""
    kind, subject = figure_of(stem)
    with matplotlib.style.context(["default", STYLE, style]):
        yield built_in(kind.code)(folder, subject)


def series_style(index: int) -> dict[str, Any]:
    """Return the style of a line, which differs from the others in more than its colour."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": "osD^vP"[index % 6],
        "linestyle": ["-", "--", "-.", ":"][index % 4],
    }


def style_numbers(shown: Sequence[str], of_the_study: Iterable[str]) -> list[int]:
    """Return each title's style. If the styles suffice, a method looks the same in all figures."""
    titles = sorted({*of_the_study, *shown}, key=lambda title: (title.casefold(), title))
    are_few = len(titles) <= MOST_NAMED and len(set(shown)) == len(shown)
    return list(map(titles.index, shown) if are_few else range(len(shown)))


def grid(
    rows: int, columns: int, panel: tuple[float, float], **sharing: Any
) -> tuple[Figure, NDArray[Any]]:
    """Return a figure with panels of this size in inches, narrowed by up to a third to fit."""
    width = max(min(panel[0] * columns, PAGE_WIDTH), panel[0] * columns * 2 / 3)
    figure = Figure(figsize=(width, panel[1] * rows + 0.8), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **sharing)


def legend_below(figure: Figure, handles: Sequence[Artist], columns: int) -> None:
    figure.legend(handles=handles, loc="outside lower center", ncols=columns, handlelength=3)


def wrapped(title: str, width: int = 22, lines: int = 2) -> str:
    """Return a title in so many lines. A longer one loses its middle, since the ends tell most."""
    fitting = (textwrap.wrap(shortened(title, room), width) for room in range(width * lines, 2, -1))
    return "\n".join(next(parts for parts in fitting if len(parts) <= lines))


def with_unit(label: str, unit: str) -> str:
    """Return a label for a low panel, which has no room for a metric's name on the same line."""
    return label + (" " if unit == "%" else "\n") + f"({unit})"
