"""Turn a dataset's images or texts into a frozen backbone's vectors."""

from pathlib import Path

import torch

from forgetscope.backbones.encoding import Encoder
from forgetscope.backbones.models import downloaded
from forgetscope.config.datasets import BackboneSettings, Reading
from forgetscope.data.origin import Origin
from forgetscope.planning.imports import check_unchanged
from forgetscope.runtime.checkpoints import Checkpoint
from forgetscope.runtime.script import run


@run
def main(
    vectors: Path,
    origin: Origin,
    backbone: BackboneSettings,
    contents: str,
    options: Reading,
    device: torch.device,
    checkpoint: Checkpoint,
) -> None:
    encoder = Encoder(
        downloaded(backbone), device
    )  # before the first job, where there is a network
    dataset = encoder.vectors_of(origin.model_copy(update={"options": options}), checkpoint)
    check_unchanged(contents, origin, backbone)
    dataset.save(vectors)
