"""Train the probe on all the datasets together."""

from pathlib import Path

import pandas as pd
import torch

from forgetscope.config.schema import ProbeSettings
from forgetscope.core.progress import log
from forgetscope.core.tables import write_table
from forgetscope.data.dataset import Dataset
from forgetscope.runtime.checkpoints import Checkpoint
from forgetscope.runtime.script import run
from forgetscope.task2vec.probe_training import train_probe


@run
def main(
    images: list[Path],
    names: list[str],
    probe: Path,
    accuracy: Path,
    settings: ProbeSettings,
    train_per_class: dict[str, int | None],
    device: torch.device,
    checkpoint: Checkpoint,
) -> None:
    caps = (train_per_class[name] for name in names)
    datasets = [Dataset.load(path).capped(cap) for path, cap in zip(images, caps, strict=True)]
    network, scores = train_probe(datasets, settings, device, checkpoint)
    network.save(probe)
    write_table(pd.DataFrame({"dataset": names, "test_accuracy": scores}), accuracy)
    for name, score in zip(names, scores, strict=True):
        log.info(f"probe: test accuracy on {name} is {score:.1%}")
