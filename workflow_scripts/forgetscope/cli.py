"""The `forgetscope` command. Each action imports what it needs, since some imports take seconds."""

import argparse
import gc
import io
import logging
import os
import shlex
import sys
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from forgetscope import __version__
from forgetscope.config.choice import refuse_repeated_options
from forgetscope.config.yaml_files import parse_yaml, read_yaml
from forgetscope.core.errors import UserError, plain_errors
from forgetscope.core.paths import CACHE, StudyFolder
from forgetscope.core.progress import log

if TYPE_CHECKING:
    from forgetscope.config.schema import Config


def main() -> None:
    gc.set_threshold(100_000)  # searches for garbage would take a fifth of the imports' time
    with plain_errors():
        refuse_repeated_options(sys.argv)
    if sys.argv[1:2] == ["run"]:
        from forgetscope.commands.run import run

        sys.exit(0 if run(sys.argv[2:]) else 1)
    if isinstance(sys.stdout, io.TextIOWrapper):  # class names may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    options = _parser().parse_args()
    log.addHandler(logging.StreamHandler(sys.stdout))  # how the data was read belongs to the answer
    log.propagate = False
    with plain_errors():
        for line in options.action(options):
            print(line, flush=True)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="forgetscope",
        description="Compare continual-learning methods over many task orders, and find what makes "
        "an order hard.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    configured = argparse.ArgumentParser(add_help=False)
    configured.add_argument(
        "--config", nargs="+", default=[], metavar="KEY=VALUE", help="as in: --config study=paper"
    )
    configured.add_argument("--configfile", type=Path, help="read after ./config.yaml")

    init = commands.add_parser("init", help="write a commented study for a dataset, or for logs")
    init.add_argument(
        "source",
        help="a folder, an archive, an .npz, a table, a .py file, a built-in name, or logs",
    )
    init.add_argument("--output", type=Path, default=Path("config.yaml"))
    init.add_argument(
        "--set",
        action="extend",
        nargs="+",
        default=[],
        metavar="KEY=VALUE",
        help="keys of the dataset that say how to read it, as in: --set class_depth=2",
    )
    init.set_defaults(action=_init)

    check = commands.add_parser(
        "check", parents=[configured], help="try the config and its plug-ins on a few images"
    )
    check.set_defaults(action=_check)

    estimate = commands.add_parser(
        "estimate",
        parents=[configured],
        help="time a few steps of each cell on this machine, and print the study's cost",
    )
    estimate.add_argument("--cores", "-c", type=int, default=os.cpu_count(), help="default: all")
    estimate.set_defaults(action=_estimate)

    store = commands.add_parser(
        "store", parents=[configured], help="list the finished work that the study keeps"
    )
    store.add_argument("--prune", action="store_true", help="drop what the study no longer uses")
    store.set_defaults(action=_store)

    commands.add_parser(
        "run",
        add_help=False,
        help="run the workflow in this folder, with ./config.yaml if there is one; takes "
        "Snakemake's arguments, and shows its output with --verbose",
    )

    predict = commands.add_parser(
        "predict",
        parents=[configured],
        help="score a sequence from a finished study, with no training",
    )
    predict.add_argument("tasks", nargs="*", help="as in: 0v1 3v5 4v9, or cat/dog 'sea lion/fox'")
    predict.add_argument("--setting", help="default: all")
    predict.add_argument("--algorithm", help="default: all")
    predict.add_argument("--next", action="store_true", help="rank the tasks that could follow")
    predict.set_defaults(action=_predict)

    save = commands.add_parser(
        "save", parents=[configured], help="train one order again, and write its last model"
    )
    save.add_argument("tasks", nargs="*", help="as for predict")
    save.add_argument("--setting", help="if the study has several")
    save.add_argument("--algorithm", help="if the setting has several")
    save.add_argument("--seed", type=int, default=0)
    save.add_argument("--output", type=Path, default=Path("model"), help="default: ./model")
    save.set_defaults(action=_save)
    return parser


def _config(options: argparse.Namespace) -> "Config":
    from forgetscope.config.loading import load

    files = [read_yaml(options.configfile)] if options.configfile else []
    return load(_assigned(options.config), Path("config.yaml"), files)


def _assigned(assignments: list[str], within: str = "") -> dict[str, object]:
    """Return KEY=VALUE words as a mapping. `within` is where these keys stand in a config."""
    from forgetscope.config.loading import overlay

    given: dict[str, object] = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f"'{assignment}' should be KEY=VALUE, with no spaces around the =.")
        given = overlay(given, {key: parse_yaml(value, assignment, within + key)})
    return given


def _init(options: argparse.Namespace) -> Iterator[str]:
    from forgetscope.commands.init import write_config

    yield write_config(
        options.source, options.output, _assigned(options.set, "studies/_/datasets/_/")
    )
    check = ["forgetscope", "check"]
    if options.output.resolve() != Path("config.yaml").resolve():
        check += ["--configfile", str(options.output)]
    yield f"Wrote {options.output}. Look it over, and then try: {shlex.join(check)}"


def _check(options: argparse.Namespace) -> Iterator[str]:
    from forgetscope.planning.plan import Plan

    plan = Plan.of(_config(options))

    from forgetscope.commands.check import check_all

    yield from check_all(plan)


def _estimate(options: argparse.Namespace) -> Iterator[str]:
    from forgetscope.planning.plan import Plan

    if options.cores < 1:
        raise UserError("--cores: give 1 or more.")
    plan = Plan.of(_config(options))

    from forgetscope.commands.estimate import report

    yield from report(plan, options.cores)


def _store(options: argparse.Namespace) -> Iterator[str]:
    from forgetscope.commands.store import describe_store
    from forgetscope.planning.plan import Plan
    from forgetscope.upgrade import upgrade

    plan = Plan.of(_config(options), CACHE)
    upgrade(folder := StudyFolder.named(plan.study.name), plan)
    yield from describe_store(folder, plan.study, options.prune)


def _tasks(options: argparse.Namespace) -> list[str]:
    # --config takes all the words that follow it.
    keys = list(takewhile(lambda word: "=" in word, options.config))
    options.config, words = keys, options.tasks + options.config[len(keys) :]
    return [word.removesuffix(",") for word in words]  # as we print them


def _predict(options: argparse.Namespace) -> Iterator[str]:
    from forgetscope.commands.predict import predictions

    words, cell = _tasks(options), (options.setting, options.algorithm)
    yield from predictions(_config(options), words, options.next, *cell)


def _save(options: argparse.Namespace) -> Iterator[str]:
    from forgetscope.commands.save import only_cell, save_model
    from forgetscope.planning.plan import Plan

    if not (words := _tasks(options)):
        raise UserError("give the order's tasks, as in: forgetscope save 0v1 3v5 4v9")
    config = _config(options)
    study = Plan.of(config, CACHE).study
    cell, folder = (
        only_cell(study, options.setting, options.algorithm),
        StudyFolder.named(study.name),
    )
    save_model(folder, cell, words, options.seed, config.device, options.output)
    yield f"Wrote {options.output}."
