"""Which of the runs that were found make up a cell, and why each other one is left out."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from forgetscope.config.outside import RunsEntry
from forgetscope.config.plugins import one_spelling
from forgetscope.config.schema import Scenario
from forgetscope.core.errors import UserError, suggest
from forgetscope.core.storage import canonical
from forgetscope.outside import facil
from forgetscope.outside.logged import LoggedRun
from forgetscope.outside.naming import Namer
from forgetscope.tasks.pool import cut_of
from forgetscope.tasks.spelling import BY_NUMBERS, PYCIL
from forgetscope.tasks.task import is_unknown, unknown_tasks

# Settings that differ between the runs of one experiment.
INCIDENTAL = re.compile(
    r"conf_.*|wandb.*|nowand|config|prefix|notes?|exp_name|log|non_verbose|num_workers|pin_memory"
    r"|shuffle|permute_classes|ckpt_name|(.*_)?(seed|order|device|gpu|path|dir|folder|date)s?"
    r"|time(stamp|_str)?"
)
MOST_NAMED = 3


@dataclass
class Sorted:
    """A run, with its tasks under our names."""

    run: LoggedRun
    tasks: list[str] = field(default_factory=list)
    status: str = "used"  # or aborted, repeated, unusable
    note: str = ""

    def leave_out(self, status: str, note: str) -> None:
        self.status, self.note = status, note


def scenario_of(runs: Sequence[LoggedRun], asked: Scenario | None) -> Scenario:
    """With none asked for, it is the default unless the logs have only another."""
    logged = {run.scenario for run in runs}
    if not logged & {asked or "task", None}:
        own = min(filter(None, logged))
        if asked:
            raise UserError(
                f"these are results of the scenario `{own}`, but the setting's is `{asked}`. Give "
                f"it scenario: {own}."
            )
        return own
    return asked or "task"


def sort_out(
    found: Sequence[LoggedRun], entry: RunsEntry, scenario: Scenario, namer: Namer
) -> list[Sorted]:
    """All that are of this cell, in the order found. One at least is used."""
    scenario_of(runs := matching(found, entry), scenario)
    own = [Sorted(run) for run in runs if run.scenario in (scenario, None)]
    orders = [each.run.order or _given_order(each.run, entry) for each in own]
    longest: Counter[int] = Counter()  # in tasks, by the length of the order
    for each, order in zip(own, orders, strict=True):
        longest |= Counter({len(order): each.run.length, 0: each.run.length})
    for each, order in zip(own, orders, strict=True):
        _name_its_tasks(each, order, entry, namer, max(1, longest[len(order)]))
    _refuse_a_mixture([each.run for each in used(own)], entry.may_differ or [])
    _refuse_other_lengths(used(own))
    if not all(is_unknown(each.tasks[0]) for each in used(own)):
        for each in (each for each in used(own) if is_unknown(each.tasks[0])):
            each.leave_out("unusable", "its order is not known, while that of the others is")
    _leave_out_repeats(used(own), entry.repeated)
    _note_doubts(used(own), entry.may_differ or [])
    if not used(own):
        reasons = "; ".join(f"{each.run.place}: {each.note}" for each in own[:MOST_NAMED])
        raise UserError(f"no run is finished and usable, of {len(own)} found. {reasons}.")
    return own


def used(runs: Iterable[Sorted]) -> list[Sorted]:
    return [each for each in runs if each.status == "used"]


def matching(found: Sequence[LoggedRun], entry: RunsEntry) -> list[LoggedRun]:
    runs = [run for run in found if run.classifier in (entry.classifier, None)]
    if not runs:
        raise UserError("classifier: the logs have no NME results. Remove the key.")
    for key, wanted in entry.where.items():
        known = [run.remarks | run.settings for run in runs]
        if not (values := sorted({own[key] for own in known if key in own})):
            keys = sorted(set(itertools.chain(*known)))
            raise UserError(f"where.{key}: no run has such a setting. {suggest(key, keys)}")
        runs = [r for r, own in zip(runs, known, strict=True) if _is_same(own.get(key), wanted)]
        if not runs:
            raise UserError(f"where.{key}: no run has '{wanted}'. {suggest(str(wanted), values)}")
    return runs


def experiment_of(run: LoggedRun, may_differ: Sequence[str] = ()) -> dict[str, str]:
    """The settings that all the runs of a cell must share."""
    keys = (key for key in run.settings if key not in may_differ and not INCIDENTAL.fullmatch(key))
    return {key: run.settings[key] for key in keys}


def _is_same(logged: str | None, wanted: object) -> bool:
    return str(one_spelling(logged)).casefold() == str(one_spelling(wanted)).casefold()


def _name_its_tasks(
    each: Sorted, order: list[str], entry: RunsEntry, namer: Namer, longest: int
) -> None:
    run = each.run
    if run.fault:
        return each.leave_out("unusable", run.fault)
    if not run.errors and not run.measures:
        return each.leave_out("aborted", "it has no result")
    words = _tasks(run, order, entry, longest)
    each.tasks = namer(words, run.place) if words else unknown_tasks(longest)
    if (length := len(each.tasks)) < run.length:
        raise UserError(
            f"{run.place}: the run has {run.length} tasks, but its order gives {length}. Check the "
            "order, and how many classes `tasks` puts in each."
        )
    if run.errors and (run.learned < length or run.final_error is None):
        note = f"it ends after {min(run.learned, length - 1)} of {length} tasks"
        is_uncut = length > longest and all(word.isdecimal() for word in words)
        hint = " (if those are classes, add a key such as tasks: {classes: 2})" * is_uncut
        each.leave_out("aborted", note + hint)
    return None


def _given_order(run: LoggedRun, entry: RunsEntry) -> list[str]:
    """By its file or a folder of it, by its seed, or else the one for all."""
    given = entry.class_order or {}
    named = [key for key in given if key and f"/{Path(key)}/" in f"/{run.file}/"]
    key = max(named, key=len, default=str(run.seed) if str(run.seed) in given else "")
    if not (seed := PYCIL.fullmatch(" ".join(order := given.get(key, [])))):
        return order
    if not entry.tasks:
        raise UserError("class_order: with {pycil: …}, add a key such as tasks: {classes: 10}.")
    count = entry.tasks.classes[0] + entry.tasks.classes[-1] * (run.length - 1)
    return list(map(str, np.random.RandomState(int(seed[1])).permutation(count)))


def _tasks(run: LoggedRun, words: list[str], entry: RunsEntry, longest: int) -> list[str]:
    """An order of classes is cut into tasks."""
    is_table = run.library == "a table"
    if any(BY_NUMBERS.fullmatch(word) or "/" in word for word in words) or not words:
        return words
    if run.sizes:
        sizes = run.sizes
    elif run.library == "FACIL" and run.settings:
        sizes = facil.sizes_of(run, len(words))
    elif entry.tasks and len(words) != longest:
        sizes = cut_of(len(words), entry.tasks.classes[0], entry.tasks.classes[-1])
    elif is_table or len(words) < longest:
        return words
    elif len(words) % longest == 0:
        sizes = [len(words) // longest] * longest
    else:
        raise UserError(
            f"{run.place}: {len(words)} classes do not make {longest} equal tasks. Say how they "
            "are cut, as in tasks: {classes: [50, 10]}."
        )
    rest, joint = iter(words), "v" if all(map(str.isdecimal, words)) else "/"
    return [joint.join(itertools.islice(rest, size)) for size in sizes]


def _refuse_a_mixture(runs: list[LoggedRun], may_differ: Sequence[str]) -> None:
    experiments = [experiment_of(run, may_differ) for run in runs]
    for key in dict.fromkeys(itertools.chain(*experiments)):
        # A setting that some logs lack is newer than they are.
        places = {
            own[key]: run.place for run, own in zip(runs, experiments, strict=True) if key in own
        }
        if len(places) > 1:
            some = list(places.items())[:MOST_NAMED]
            raise UserError(
                f"these runs are of different experiments: {key} is "
                f"{', and '.join(f'{value} in {place}' for value, place in some)}. Choose one with "
                f"where: {{{key}: {some[0][0]}}}. If that does not matter, write "
                f"may_differ: [{key}]."
            )


def _refuse_other_lengths(runs: list[Sorted]) -> None:
    places = {len(each.tasks): each.run.place for each in reversed(runs)}
    if len(places) > 1:
        some = " and ".join(
            f"{length} in {places[length]}" for length in sorted(places)[:MOST_NAMED]
        )
        raise UserError(
            f"these runs have different numbers of tasks: {some}. Give each kind its own setting."
        )


def _note_doubts(runs: list[Sorted], may_differ: Sequence[str]) -> None:
    """What a table may mean otherwise than it was read."""
    doubts = []
    for key in dict.fromkeys(key for each in runs for key in each.run.remarks):
        values = Counter(each.run.remarks.get(key, "") for each in runs)
        is_meant = key in may_differ or INCIDENTAL.fullmatch(key) or key == "task"
        if 1 < len(values) <= min(MOST_NAMED, len(runs) / 2) and not is_meant:
            doubts.append(
                f"The column {key} is {' or '.join(values)}. If those are different experiments, "
                "choose one with the key where."
            )
    if all(each.run.library == "a table" and "".join(each.tasks).isdecimal() for each in runs):
        doubts.append(
            "Each number is taken for a task. If they are classes, add tasks: {classes: 2}."
        )
    for each in runs:
        each.note = " ".join(doubts)


def _leave_out_repeats(runs: list[Sorted], keep: str) -> None:
    """Then each run that is used has a seed, which no other run of its order has."""
    first: dict[str, Sorted] = {}
    for each in runs[:: -1 if keep == "last" else 1]:
        run = each.run
        # With no seed, only a copy can be told from another run.
        by_result = run.seed is None or keep == "all"
        key = canonical([each.tasks, run.seed, [run.errors, run.measures] if by_result else None])
        if (kept := first.setdefault(key, each).run) is not run:
            both = " against ".join(f"{1 - (r.final_error or 0):.2%}" for r in (run, kept))
            same = (run.errors, run.measures) == (kept.errors, kept.measures)
            note = "with the same results" if same else f"with a mean accuracy of {both}"
            each.leave_out("repeated", f"it repeats {kept.place}, {note}")
    seeds: dict[str, set[int]] = {}
    for each in used(runs):
        taken = seeds.setdefault(" ".join(each.tasks), set())
        seed = next(n for n in itertools.count(each.run.seed or 0) if n not in taken)
        taken.add(seed)
        each.run = replace(each.run, seed=seed)
