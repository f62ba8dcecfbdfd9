"""An entry of `algorithms`: its method, what it overrides, its title, and its grids."""

import functools
import itertools
import math
import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Field, create_model

from forgetscope.config.external import CommandEntry, RunsEntry
from forgetscope.config.limits import COMBINATIONS, RECIPES, SeedCount, check_limit
from forgetscope.config.methods import (
    ENTRIES,
    METHODS,
    OwnLearner,
    check_optimizer,
    default_title,
    inheriting,
)
from forgetscope.config.plugins import CODE, UserFile, one_spelling
from forgetscope.config.schema import Overrides
from forgetscope.config.section import Section, parse
from forgetscope.config.sets import SetSizes
from forgetscope.config.training import PLAIN, RECIPE_KEYS, STEP_KEYS, Training
from forgetscope.core.errors import UserError, at_key, suggest
from forgetscope.core.storage import canonical

TUNING_COLUMNS = ("setting", "algorithm", "validation_error", "chosen", "edge", "note", "title")

Grid = dict[str, list[Any]]


def _one_line(title: str) -> str:
    if not title.strip():
        raise ValueError("is empty. Write a title, or remove the key.")
    return " ".join(title.split())


def _distinct(values: list[Any]) -> list[Any]:
    """Return each value once. Numbers are sorted, so that their order changes nothing."""
    if None in values:
        raise ValueError("null is no value to try. Write the default's own value.")
    values = list({canonical(value): value for value in one_spelling(values)}.values())
    return sorted(values) if all(isinstance(v, int | float) for v in values) else values


def _small(grid: Grid) -> Grid:
    if (size := math.prod(map(len, grid.values()))) > COMBINATIONS:
        raise ValueError(f"has {size:,} combinations, but the limit is {COMBINATIONS:,}.")
    return dict(sorted(grid.items()))


Values = Annotated[list[Any], Field(min_length=1), AfterValidator(_distinct)]


class Titled(Section):
    title: Annotated[str, AfterValidator(_one_line)] | None = None
    """The name that tables and figures show."""
    upper_bound: bool | None = None
    """Set it apart from the methods that compete. The default is true for `joint` alone."""


class TitledRuns(RunsEntry, Titled):
    pass


class TitledCommand(CommandEntry, Titled):
    seeds: SeedCount | None = None
    """Overrides the setting's."""
    sequences: SetSizes = SetSizes()
    """Overrides the setting's."""


class Extras(Titled):
    """This holds the keys that are neither a method's nor a setting's."""

    tune: Annotated[dict[str, Values], AfterValidator(_small)] = Field(default_factory=dict)
    """Lists of values to choose among, by key. It wins over a key beside it."""
    sweep: Annotated[dict[str, Values], AfterValidator(_small)] = Field(default_factory=dict)
    """Lists of values, of which each combination becomes a cell."""


class Swept(Section):
    """This says which cell of a sweep an algorithm is."""

    title: str  # of the whole entry
    values: dict[str, str]

    def title_without(self, key: str | None = None) -> str:
        values = ", ".join(f"{name} {text}" for name, text in self.values.items() if name != key)
        return f"{self.title} ({values})" if values else self.title


class Algorithm(NamedTuple):
    name: str
    title: str | None
    overrides: Overrides
    learner: Any  # its settings: with `tune`, those of its first candidate
    tune: Grid
    training: Training = PLAIN  # the keys that it states itself, and that are not its method's
    upper_bound: bool | None = None
    swept: Swept | None = None


def combinations(grid: Grid) -> list[dict[str, Any]]:
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def ordered_keys(grid: Grid) -> list[str]:
    """Return the keys that have several numbers, and so a lowest and a highest."""
    return [key for key in grid if len(grid[key]) > 1 and {*map(type, grid[key])} <= {int, float}]


def algorithms_of(
    name: str, given: Mapping[str, Any], where: str, shared: Training = PLAIN
) -> Iterator[Algorithm]:
    """Yield an entry's algorithm, or one for each combination of its `sweep`.

    `shared` is its setting's `training`.
    """
    method = str(given.get("method") or name)
    if given.keys() & {"runs", "command"} and "method" not in given and not CODE.fullmatch(name):
        yield _of_another_program(name, given, where)
        return
    plugin = _plugin(method, "method" in given, where)
    if isinstance(nested := given.get("training"), dict):
        given = nested | {key: value for key, value in given.items() if key != "training"}
    declared = set(STEP_KEYS) if plugin else set(ENTRIES[method].model_fields)
    extra = given.keys() & Extras.model_fields.keys()
    if plugin and (given.keys() & RECIPE_KEYS or (extra and plugin.may_declare(extra))):
        # It takes seconds, but only the class can say whether such a key is a setting of its own.
        from forgetscope.training.backends.user_classes import settings_in

        with at_key(where):
            declared = settings_in(plugin)
    ours = extra - declared
    of_training = Training.model_fields.keys() - declared
    extras = parse(Extras, {key: given[key] for key in ours}, where)
    _check_grids(extras, of_training, where)
    rest = {key: value for key, value in given.items() if key not in ("method", *ours)}
    for swept in combinations(extras.sweep):
        tried = [rest | swept | values for values in combinations(extras.tune)]
        try:
            (overrides, learner, training), *_ = (
                _parsed(method, plugin, entry, shared, of_training, where) for entry in tried
            )
        except UserError as error:
            raise UserError(_within_its_grid(str(error), where, extras)) from None
        words = {key: _in_words(value) for key, value in swept.items()}
        suffix = "".join(f"-{key}-{text}" for key, text in words.items())
        place = Swept(title=extras.title or default_title(name), values=words) if swept else None
        title = place.title_without() if place else extras.title
        full_name = name + re.sub(r"[^\w.+-]+", "_", suffix)
        yield Algorithm(
            full_name, title, overrides, learner, extras.tune, training, extras.upper_bound, place
        )


