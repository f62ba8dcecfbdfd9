"""The last lines that a run of the workflow prints."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from forgetscope.analysis.standings import Standings
from forgetscope.analysis.statistics import SIGNIFICANCE
from forgetscope.analysis.tuning import read_tuning
from forgetscope.config.study import Study
from forgetscope.core.errors import PREFIX
from forgetscope.core.paths import StudyFolder
from forgetscope.report import advice, table1
from forgetscope.report.answers import best_method
from forgetscope.report.contest import Contest
from forgetscope.report.labels import Titles
from forgetscope.report.leaderboard import PaperTable

_wrapped = textwrap.TextWrapper(100, break_on_hyphens=False).fill
_bulleted = textwrap.TextWrapper(100, "- ", "  ", break_on_hyphens=False).fill


def summary(
    folder: StudyFolder, since: float, study: Study | None, sources: Mapping[str, Sequence[Path]]
) -> str:
    """It shows and points at only what this run made, since the rest may be stale.

    `sources` holds the study's figures, each with the files that it is drawn from.
    """

    def is_new(path: Path) -> bool:
        return path.exists() and path.stat().st_mtime >= since

    parts = []
    if is_new(folder.path("correlations")):
        shown = table1.entries(folder.table("correlations"), Titles.read(folder))
        title = f"Pearson's r with the final error (* p < {SIGNIFICANCE})"
        parts += [f"{title}\n{table1.plain(shown)}"] if len(shown) else []
    is_ranked = study and is_new(folder.path("leaderboard"))
    if is_ranked or is_new(folder.path("tuning")):
        parts += list(_tuned(folder)) or ["No algorithm has the key `tune`."] * (not is_ranked)
    if study and is_ranked:
        parts += _ranked(folder, study)

    lines, figures = [f"Tables:  {folder.root}"], folder.glob("figure", stem="*", extension="csv")
    stale = [path.stem for path in figures if _is_stale(path, sources.get(path.stem))]
    if drawn := [path.stem for path in figures if is_new(path)]:
        some = f" ({', '.join(drawn)})" * (len(drawn) < len(figures) or len(drawn) < 5)
        lines.append(f"Figures: {figures[0].parent}{some}")
    if is_new(page := folder.path("html")):
        lines.append(f"Report:  {page}")
    elif page.exists() and _is_stale(page, [*filter(is_new, folder.root.glob("*.csv"))]):
        stale.append(page.name)
    if stale:
        lines.append(f"Left from an earlier run, and not updated: {', '.join(stale)}")
    return "\n" + "\n\n".join([*parts, "\n".join(lines)])


def _is_stale(path: Path, sources: Sequence[Path] | None) -> bool:
    made = path.stat().st_mtime
    return sources is None or any(own.exists() and own.stat().st_mtime > made for own in sources)


def _tuned(folder: StudyFolder) -> Iterator[str]:
    tuning = read_tuning(folder)
    if chosen := [
        f"  {c['title']} on {c['setting']}: {{{c['choice']}}}" for c in advice.choices(tuning)
    ]:
        yield "\n".join(["Chosen on held-out training data:", *chosen])
    yield from (_wrapped(f"Warning: {text}") for text in advice.edge_warnings(tuning))


def _ranked(folder: StudyFolder, study: Study) -> Iterator[str]:
    standings = Standings.read(folder)
    if standings.leaderboard.empty:
        yield "There are no random, permuted or custom sequences to compare the methods on."
        return
    yield PaperTable(standings.leaderboard, standings.differences).plain()
    for contest in Contest.all_of(study, standings, read_tuning(folder)):
        said = [*best_method(contest), *advice.to_settle(contest)]
        yield "\n".join([f"On {contest.setting}:", *map(_bulleted, said)])


def failure(folder: StudyFolder, since: float) -> str:
    """What the first job to fail in this run said, so that nobody has to look for its log."""
    logs = {path: path.stat().st_mtime for path in folder.glob("log", job="**/*")}
    for path in sorted(logs, key=logs.__getitem__):
        if logs[path] >= since:
            _, found, message = path.read_text(errors="replace").partition(PREFIX)
            if found:
                return f"\n{PREFIX}{message.strip()}"
    return f"\nThe jobs' logs are in {folder.path('log').parent}."
