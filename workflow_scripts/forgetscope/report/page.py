"""One HTML file with no scripts and no links out, which opens offline."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
import yaml

from forgetscope.analysis.hardness import CELL
from forgetscope.analysis.statistics import SIGNIFICANCE
from forgetscope.config.properties import MEASURES
from forgetscope.figures import labels, table1
from forgetscope.provenance import Provenance
from forgetscope.report.findings import findings

BAND = " Lines are least-squares fits, with 95% bands that treat sequences as independent."
CAPTIONS = {
    "summary": "Summary. What each cell's final error is made of, and every property's r with it.",
    "figure1": "Figure 1, {}. Final error against each property; a point is a sequence." + BAND,
    "figure2": "Figure 2, {}. Each task's error as two orders of one task set are learned.",
    "figure3": "Figure 3, {}. Average error at high and low complexity, and on the standard split.",
    "figure4": "Figure 4. Final error against total complexity, in every cell.",
    "figure5": "Figure 5. Final error against sequential heterogeneity.",
    "figure6": "Figure 6. The same on the orders of one task set, where complexity is constant.",
    "property": "Final error against {}, in every cell.",
    "distances": "The Task2Vec distances between the tasks of {}, in order of complexity.",
    "predictor": "The predictor, on new sequences with fresh seeds. Each task set has its own r.",
    "design": "The designed sequences: predicted error, and that measured afterwards.",
    "reproduction": "Our correlations beside those of the paper's Table 1.",
    "contact_sheet": "The dataset {}, as it was read.",
}


def render(
    tables: Mapping[str, pd.DataFrame],
    pictures: Sequence[Path],
    study: Provenance,
    jobs: Sequence[Provenance],
) -> str:
    """`tables` are by their files' stems."""
    hardness, correlations = tables["hardness"], tables["correlations"]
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
        "slashed": labels.slashed,
        "set": labels.SET_TITLES.get,
    }
    template = environment.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))
    trained = hardness[hardness["set"] != "solo"]
    return template.render(
        name=study.settings["name"],
        runs=int(trained["seeds"].sum()),
        findings=findings(hardness, correlations, tables["comparisons"], tables.get("predictor")),
        rankings=list(_rankings(correlations)),
        table1=table1.grid(
            shown,
            str,
            lambda r, p, mark: (
                f"{labels.format_r(r)} ({labels.format_p(p)}){mark}",
                p < SIGNIFICANCE,
            ),
        ),
        notes=table1.notes(shown),
        measures=MEASURES,
        means=trained.groupby([*CELL, "set"], sort=False)[list(MEASURES)]
        .mean()
        .reset_index()
        .to_dict("records"),
        **{
            name: tables[name].to_dict("records") if name in tables else []
            for name in ("comparisons", "predictor", "design")
        },
        figures=list(map(_figure, pictures)),
        settings=yaml.safe_dump(
            study.settings, sort_keys=False, allow_unicode=True, default_flow_style=None
        ),
        versions=_versions([study, *jobs]),
        devices=sorted({job.device for job in jobs}),
    )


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


def _figure(path: Path) -> dict[str, Any]:
    kind, _, subject = path.stem.partition("-")
    raw = path.read_bytes()
    return {
        "caption": CAPTIONS[kind].format(subject or path.parent.name),
        "source": "data:image/png;base64," + base64.b64encode(raw).decode(),
        "width": int.from_bytes(raw[16:20]) * 2 // 5,  # from its header: 300 dpi shown at 120
    }


def _versions(records: Sequence[Provenance]) -> dict[str, str]:
    found: dict[str, set[str]] = {}
    for record in records:
        for name, version in record.versions.items():
            found.setdefault(name, set()).add(version)
    return {name: " and ".join(sorted(versions)) for name, versions in found.items()}
