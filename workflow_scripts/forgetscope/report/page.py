"""One HTML file with no scripts and no links out, which opens offline."""

import base64
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
import yaml

from forgetscope.analysis.hardness import CELL
from forgetscope.analysis.statistics import SIGNIFICANCE
from forgetscope.config.figures import figure_of
from forgetscope.config.properties import MEASURES
from forgetscope.config.sets import SETS
from forgetscope.core.paths import StudyFolder
from forgetscope.report import labels, table1
from forgetscope.report.findings import findings
from forgetscope.runtime.provenance import Provenance
from forgetscope.task2vec.chance import near_chance
from forgetscope.task2vec.features import Features
from forgetscope.tasks.pool import Pool
from forgetscope.tasks.titles import sequence_title

LISTED = ("comparisons", "predictor", "design")  # the tables that the page prints row by row


def render(
    folder: StudyFolder, names: Sequence[str], stems: Sequence[str], datasets: Sequence[str]
) -> str:
    """With these tables, these figures, and the contact sheets of these datasets."""
    study, tables = Provenance.of_study(folder), {name: folder.table(name) for name in names}
    jobs = list(filter(None, map(Provenance.read, folder.glob("provenance", job="**/*"))))
    hardness, correlations = tables["hardness"], tables["correlations"]
    dataset_of = {cell.setting: cell.dataset for cell in study.study.cells}
    pools = {name: Pool.read(folder, name) for name in dataset_of.values()}
    incremental = {c.setting for c in study.study.cells if c.recipe.scenario == "class"}
    shown = table1.entries(correlations)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters |= {
        "r": lambda r: "–" if pd.isna(r) else labels.format_r(r),
        "p": lambda p: "–" if pd.isna(p) else f"{p:.4f}" if p < 0.01 else f"{p:.3f}",
        "percent": lambda error: "–" if pd.isna(error) else f"{100 * error:z.2f}".replace("-", "−"),
        "algorithm": labels.algorithm_title,
        "property": labels.property_title,
        "tasks": lambda sequence, setting: sequence_title(pools[dataset_of[setting]], sequence),
        "set": lambda name: SETS[name].title,
    }
    template = environment.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))
    trained = hardness[hardness["set"] != "solo"]
    means = trained.groupby([*CELL, "set"], sort=False)[list(MEASURES)].mean().reset_index()
    return template.render(
        name=study.settings["name"],
        runs=int(trained["seeds"].sum()),
        findings=findings(
            hardness, correlations, tables["comparisons"], tables.get("predictor"), incremental
        ),
        warnings=list(_warnings(folder, pools)),
        rankings=list(_rankings(correlations)),
        table1=table1.grid(shown, str, table1.marked_cell),
        notes=table1.notes(shown),
        measures=MEASURES,
        means=means.to_dict("records"),
        **{name: tables[name].to_dict("records") if name in tables else [] for name in LISTED},
        figures=[_picture(*entry) for entry in _captioned(folder, stems, datasets)],
        settings=yaml.safe_dump(
            study.settings, sort_keys=False, allow_unicode=True, default_flow_style=None
        ),
        versions=_versions([study, *jobs]),
        devices=sorted({job.device for job in jobs}),
    )


def _warnings(folder: StudyFolder, pools: Mapping[str, Pool]) -> Iterator[str]:
    """Of the small probe where there is one, since the embeddings are its own, or the ResNet."""
    trained = folder.table("accuracy") if folder.path("accuracy").exists() else pd.DataFrame()
    for name, pool in pools.items():
        accuracy = dict(trained.to_numpy()).get(name, math.nan)
        if (path := folder.path("features", dataset=name, variant="")).exists():
            own = Features.load(path).accuracy
            accuracy = accuracy if math.isnan(own) else own
        if warning := near_chance(name, accuracy, len(pool.classes)):
            yield warning


def _rankings(correlations: pd.DataFrame) -> Iterator[dict[str, Any]]:
    final = correlations.query("measure == 'final_error' and note == ''")
    for _, own in final.groupby([*CELL, "set", "length"], sort=False):
        ranked = own.sort_values("r", key=abs, ascending=False, kind="stable")
        rows = [
            dict(row, mark=labels.dispute(row), sound=row["p_relabel_adjusted"] < SIGNIFICANCE)
            for _, row in ranked.iterrows()
        ]
        ceiling = own["ceiling"].iloc[0]
        yield dict(
            own.iloc[0],
            cell=labels.cell_name(own.iloc[0]),
            rows=rows,
            ceiling=None if pd.isna(ceiling) else ceiling,
        )


def _captioned(
    folder: StudyFolder, stems: Sequence[str], datasets: Sequence[str]
) -> Iterator[tuple[Path, str]]:
    for stem in stems:
        kind, subject = figure_of(stem)
        yield folder.path("figure", stem=stem, extension="png"), kind.caption.format(subject)
    for name in datasets:
        yield folder.path("contact_sheet", dataset=name), f"The dataset {name}, as it was read."


def _picture(path: Path, caption: str) -> dict[str, Any]:
    raw = path.read_bytes()
    return {
        "caption": caption,
        "source": "data:image/png;base64," + base64.b64encode(raw).decode(),
        "width": int.from_bytes(raw[16:20]) * 2 // 5,  # from its header: 300 dpi shown at 120
    }


def _versions(records: Sequence[Provenance]) -> dict[str, str]:
    found: dict[str, set[str]] = {}
    for record in records:
        for name, version in record.versions.items():
            found.setdefault(name, set()).add(version)
    return {name: " and ".join(sorted(versions)) for name, versions in found.items()}
