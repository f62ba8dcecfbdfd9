"""The last lines that a run of the workflow prints."""

from collections.abc import Collection
from pathlib import Path

from forgetscope.analysis.statistics import SIGNIFICANCE
from forgetscope.errors import PREFIX
from forgetscope.figures import table1
from forgetscope.tables import read_table


def summary(folder: Path, since: float, stems: Collection[str]) -> str:
    """The correlations are shown only if this run made them: older ones may be stale."""
    lines = [""]
    correlations = folder / "correlations.csv"
    if correlations.exists() and correlations.stat().st_mtime >= since:
        shown = table1.entries(read_table(correlations))
        if len(shown):
            title = f"Pearson's r with the final error (* p < {SIGNIFICANCE})"
            lines += [title, table1.plain(shown), ""]
    lines.append(f"Tables:  {folder}")
    if (folder / "figures").is_dir():
        lines.append(f"Figures: {folder / 'figures'}")
    if (folder / "report.html").exists() and (folder / "report.html").stat().st_mtime >= since:
        lines.append(f"Report:  {folder / 'report.html'}")
    old = (path.stem for path in folder.glob("figures/*.pdf") if path.stat().st_mtime < since)
    if left := sorted(set(old) - set(stems)):
        lines.append(f"Left from another config or target, and not updated: {', '.join(left)}")
    return "\n".join(lines)


def failure(folder: Path, since: float) -> str:
    """What the first job to fail in this run said, so that nobody has to look for its log."""
    logs = {path: path.stat().st_mtime for path in (folder / "logs").rglob("*.log")}
    for path in sorted(logs, key=logs.__getitem__):
        if logs[path] >= since:
            _, found, message = path.read_text(errors="replace").partition(PREFIX)
            if found:
                return f"\n{PREFIX}{message.strip()}"
    return f"\nThe jobs' logs are in {folder / 'logs'}."
