"""The last lines that a run of the workflow prints."""

from collections.abc import Collection

from forgetscope.analysis.statistics import SIGNIFICANCE
from forgetscope.core.errors import PREFIX
from forgetscope.core.paths import StudyFolder
from forgetscope.core.tables import read_table
from forgetscope.report import table1


def summary(folder: StudyFolder, since: float, stems: Collection[str]) -> str:
    """The correlations are shown only if this run made them: older ones may be stale."""
    lines = [""]
    correlations, page = folder.path("correlations"), folder.path("html")
    figures = folder.glob("figure", stem="*", extension="*")
    if correlations.exists() and correlations.stat().st_mtime >= since:
        shown = table1.entries(read_table(correlations))
        if len(shown):
            title = f"Pearson's r with the final error (* p < {SIGNIFICANCE})"
            lines += [title, table1.plain(shown), ""]
    lines.append(f"Tables:  {folder.root}")
    if figures:
        lines.append(f"Figures: {figures[0].parent}")
    if page.exists() and page.stat().st_mtime >= since:
        lines.append(f"Report:  {page}")
    old = (path.stem for path in figures if path.suffix == ".pdf" and path.stat().st_mtime < since)
    if left := sorted(set(old) - set(stems)):
        lines.append(f"Left from another config or target, and not updated: {', '.join(left)}")
    return "\n".join(lines)


def failure(folder: StudyFolder, since: float) -> str:
    """What the first job to fail in this run said, so that nobody has to look for its log."""
    logs = {path: path.stat().st_mtime for path in folder.glob("log", job="**/*")}
    for path in sorted(logs, key=logs.__getitem__):
        if logs[path] >= since:
            _, found, message = path.read_text(errors="replace").partition(PREFIX)
            if found:
                return f"\n{PREFIX}{message.strip()}"
    return f"\nThe jobs' logs are in {folder.path('log').parent}."