def _of_another_program(name: str, given: Mapping[str, Any], where: str) -> Algorithm:
    if "runs" in given and "command" in given:
        raise UserError(f"{where}: give `runs` or `command`, each in an entry of its own.")
    method = "runs" if "runs" in given else "command"
    kind: type[Titled] = TitledRuns if method == "runs" else TitledCommand
    entry = parse(kind, given, where)
    overrides = {key: given[key] for key in Overrides.model_fields if key in given}
    learner = entry.model_dump(exclude={*Titled.model_fields, *Overrides.model_fields})
    return Algorithm(
        name,
        entry.title,
        Overrides(**overrides),
        learner | {"method": method},
        {},
        upper_bound=entry.upper_bound,
    )


def _within_its_grid(message: str, where: str, extras: Extras) -> str:
    for name, grid in (("tune", extras.tune), ("sweep", extras.sweep)):
        for key in grid:
            message = message.replace(f"{where}.{key}:", f"{where}.{name}.{key}:")
    return message


def _plugin(method: str, is_named: bool, where: str) -> UserFile | None:
    if CODE.fullmatch(method):
        with at_key(f"{where}.method"):
            return UserFile.named(method)
    if method not in METHODS:
        fix = f"{suggest(method, METHODS)} A method of your own is a .py file."
        if is_named:
            raise UserError(f"{where}.method: there is no method '{method}'. {fix}")
        raise UserError(
            f"{where}: this is no method's name, and it has no key `method`, `runs` or `command`. "
            + fix
        )
    return None


def _check_grids(extras: Extras, of_training: set[str], where: str) -> None:
    for name, grid in (("tune", extras.tune), ("sweep", extras.sweep)):
        if "method" in grid:
            raise UserError(f"{where}.{name}.method: give each method an entry of its own.")
    for key in extras.tune:
        if key in Overrides.model_fields or key in of_training:
            raise UserError(
                f"{where}.tune.{key}: only a method's own settings can be tuned. To get a cell for "
                "each value, put this under `sweep`."
            )
        if key in extras.sweep:
            raise UserError(f"{where}.tune.{key}: it is under `sweep` too. Remove one.")
        if key in TUNING_COLUMNS:
            raise UserError(f"{where}.tune.{key}: tuning.csv uses this name. Rename the setting.")
    count = math.prod(map(len, [*extras.sweep.values(), *extras.tune.values()]))
    with at_key(where):
        check_limit(count, RECIPES, "sweep and tune together have {} combinations", "Try fewer.")


def _parsed(
    method: str,
    plugin: UserFile | None,
    given: dict[str, Any],
    shared: Training,
    of_training: set[str],
    where: str,
) -> tuple[Overrides, dict[str, Any], Training]:
    """Return what the entry overrides, its learner's settings, and its own keys of `training`."""
    training = parse(Training, {key: given[key] for key in given if key in of_training}, where)
    given = {key: value for key, value in given.items() if key not in of_training}
    if plugin:
        overrides = {key: value for key, value in given.items() if key in Overrides.model_fields}
        rest = {key: value for key, value in given.items() if key not in overrides}
        learner = OwnLearner(plugin=plugin, settings=rest)
        return parse(Overrides, overrides, where), learner.model_dump(), training
    settings = ENTRIES[method].model_fields.keys()
    entry = parse(_entry(method), inheriting(given, shared, settings) | {"method": method}, where)
    with at_key(f"{where}.momentum"):
        check_optimizer(dict(entry))
    return entry, entry.model_dump(include=set(settings)), training


@functools.cache
def _entry(method: str) -> type[Overrides]:
    """Return the model of all of an entry's keys, so that any misspelling gets a suggestion."""
    bases: Any = Overrides, ENTRIES[method], Extras, Training
    return create_model(method, __base__=bases)


def as_typed(value: Any) -> Any:
    """Return a grid's value as it was typed: a whole number such as 1e30 as a float again."""
    return float(value) if isinstance(value, int) and abs(value) > 2**53 else value


def _in_words(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(f"{key} {_in_words(item)}" for key, item in sorted(value.items()))
    return (
        "+".join(map(_in_words, value)) or "none"
        if isinstance(value, list)
        else str(as_typed(value))
    )
