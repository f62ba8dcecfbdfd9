"""Copies results/paper-cpu and its checks into results/published, cut down to a few megabytes.

python -m forgetscope.reproduction.publish, in the folder that holds results/
"""

import shutil
from pathlib import Path

import pandas as pd

from forgetscope.config.loading import read_yaml
from forgetscope.config.study import PUBLISHED
from forgetscope.sequences.description import distance_table, space_in
from forgetscope.tables import read_table, write_table

STUDY = "paper-cpu"
OF_THE_STUDY = (
    *("probe.csv", "measures.csv", "hardness.csv", "correlations.csv", "comparisons.csv"),
    *("*/tasks.csv", "*/sequences.csv", "*/distances.csv"),
)
OF_A_CHECK = ("probe.csv", "measures.csv", "*/distances.csv")
DIGITS = 6


def publish(results: Path) -> None:
    source, target = results / STUDY, results / PUBLISHED
    _copy(source, target, OF_THE_STUDY)
    shutil.copyfile(source / "study.json", target / "study.json")
    _write(_drawn_curves(source), target / "curves.csv")
    for folder in (path.parent for path in source.glob("*/embeddings-exact.npy")):
        exact = distance_table(space_in(folder, None, "-exact"))
        _write(exact, target / folder.name / "distances-exact.csv")
    for check in read_yaml(target / "checks.yaml")["studies"]:
        _copy(results / check, target / "checks" / check, OF_A_CHECK)


def _drawn_curves(study: Path) -> pd.DataFrame:
    """Those that Figures 2 and 3 show. All of them would take most of the room."""
    keys = ["setting", "set", "sequence"]
    drawn = pd.concat(read_table(path)[keys] for path in study.glob("figures/figure[23]-*.csv"))
    return read_table(study / "curves.csv").merge(drawn.drop_duplicates())


def _copy(source: Path, target: Path, patterns: tuple[str, ...]) -> None:
    for path in (path for pattern in patterns for path in source.glob(pattern)):
        _write(read_table(path), target / path.relative_to(source))


def _write(table: pd.DataFrame, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_table(table, path, float_format=f"%.{DIGITS}g")


if __name__ == "__main__":
    publish(Path("results"))
