"""How a setting's methods compare, in sentences that a newcomer can follow."""

from collections.abc import Iterator

import pandas as pd

from forgetscope.analysis.statistics.inference import SIGNIFICANCE
from forgetscope.analysis.statistics.sampling import USUAL_SIZE
from forgetscope.core.tables import matching
from forgetscope.report.labels import counted, listed
from forgetscope.report.ranking import MOST_NAMED, SettingRanking, TableRow
from forgetscope.tasks.task import is_unknown

LONGEST_LIST = 30  # characters


def best_method(ranking: SettingRanking) -> Iterator[str]:
    """Yield who leads and how surely, and where the user's own methods stand."""
    first, *others = ranking.rivals.values()
    if not others:
        return
    yield f"{_verdicts(ranking, first)} {_lead(ranking, ranking.contests[0])}"
    for name in ranking.contenders:
        if name in ranking.rivals and (row := ranking.rows[name]) is not first:
            place = f"in place {list(ranking.rivals).index(name) + 1} of {len(ranking.rivals)}"
            yield f"Your method is {place}: {_verdicts(ranking, row)}"
    if risky := [pair for pair in ranking.contests if pair["three_orders_wrong"] >= 0]:
        yield _three_orders(ranking, risky)


def caveats(ranking: SettingRanking) -> Iterator[str]:
    """Yield what makes this leaderboard less sure, or less fair, than it looks."""
    yield from _diverged(ranking)
    tried = {name: len(matching(ranking.tuning, algorithm=name)) or 1 for name in ranking.rivals}
    counts = [n for name, n in tried.items() if ranking.cells[name].recipe.method.descends]
    if len(set(counts)) > 1:
        most = listed((ranking.title(n) for n in tried if tried[n] == max(counts)), MOST_NAMED)
        yield (
            f"The methods were not tuned equally: {most} had {max(counts)} candidates, "
            f"and another only {min(counts)}."
        )
    for pair in [pair for pair in ranking.pairs if not pair["n"]][:1]:
        yield (
            f"Methods that share few sequences, such as {ranking.title(pair['first'])} and "
            f"{ranking.title(pair['second'])}, are compared by their means alone."
        )
    if lucky := [row["title"] for row in ranking.sharing if row["seeds"] == 1]:
        yield (
            f"Each result of {ranking.some(lucky)} rests on one seed that sequences share, so its "
            "interval may leave out how lucky that seed was."
        )
    if few := [row["title"] for row in ranking.sharing if row["seeds"] == 2]:
        yield (
            f"The sequences share only two seeds, which widens the interval of {ranking.some(few)}."
        )


def _diverged(ranking: SettingRanking) -> Iterator[str]:
    for name, row in ranking.rows.items():
        if row["diverged"] > 0:
            how = "diverged" if ranking.cells[name].is_ours else "diverged or failed"
            runs = f"{row['diverged']} of its {counted(row['runs'], 'run')}"
            fate = ranking.score(1) if ranking.scale.unit else "the worst score on any task"
            yield f"{row['title']} {how} in {runs}. Each of those counts as {fate}."


def _verdicts(ranking: SettingRanking, row: TableRow) -> str:
    name = row["algorithm"]
    kinds: dict[str, list[str]] = {
        "clearly beats": [],
        "clearly loses to": [],
        "cannot yet be told apart from": [],
    }
    wins, losses, draws = kinds.values()
    for pair in ranking.contests:
        if name in (names := {pair["first"], pair["second"]}):
            [other] = names - {name}
            {name: wins, other: losses, "": draws}[pair["better"]].append(ranking.title(other))

    def named(titles: list[str]) -> str:
        """Name them if that is short. The grid of pairs has them all."""
        if len(titles) == len(ranking.rivals) - 1 > 1:
            return "all the others"
        is_short = len(titles) == 1 or len("".join(titles)) <= LONGEST_LIST
        return listed(titles) if is_short else f"{len(titles)} methods"

    parts = [f"{words} {named(titles)}" for words, titles in kinds.items() if titles]
    return f"{row['title']} {', and '.join(parts)}."


