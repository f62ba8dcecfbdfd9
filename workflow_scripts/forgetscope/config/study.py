"""A study with every default and override resolved: all that the rules need to plan it."""

import itertools
import re
from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from forgetscope.config import schema
from forgetscope.config.algorithms import Algorithm, Grid, algorithms_of, combinations
from forgetscope.config.datasets import DatasetEntry
from forgetscope.config.limits import CELLS, SEQUENCES, check_limit
from forgetscope.config.methods import (
    METHODS,
    OF_OTHER_PROGRAMS,
    OUTSIDE,
    OWN,
    AnyMethod,
    ImportedRuns,
    Listing,
    default_title,
)
from forgetscope.config.networks import NetworkSettings, OwnNetwork
from forgetscope.config.plugins import CODE, UserFile
from forgetscope.config.properties import (
    BY_DEFAULT,
    OF_A_CELL,
    OF_CLASSES,
    Properties,
    resolve_properties,
)
from forgetscope.config.schema import StudyEntry
from forgetscope.config.section import Section, added, parse
from forgetscope.config.sets import (
    CONFIGURED,
    SETS,
    PredictorSettings,
    SequenceSettings,
    TuningSettings,
)
from forgetscope.core.errors import UserError, at_key, suggest
from forgetscope.core.paths import RESERVED_FOLDERS, has_data, stand_in_for_data

LARGE_NETWORKS_BLOCK_SIZE = 10
RESULT_FILE = re.compile(r".*\.(csv|html|json|md|pt|yaml)")


class Recipe(Section):
    """Everything but the seed that decides how a sequence is learned."""

    network: Annotated[NetworkSettings | OwnNetwork, Field(discriminator="kind")]
    learner: AnyMethod
    train_per_class: int | None = None
    scenario: schema.Scenario = added("task")

    @property
    def method(self) -> Listing:
        name = self.learner.method
        return OUTSIDE if name in OF_OTHER_PROGRAMS else METHODS.get(name, OWN)

    @property
    def has_own_code(self) -> bool:
        return "own" in (self.network.kind, self.learner.method)

    @property
    def measure(self) -> str:
        """What the field reports in this scenario, and so what is ranked and tuned."""
        return "overall_error" if self.scenario == "class" else "final_error"

    def varied(self, grid: Grid) -> list["Recipe"]:
        learners = map(self.learner.changed, combinations(grid))
        return [self.model_copy(update={"learner": learner}) for learner in learners]


class Entrant(NamedTuple):
    """A cell, as the leaderboard knows it."""

    setting: str
    algorithm: str
    title: str
    ranked_by: str


class Cell(Section):
    setting: str
    algorithm: str
    dataset: str
    recipe: Recipe
    seeds: int
    sizes: dict[str, int]
    block_size: int | None = None
    properties: list[str]  # its own, which need training
    validation_seeds: int
    title: str | None = added()
    tune: Grid = added({})  # then `recipe` is its first candidate
    designed_by: tuple[str, str] | None = added()  # another cell, whose proposals it trains

    @property
    def is_ours(self) -> bool:
        """Our engine trains it, and not another program."""
        return self.recipe.learner.method not in OF_OTHER_PROGRAMS

    @property
    def is_imported(self) -> bool:
        return self.recipe.learner.method == "runs"

    @property
    def is_described(self) -> bool:
        """Its sequences have properties. That needs a dataset, and a log that gives the order."""
        learner = self.recipe.learner
        return has_data(self.dataset) and (
            not isinstance(learner, ImportedRuns) or learner.orders > 0
        )

    @property
    def candidates(self) -> list[Recipe]:
        return self.recipe.varied(self.tune)

    @property
    def entrant(self) -> Entrant:
        title = self.title or default_title(self.algorithm)
        return Entrant(self.setting, self.algorithm, title, self.recipe.measure)

    @property
    def names(self) -> dict[str, str]:
        return {"setting": self.setting, "algorithm": self.algorithm}

    @property
    def sets(self) -> list[str]:
        """All that some target may train."""
        others = (s for s in SETS if s not in CONFIGURED and (self.tune or s != "tuning"))
        return [*self.sizes, *(others if self.is_ours else ())]

    @property
    def validation_set(self) -> str:
        return "validation_solo" if self.properties == ["single_task_error"] else "validation_pairs"


class Study(Section):
    name: str
    datasets: dict[str, DatasetEntry]
    properties: dict[str, Properties]  # by dataset
    probe: schema.ProbeSettings
    embedding: schema.EmbeddingSettings
    predictor: PredictorSettings | None = None
    design: schema.DesignSettings | None = None
    tuning: TuningSettings = added(TuningSettings())
    cells: list[Cell]

    @property
    def described(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.is_described]

    def set_sizes(self, dataset: str) -> dict[str, int]:
        """The sets to draw for a dataset: of each, as much as its cells use."""
        own = [cell.sizes for cell in self.described if cell.dataset == dataset]
        sizes = {name: max([0, *(size.get(name, 0) for size in own)]) for name in CONFIGURED}
        return {name: size for name, size in sizes.items() if size}

    def joint_reference(self, cell: Cell) -> Cell | None:
        """Under `class`, the cell of joint training that intransigence is measured against."""
        for other in self.cells if cell.recipe.scenario == "class" else []:
            alike = other.recipe.model_copy(update={"learner": cell.recipe.learner}) == cell.recipe
            if alike and other.setting == cell.setting and other.recipe.learner.method == "joint":
                return other
        return None


