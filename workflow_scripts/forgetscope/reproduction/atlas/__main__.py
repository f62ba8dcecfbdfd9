"""Gathers the atlas's benchmarks that have run, and puts them into results/published/atlas.

python -m forgetscope.reproduction.atlas, in the folder that holds results/

Benchmarks that were published earlier and not run again are kept. It also writes tables.md there,
on which docs/findings/atlas.md rests.
"""

import shutil
from pathlib import Path

import matplotlib.style
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from forgetscope.analysis.hardness import CELL
from forgetscope.analysis.statistics.claims import verdicts_of
from forgetscope.core.errors import plain_errors
from forgetscope.core.paths import PUBLISHED, StudyFolder
from forgetscope.core.tables import read_table, write_table
from forgetscope.report.figures.style import STYLE, draw
from forgetscope.report.markup import markdown_table
from forgetscope.reproduction.atlas.benchmarks import (
    MEASURES,
    OF_SPREAD,
    PROPERTIES,
    TABLES,
    WITH_RUNS,
)
from forgetscope.reproduction.atlas.claims import claim_tables, designers
from forgetscope.reproduction.atlas.figure import spread_figure
from forgetscope.reproduction.atlas.questions import question_tables
from forgetscope.reproduction.atlas.runs import runs_of
from forgetscope.reproduction.files import updated
from forgetscope.runtime.provenance import StudyRecord

RUNS = "runs.csv"
SEQUENCES = "(.*_)?(best|worst)_sequence|sequence|name|disparity_task"  # they take most room
DIGITS, DPI = 4, 200


def publish(results: Path) -> StudyFolder:
    atlas, tables = StudyFolder(results / PUBLISHED / "atlas"), list[tuple[str, pd.DataFrame]]()
    (atlas.root / "orders").mkdir(parents=True, exist_ok=True)
    for name in TABLES:
        if (study := StudyFolder(results / name)).path("html").exists():  # which is written last
            _add(study, atlas)
    if (atlas.root / RUNS).exists():
        tables += question_tables(atlas, runs := read_runs(atlas))
        if runs["study"].isin(OF_SPREAD).any():
            with matplotlib.style.context(["default", STYLE]):
                _save(spread_figure(atlas.table("leaderboard"), runs), atlas.root / "spread.png")
    if atlas.path("claims_by_cell").exists():
        _write(verdicts_of(atlas.table("claims_by_cell")), atlas.path("claims"))
        tables += claim_tables(atlas)
        with draw(atlas, "claims", {}) as drawing:
            _save(drawing.figure, atlas.root / "claims.png")
    parts = (
        f"{text}\n{markdown_table([*t.columns], t.to_numpy())}" for text, t in tables if len(t)
    )
    (atlas.root / "tables.md").write_text("\n".join(["# The atlas's tables\n", *parts]), "utf-8")
    return atlas


def read_runs(atlas: StudyFolder) -> pd.DataFrame:
    return read_table(atlas.root / RUNS).fillna({"left_out": ""})


def _add(study: StudyFolder, atlas: StudyFolder) -> None:
    name = study.root.name
    tables = {atlas.path(kind): _cut_down(study.table(kind)) for kind in TABLES[name]}
    if name in WITH_RUNS:
        tables[atlas.root / RUNS] = runs_of(study, WITH_RUNS[name])
        cells = StudyRecord.of(study).study.cells
        for setting, algorithm in {cell.designed_by for cell in cells if cell.designed_by}:
            _copy_orders(study, setting, algorithm, atlas.root / "orders" / name)
    else:
        for setting, algorithm in designers(study.table("design"))[CELL].drop_duplicates().values:
            _copy_orders(study, setting, algorithm, atlas.root / "orders" / setting)
    for path, table in tables.items():
        table.insert(0, "study", name)
        every = updated(path, table, ["study"])
        _write(every.sort_values("study", key=_places, kind="stable"), path)


def _copy_orders(study: StudyFolder, setting: str, algorithm: str, target: Path) -> None:
    """Copy the files of the orders that a cell designed. Each keeps its suffix."""
    for kind in ("classes", "custom"):
        path = study.existing(kind, setting=setting, algorithm=algorithm)
        shutil.copyfile(path, f"{target}{path.suffix}")


def _places(studies: pd.Series) -> pd.Series:
    return studies.map(list(TABLES).index)


def _cut_down(table: pd.DataFrame) -> pd.DataFrame:
    if "property" in table:
        table = table[table["property"].isin(PROPERTIES) & table["measure"].isin(MEASURES)]
    return table.loc[:, ~table.columns.str.fullmatch(SEQUENCES)]


def _write(table: pd.DataFrame, path: Path) -> None:
    write_table(table, path, float_format=f"%.{DIGITS}g")


def _save(figure: Figure, path: Path) -> None:
    figure.savefig(path, dpi=DPI)
    picture = Image.open(path).convert("RGB")  # a palette halves it, and this one keeps white
    picture.quantize(method=Image.Quantize.MEDIANCUT).save(path, optimize=True)


if __name__ == "__main__":
    with plain_errors():
        print(f"Wrote {publish(Path('results')).root}")
