"""`forgetscope init`: a commented study for a dataset."""

import json
import math
import re
import shlex
import textwrap
from pathlib import Path

from forgetscope.commands.init_runs import runs_at, study_of_runs
from forgetscope.config.datasets import EXAMPLE_BACKBONES, DatasetEntry, Reading, TaskSettings
from forgetscope.config.loading import load, overlay
from forgetscope.config.methods import METHODS
from forgetscope.config.section import parse
from forgetscope.core.errors import UserError
from forgetscope.core.paths import RESERVED_FOLDERS
from forgetscope.core.progress import log
from forgetscope.core.storage import write_text
from forgetscope.data.assembly import TooLargeError, assemble
from forgetscope.data.dataset import Dataset, Outline
from forgetscope.data.selection import Selection
from forgetscope.data.sources import keys_of_domains, read_source
from forgetscope.data.unclear import Keys, UnclearError, in_yaml
from forgetscope.external.tables import NEEDS
from forgetscope.tasks.choice import with_tasks

TEMPLATE = """\
# A forgetscope study. Try it with `forgetscope check`, see its cost with `forgetscope estimate`,
# and run it with `forgetscope run`. docs/reference/config.md lists every key.

study: {study}
studies:
  {study}:
    datasets:
      {name}:
{found}
        source: {source}
{of_its_kind}
        {incremental}tasks: {{classes: {each}}}  # so many classes a task, in place of every pair
        # classes: {some}  # only these
        # train_per_class: 500  # a cap on the training examples
        # max_tasks: 200  # a cap on the pairs of classes that become tasks

{probe}    sequences: {{{length}random: 60, permuted: 60}}
    seeds: 3
    tuning: {{sequences: 3, seeds: 1}}  # the runs that choose among the values under `tune`

    # properties:  # your own: a function in a file, or a CSV of scores
    #   brightness: properties.py

    settings:
      small:
        dataset: {name}
        {incremental}scenario: class  # one head for all classes; the default, task, has one a task
        network: {network}
        # The built-in methods: {methods}
        algorithms:
{algorithms}
          # mine: {{method: my_method.py, title: Ours, tune: {{learning_rate: [0.001, 0.01]}}}}
"""
OF_DOMAINS = (
    TEMPLATE.partition("        {incremental}")[0]
    + """\
        tasks: {{domains: true}}  # a task of each domain. Their classes match by name
        # train_per_class: 500  # a cap on the training examples of a class in a domain

{probe}    sequences: {{permuted: 30}}  # so many orders of the domains
    seeds: 3
    tuning: {{sequences: 3, seeds: 1}}  # the runs that choose among the values under `tune`
    design: {{}}  # propose an order

    settings:
      small:
        dataset: {name}
        evaluate: {{future: true}}  # test the domains yet to come too
        network: {network}
        # The built-in methods: {methods}
        algorithms:
{algorithms}
"""
)
OF_ITS_KIND = {
    "images": [
        "# resize: 32  # a side, or [height, width]",
        "# backbone: {images}  # learn on a frozen network's vectors, with no resize",
    ],
    "vectors": ["kind: vectors"],
    "text": ["backbone: {text}  # turns each text into a vector"],
}
PROBE = "    probe: {epochs: 5}  # the network that embeds tasks; or {weights: imagenet}\n"
NETWORKS = {
    "images": "{hidden: [50]}  # or {kind: cnn}, or {kind: my_network.py}",
    "vectors": "{hidden: [50]}  # or {hidden: []}, a linear head, or {kind: my_network.py}",
    "linear": "{hidden: []}  # a linear head; or {hidden: [50]}, or {kind: my_network.py}",
}
TUNED = "{epochs: 5, batch_size: 32, tune: {learning_rate: [0.001, 0.003, 0.01, 0.03, 0.1]}}"
FOR_PAIRS = [f"si: {TUNED}", f"finetune: {TUNED}"]
FOR_CLASS_ORDERS = [
    f"replay: {TUNED}",
    f"finetune: {TUNED}",
    "ncm: {}  # the nearest class mean: a control, which no order changes",
    "# ridge: {}",
]
NAMES_SHOWN, MOST_CLASSES_IN_PAIRS, TASKS_AN_ORDER = 30, 20, 10