def natural_key(name: str) -> list[int | str]:
    """Sorts 'mnist-20' before 'mnist-256', and '2' before '10'."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def resolve(name: str, entry: StudyEntry) -> Study:
    """Nothing in the result depends on the order of keys, or reordering them would rerun jobs."""
    where = f"studies.{name}"
    _refuse_collisions(entry.datasets, f"{where}.datasets")
    _refuse_collisions(entry.settings, f"{where}.settings", reserved=False)
    datasets = {
        key: _with_sequences(entry.datasets[key], entry.sequences)
        for key in sorted(entry.datasets, key=natural_key)
    }
    listed, ordered = (
        resolve_properties(entry.properties, f"{where}.properties", dict.fromkeys(defaults))
        for defaults in (BY_DEFAULT, BY_DEFAULT + OF_CLASSES)
    )
    properties = {
        key: resolve_properties(
            own.properties,
            f"{where}.datasets.{key}.properties",
            ordered if own.has_class_orders else listed,
        )
        for key, own in datasets.items()
    }
    cells, places = [], {}
    for key, setting in entry.settings.items():
        at = f"{where}.settings.{key}"
        if setting.dataset is not None and setting.dataset not in datasets:
            fix = suggest(setting.dataset, datasets)
            raise UserError(f"{at}.dataset: the study has no dataset '{setting.dataset}'. {fix}")
        own = []
        for own_key, given in setting.algorithms.items():
            for algorithm in algorithms_of(own_key, given, here := f"{at}.algorithms.{own_key}"):
                if algorithm.learner["method"] == "runs":
                    cell = _imported_cell(key, setting, datasets, algorithm)
                elif setting.dataset is None:
                    raise UserError(
                        f"{at}.dataset: is required, unless every algorithm has `runs`. Add it."
                    )
                else:
                    trained = [name for name in OF_A_CELL if name in properties[setting.dataset]]
                    cell = _cell(
                        entry, datasets[setting.dataset], trained, key, algorithm, at, here
                    )
                own.append(cell)
                # A sweep's cells keep the order of its values.
                places[key, cell.algorithm] = display_order(cell, own_key)
            with at_key(here):
                check_limit(len(places), CELLS, "this brings the study to {} cells", "Split it.")
        _refuse_twins(own, f"{at}.algorithms")
        cells += own
    return Study(
        name=name,
        datasets=datasets,
        properties={
            key: {name: source for name, source in own.items() if name not in OF_A_CELL}
            for key, own in properties.items()
        },
        cells=sorted(cells, key=lambda cell: places[cell.setting, cell.algorithm]),
        **entry.model_dump(include={"probe", "embedding", "predictor", "design", "tuning"}),
    )


def display_order(cell: Cell, entry: str = "") -> tuple[Any, ...]:
    method = [*METHODS, "own", *OF_OTHER_PROGRAMS].index(cell.recipe.learner.method)
    name = entry or cell.algorithm
    return natural_key(cell.dataset), natural_key(cell.setting), method, natural_key(name)


def _refuse_collisions(names: Iterable[str], where: str, reserved: bool = True) -> None:
    seen: dict[str, str] = {}
    for name in names:
        folded = name.lower()
        if reserved and (folded in RESERVED_FOLDERS or RESULT_FILE.fullmatch(folded)):
            raise UserError(f"{where}.{name}: the results use this name already. Choose another.")
        if (twin := seen.setdefault(folded, name)) != name:
            raise UserError(
                f"{where}.{name}: on some disks this is the same folder as '{twin}'. Rename one."
            )


def _refuse_twins(cells: list[Cell], where: str) -> None:
    _refuse_collisions((cell.algorithm for cell in cells), where, reserved=False)
    for first, second in itertools.combinations(cells, 2):
        if first.algorithm == second.algorithm:
            raise UserError(
                f"{where}: a sweep names a second cell '{first.algorithm}'. Rename one."
            )
        if (first.title or second.title) and first.entrant.title == second.entrant.title:
            raise UserError(
                f"{where}: {first.algorithm} and {second.algorithm} would both be shown as "
                f"'{first.entrant.title}'. Give each its own title."
            )


def _with_sequences(dataset: DatasetEntry, shared: SequenceSettings) -> DatasetEntry:
    own = {key: getattr(dataset.sequences, key) for key in dataset.sequences.model_fields_set}
    if dataset.tasks and "length" not in shared.model_fields_set:
        own.setdefault("length", "all")
    return dataset.model_copy(update={"sequences": shared.model_copy(update=own)})


def _first(*choices: Any) -> Any:
    return next(choice for choice in choices if choice is not None)


def _imported_cell(
    key: str, setting: schema.SettingEntry, datasets: dict[str, DatasetEntry], algorithm: Algorithm
) -> Cell:
    learner = algorithm.learner | {"has_scenario": "scenario" in setting.model_fields_set}
    if setting.dataset and not learner["tasks"]:
        tasks = datasets[setting.dataset].tasks
        learner["tasks"] = {"classes": tasks.classes} if tasks and tasks.classes else None
    return Cell(
        setting=key,
        algorithm=algorithm.name,
        dataset=setting.dataset or stand_in_for_data(key),
        recipe=Recipe(network=NetworkSettings(), learner=learner, scenario=setting.scenario),
        seeds=1,
        sizes={"imported": 1},
        properties=[],
        validation_seeds=0,
        title=algorithm.title,
    )


def _cell(
    study: StudyEntry,
    dataset: DatasetEntry,
    trained: list[str],
    key: str,
    algorithm: Algorithm,
    at: str,
    where: str,
) -> Cell:
    """`at` is the setting's place in the config, and `where` the algorithm's."""
    setting, own, learner = study.settings[key], algorithm.overrides, algorithm.learner
    assert setting.dataset
    network = _network(setting.network or {}, f"{at}.network")
    if own.network is not None:
        network = _network(own.network, f"{where}.network")
    if network.kind != "mlp" and METHODS.get(learner["method"], OWN).mlp_only:
        raise UserError(
            f"{where}.network: {learner['method']} needs a fully connected network. "
            "Give this algorithm its own, such as network: {hidden: [256, 256]}."
        )
    entry, top = study.datasets[setting.dataset], at.removesuffix(f".settings.{key}")
    levels: dict[str, Any] = {
        where: own,
        at: setting,
        f"{top}.datasets.{setting.dataset}": entry,
        top: study,
    }
    asked = {place: level.sequences for place, level in levels.items()}
    sizes = _sizes(dataset.sequences, asked)
    if is_command := learner["method"] == "command":
        sizes, trained = _to_command(sizes, asked.values()), []
    elif not any(
        "runs" in other and "method" not in other for other in setting.algorithms.values()
    ):
        sizes.pop("imported", None)
    if setting.scenario == "class":  # where a task alone has fewer classes to tell apart
        sizes.pop("solo", None)
    if not set(sizes) - {"solo"}:
        raise UserError(f"{where}: every set of sequences is empty. Raise sequences.random.")
    default_block = None if network.kind == "mlp" else LARGE_NETWORKS_BLOCK_SIZE
    cap = own.train_per_class or setting.train_per_class or dataset.train_per_class
    block_size = own.block_size or setting.block_size or study.block_size or default_block
    validations = _first(own.validation_seeds, setting.validation_seeds, study.validation_seeds)
    return Cell(
        setting=key,
        algorithm=algorithm.name,
        dataset=setting.dataset,
        recipe=Recipe(
            network=network, learner=learner, train_per_class=cap, scenario=setting.scenario
        ),
        seeds=own.seeds or setting.seeds or study.seeds,
        sizes=sizes,
        block_size=1 if is_command else block_size,
        properties=trained if validations else [],
        validation_seeds=validations,
        title=algorithm.title,
        tune=algorithm.tune,
        designed_by=None if is_command else _designer(setting.designed_by, key, algorithm.name),
    )


def _designer(given: str | None, setting: str, algorithm: str) -> tuple[str, str] | None:
    its_setting, _, name = (given or algorithm).rpartition("/")
    return None if (own := (its_setting or setting, name)) == (setting, algorithm) else own


def _to_command(sizes: dict[str, int], levels: Iterable[Section]) -> dict[str, int]:
    """A run may take hours, so it gets only the sets that the config names, or else `random`."""
    named = {name for level in levels for name in level.model_fields_set}
    counted = {name: size for name, size in sizes.items() if not SETS[name].whole}
    chosen = {name: size for name, size in counted.items() if name in named}
    return chosen or {name: size for name, size in counted.items() if name == "random"}


def _network(given: dict[str, Any], where: str) -> NetworkSettings | OwnNetwork:
    if CODE.fullmatch(kind := str(given.get("kind"))):
        rest = {key: value for key, value in given.items() if key != "kind"}
        with at_key(f"{where}.kind"):
            return OwnNetwork(plugin=UserFile.named(kind), settings=rest)
    network = parse(NetworkSettings, given, where)
    return network.model_copy(update={"hidden": network.dense_layers})


def _sizes(drawn: SequenceSettings, levels: dict[str, Section]) -> dict[str, int]:
    """`levels` holds each `sequences` by its place in the config, the cell's first."""
    sizes = {}
    for name, kind in CONFIGURED.items():
        place = next((at for at, own in levels.items() if name in own.model_fields_set), "")
        asked = getattr(levels.get(place, drawn), name)
        sizes[name] = kind.size(drawn, len(asked) if isinstance(asked, list) else int(asked))
        with at_key(f"{place}.sequences.{name}"):
            check_limit(sizes[name], SEQUENCES, "gives {} sequences", "Ask for fewer.")
    return {name: size for name, size in sizes.items() if size}
