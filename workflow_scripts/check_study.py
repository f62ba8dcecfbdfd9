"""Hold the config against the data, before anything is trained."""

from pathlib import Path

from forgetscope.data.dataset import Dataset
from forgetscope.script import run
from forgetscope.training.checks import Demands, check


def main(images: list[Path], passed: Path, demands: dict[str, Demands]) -> None:
    for path in images:
        name = path.parent.name
        check(name, Dataset.load(path), demands[name])
    passed.touch()


run(main)