def _lead(ranking: SettingRanking, pair: TableRow) -> str:
    first, second = (ranking.title(pair[place]) for place in ("first", "second"))
    if not pair["difference"] and pair["chance"] == 0.5:
        return f"{first} and {second} are level."
    doubt, margin = "", ranking.points(pair["test_margin"])
    if -pair["difference"] <= pair["test_margin"]:
        doubt = f" Other test examples alone could move that lead by {margin}"
        if pd.isna(pair["test_examples"]):
            doubt += f", if there are {USUAL_SIZE:,}. The key test_examples gives their number"
        doubt += "."
    elif pair["p"] < SIGNIFICANCE and not pair["better"]:
        doubt = f" Among {len(ranking.pairs)} comparisons, that could still be chance."
    low, high = (ranking.amount(-pair[end]) for end in ("ci_high", "ci_low"))
    interval = f" (95% interval {low} to {high})" * (low != high)
    leader = "It" if pair["first"] == next(iter(ranking.rivals)) else first
    runs = "the runs with the same sequence and seed"
    if ranking.set == "imported":
        runs = "the runs with the same sequence" if pair["n"] else "all pairs of their runs"
    return (
        f"{leader} leads {second} by {ranking.points(-pair['difference'])}{interval}, and "
        f"wins {pair['chance']:.0%} of {runs}.{doubt}"
    )


def _three_orders(ranking: SettingRanking, pairs: list[TableRow]) -> str:
    """Say how often three sequences would swap the first two methods, and the least safe pair."""
    first, *others = pairs
    clear = max((pair["three_orders_wrong"] for pair in others if pair["better"]), default=0)
    is_first = first is ranking.contests[0]
    shares = {
        "the first two methods": first["three_orders_wrong"] * is_first,
        "other pairs with a clear winner up to": clear,
    }
    swaps = [f"{which} {share:.0%} of the time" for which, share in shares.items() if share > 0.005]
    said = f"have swapped {', and '.join(swaps)}" if swaps else "hardly ever have changed who leads"
    return f"Many papers try only three sequences. Here that would {said}."


def effect_of_order(ranking: SettingRanking) -> Iterator[str]:
    """Yield a sentence for each contender."""
    for row in map(ranking.rows.__getitem__, ranking.contenders):
        if is_unknown(row["best_sequence"]):
            said = "its files do not record the order."
        elif row["n"] == 1:
            said = "there is only one sequence, so nothing shows what the order does."
        elif not row["order_sd"]:
            said = "every sequence ends at the same score, so the order does not matter."
        elif pd.isna(row["sd_sequence"]):
            worst, best = (ranking.score(row[end]) for end in ("worst", "best"))
            said = (
                f"its runs range from {worst} to {best}. With one seed, there is no telling how "
                "much of that is the sequence, and how much is luck."
            )
        else:
            is_one_task_set = row["sd_order"] == row["sd_sequence"]
            parts = [f"the seed alone moves a run by {ranking.points(row['sd_seed'])}."]
            if not is_one_task_set:
                parts.append(_effect(ranking, row, "sequence", "The sequence"))
            if pd.notna(row["sd_order"]):
                parts.append(_effect(ranking, row, "order", "With the tasks fixed, their order"))
            said = " ".join(parts)
        yield f"{row['title']}: {said}"


def _effect(ranking: SettingRanking, row: TableRow, source: str, subject: str) -> str:
    """Say how large this source's standard deviation is, once the seeds' noise is taken out."""
    sd, low, high = (row[f"sd_{source}{end}"] for end in ("", "_low", "_high"))
    if row[f"p_{source}"] < SIGNIFICANCE and low > 0:
        interval = f"95% interval {ranking.amount(low)} to {ranking.amount(high)}"
        return f"{subject} moves a run by {ranking.points(sd)} ({interval})."
    bound = f", and may move a run by up to {ranking.points(high)}" * (high > 0)
    return f"{subject} cannot be told from luck in these runs{bound}."


def is_told_apart(row: TableRow) -> bool:
    """Say whether its sequences differ by more than its seeds would make them."""
    return bool(row["order_sd"] > 0 and row["p_sequence"] < SIGNIFICANCE)
