"""The `forgetscope` command."""

import argparse
import os
import sys

from forgetscope import __version__
from forgetscope.config.loading import WORKFLOW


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
    _, arguments = parser.parse_known_args()
    snakemake = [sys.executable, "-m", "snakemake", "--snakefile", str(WORKFLOW / "Snakefile")]
    os.execv(sys.executable, [*snakemake, *arguments])