def write_config(source: str, path: Path, keys: Keys | None = None) -> str:
    """Write a study of the source, and return what was found. `keys` say how to read it."""
    if path.exists():
        raise UserError(f"{path} exists already. Move it away, or name another with --output.")
    if not keys and (runs := runs_at(source)):
        text, found = study_of_runs(source, runs)
        write_text(path, text)
        return found
    keys = keys or keys_of_domains(source)
    given = _reading(keys)
    try:
        outline, given = _outline(source, given)
    except TooLargeError:
        outline, given = _outline(source, given.model_copy(update={"resize": [32, 32]}))
    except UserError as error:
        has_labels = False
        if isinstance(error, UnclearError) and (advice := _advice(source, keys or {}, error)):
            error.args = (f"{error}\n{advice}",)
            has_labels = not any(
                "label" in choice.get("columns", ()) for choice in error.choices.values()
            )
        if source.lower().endswith(".csv") and not has_labels:
            error.args = (f"{error}\nOr does it hold results? {NEEDS}",)
        raise
    if outline.task_count < 3 and not outline.is_named:
        raise UserError(
            f"'{source}' has two classes, and so one task. Sequences need three classes or more."
        )
    stem = re.sub(r"[\W_]+", "-", Path(source).resolve().name.partition(".")[0].lower()).strip("-")
    name = stem if stem[:1].isalpha() and stem not in RESERVED_FOLDERS else outline.kind
    indent, count = " " * 8 + "# ", len(outline.classes)
    is_incremental = count > MOST_CLASSES_IN_PAIRS and not outline.is_named
    is_images = outline.kind == "images"
    each = _classes_a_task(count)
    if is_incremental:
        cut = [min(each, count - start) for start in range(0, count, each)]
        outline = outline.model_copy(update={"cut": cut})
    chosen = given.model_dump(exclude={"by_domain"}, exclude_defaults=True, exclude_none=True)
    usual = [
        line for line in OF_ITS_KIND[outline.kind] if line.strip("# ").split(":")[0] not in chosen
    ]
    lines = [f"{key}: {in_yaml(value)}" for key, value in chosen.items()]
    of_its_kind = _lines([*lines, *(line.format(**EXAMPLE_BACKBONES) for line in usual)], 8)
    pairs = min(5, max(2, outline.task_count // 2))
    text = (OF_DOMAINS if outline.is_named else TEMPLATE).format(
        study=_quoted(f"{name}-study" if name in load({}).studies else name),
        name=_quoted(name),
        found=textwrap.fill(_found(outline), 100, initial_indent=indent, subsequent_indent=indent),
        source=_quoted(source),
        of_its_kind=of_its_kind,
        incremental="" if is_incremental else "# ",
        each=each,
        probe=PROBE if is_images else "",
        network=NETWORKS["images" if is_images else "linear" if is_incremental else "vectors"],
        algorithms=_lines(
            FOR_CLASS_ORDERS if is_incremental or outline.is_named else FOR_PAIRS, 10
        ),
        some=f"[{', '.join(map(_quoted, list(outline.classes.values())[:4]))}]",
        methods=textwrap.fill(", ".join(METHODS), 70).replace("\n", "\n        #   "),
        length="" if is_incremental else f"length: {pairs}, ",
    )
    write_text(path, text)
    return _found(outline)


def _reading(keys: Keys) -> Reading:
    """Return how these keys of a dataset read it. Of `tasks`, they may only ask for domains."""
    entry = parse(DatasetEntry, {**keys, "source": "any"}, "--set")
    is_by_domain = entry.tasks == TaskSettings(domains=True)
    for key in keys.keys() - Reading.model_fields.keys() - {is_by_domain and "tasks"}:
        raise UserError(f"--set.{key}: this says nothing of how to read it. Put it in the config.")
    return entry.reading


def _advice(source: str, keys: Keys, error: UnclearError) -> str:
    """Return a --set for each choice. They are tried, so that what is offered works."""
    choices = {when: overlay(keys, choice) for when, choice in error.choices.items()}
    log.disabled = True
    try:
        working = {
            when: whole for when, choice in choices.items() if (whole := _completed(source, choice))
        }
    finally:
        log.disabled = False
    return "\n".join(
        f"{when}, give init: --set "
        + " ".join(_in_quotes(f"{k}={in_yaml(v)}") for k, v in choice.items())
        for when, choice in (working or choices).items()
    )


def _completed(source: str, keys: Keys, steps: int = 3) -> Keys | None:
    """Return the keys with the likeliest answer to each further question, or else None."""
    try:
        read_source(source, "data", "init", _reading(keys), lambda chosen: chosen.stand_in((1,)))
    except UnclearError as error:
        following = (overlay(keys, choice) for choice in error.choices.values() if steps)
        return next(
            filter(None, (_completed(source, choice, steps - 1) for choice in following)), None
        )
    except UserError:
        return None
    return keys


def _in_quotes(argument: str) -> str:
    return quoted if (quoted := shlex.quote(argument)) != argument else f"'{argument}'"


def _outline(source: str, options: Reading) -> tuple[Outline, Reading]:
    """Return the dataset's outline, and the options with a table's roles written out."""

    def build(selection: Selection) -> Dataset:
        nonlocal options
        options = options.model_copy(update={"columns": selection.options.columns})
        return assemble(selection)

    found = read_source(source, "data", "init", options, build)
    tasks = TaskSettings(domains=True) if options.by_domain else None
    return with_tasks(found, options, tasks, "init").outline(), options


def _classes_a_task(classes: int) -> int:
    """Return a size that gives about ten tasks, equal if possible, and none of one class."""
    sizes = range(max(2, math.ceil(classes / 14)), max(3, classes // 7 + 1))
    return min(
        sizes, key=lambda n: (classes % n > 0, classes % n == 1, abs(classes / n - TASKS_AN_ORDER))
    )


def _lines(lines: list[str], indent: int) -> str:
    return textwrap.indent("\n".join(lines), " " * indent)


def _found(outline: Outline) -> str:
    names = outline.labels if outline.is_named else list(outline.classes.values())
    listed = ", ".join(names[:NAMES_SHOWN]) + ", …" * (len(names) > NAMES_SHOWN)
    return f"Found {outline.summary()}: {listed}"


def _quoted(text: str) -> str:
    return in_yaml(text) if text[:1].isalpha() else json.dumps(text, ensure_ascii=False)
