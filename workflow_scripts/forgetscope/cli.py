"""The `forgetscope` command."""

import argparse
import os
import sys
from itertools import pairwise
from pathlib import Path

import yaml

from forgetscope import __version__
from forgetscope.config.loading import WORKFLOW, load, merge, read_yaml
from forgetscope.errors import PREFIX, UserError
from forgetscope.planning.plan import Plan


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="forgetscope",
        description="Find which properties of a task sequence make continual learning hard.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser(
        "run",
        add_help=False,
        help="run the workflow in this folder, with ./config.yaml if there is one; takes "
        "Snakemake's arguments, as in: forgetscope run --cores 2",
    )
    estimate = commands.add_parser(
        "estimate", help="time a few steps of each cell on this machine, and print the study's cost"
    )
    estimate.add_argument(
        "--config", nargs="+", default=[], metavar="KEY=VALUE", help="as in: --config study=paper"
    )
    estimate.add_argument("--configfile", type=Path, help="read after ./config.yaml")
    estimate.add_argument("--cores", "-c", type=int, default=os.cpu_count(), help="default: all")

    if sys.argv[1:2] == ["run"]:
        snakemake = [sys.executable, "-m", "snakemake", "--snakefile", str(WORKFLOW / "Snakefile")]
        os.execv(sys.executable, [*snakemake, *_with_bundled_profile(sys.argv[2:])])
    try:
        _estimate(parser.parse_args())
    except UserError as error:
        sys.exit(f"{PREFIX}{error}")


def _with_bundled_profile(arguments: list[str]) -> list[str]:
    """`--profile slurm` means ours. A user's folder of that name is `./slurm`."""
    ours = str(WORKFLOW / "envs" / "slurm")
    return [
        word.removesuffix("slurm") + ours
        if "--profile=slurm" in (word, f"{before}={word}")
        else word
        for before, word in pairwise(["", *arguments])
    ]


def _estimate(options: argparse.Namespace) -> None:
    if options.cores < 1:
        raise UserError("--cores: give 1 or more.")
    given = read_yaml(options.configfile) if options.configfile else {}
    for assignment in options.config:
        key, _, value = assignment.partition("=")
        try:
            given = merge(given, {key: yaml.safe_load(value)})
        except yaml.YAMLError:
            raise UserError(
                f"--config {assignment}: write KEY=VALUE, with the value in YAML."
            ) from None
    plan = Plan.of(load(given, Path("config.yaml")))

    from forgetscope.cost.report import report  # last, since importing torch takes seconds

    for line in report(plan, options.cores):
        print(line, flush=True)
