"""Train the probe on all the datasets together."""

from pathlib import Path

import pandas as pd
import torch

from forgetscope.checkpoints import Checkpoint
from forgetscope.config.schema import ProbeSettings
from forgetscope.data.dataset import Dataset
from forgetscope.progress import log
from forgetscope.script import run
from forgetscope.tables import write_table
from forgetscope.task2vec.probe_training import train_probe


def main(
    images: list[Path],
    probe: Path,
    accuracy: Path,
    settings: ProbeSettings,
    train_per_class: dict[str, int | None],
    device: torch.device,
    checkpoint: Checkpoint,
) -> None:
    names = [path.parent.name for path in images]
    datasets = [Dataset.load(path).capped(train_per_class[path.parent.name]) for path in images]
    network, scores = train_probe(datasets, settings, device, checkpoint)
    network.save(probe)
    write_table(pd.DataFrame({"dataset": names, "test_accuracy": scores}), accuracy)
    for name, score in zip(names, scores, strict=True):
        log.info(f"probe: test accuracy on {name} is {score:.1%}")


run(main)
