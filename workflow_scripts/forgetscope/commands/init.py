"""`forgetscope init`: a commented study for a dataset."""

from forgetscope.data.sources import read_source
import json
import re
import textwrap
from pathlib import Path

import yaml

from forgetscope.config.datasets import Reading
from forgetscope.config.loading import load
from forgetscope.config.methods import METHODS
from forgetscope.core.errors import UserError
from forgetscope.core.paths import RESERVED_FOLDERS
from forgetscope.core.storage import write_text
from forgetscope.data.assembly import TooLargeError
from forgetscope.data.dataset import Outline
from forgetscope.tasks.choice import with_tasks

TEMPLATE = """\
# A forgetscope study. Try it with `forgetscope check`, see its cost with `forgetscope estimate`,
# and run it with `forgetscope run --cores 2`. The manual's Configuration page lists every key.

study: {study}
studies:
  {study}:
    datasets:
      {name}:
{found}
        source: {source}
        {resize}resize: 32  # a side, or [height, width]
        # classes: {some}  # only these
        # train_per_class: 500  # a cap on the training images
        # max_tasks: 200  # a cap on the pairs of classes that become tasks

    probe: {{epochs: 5}}  # the network that embeds tasks; or {{weights: imagenet}}
    sequences: {{length: {length}, random: 60, permuted: 60}}
    seeds: 3

    # properties:  # your own: a function in a file, or a CSV of scores
    #   brightness: properties.py

    settings:
      small:
        dataset: {name}
        network: {{hidden: [50]}}  # or {{kind: cnn}}, or {{kind: my_network.py}}
        # The built-in methods: {methods}
        algorithms:
          si: {{epochs: 5}}
          finetune: {{epochs: 5}}
          # mine: {{method: my_learner.py}}
"""
NAMES_SHOWN = 30


def write_config(source: str, path: Path) -> str:
    """Returns what it found."""
    if path.exists():
        raise UserError(f"{path} exists already. Move it away, or name another with --output.")
    try:
        outline, resized = _outline(source, Reading()), False
    except TooLargeError:
        outline, resized = _outline(source, Reading(resize=[32, 32])), True
    if outline.task_count < 3:
        raise UserError(
            f"'{source}' has two classes, and so one task. Sequences need three classes or more."
        )
    stem = re.sub(r"[\W_]+", "-", Path(source).resolve().name.partition(".")[0].lower()).strip("-")
    name = stem if stem[:1].isalpha() and stem not in RESERVED_FOLDERS else "images"
    indent = " " * 8 + "# "
    text = TEMPLATE.format(
        study=_quoted(f"{name}-study" if name in load({}).studies else name),
        name=_quoted(name),
        found=textwrap.fill(_found(outline), 100, initial_indent=indent, subsequent_indent=indent),
        source=_quoted(source),
        resize="" if resized else "# ",
        some=f"[{', '.join(map(_quoted, list(outline.classes.values())[:4]))}]",
        methods=", ".join(METHODS),
        length=min(5, max(2, outline.task_count // 2)),
    )
    write_text(path, text)
    return _found(outline)


def _outline(source: str, options: Reading) -> Outline:
    return with_tasks(read_source(source, "data", "init", options), options, None, "init").outline()


def _found(outline: Outline) -> str:
    names = list(outline.classes.values())
    listed = ", ".join(names[:NAMES_SHOWN]) + ", …" * (len(names) > NAMES_SHOWN)
    return f"Found {outline.summary()}: {listed}"


def _quoted(text: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z][\w./-]*", text) and yaml.safe_load(text) == text
    return text if is_plain else json.dumps(text, ensure_ascii=False)
