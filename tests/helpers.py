import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from PIL import Image

from forgetscope.config.study import Recipe
from forgetscope.data.dataset import Dataset, Split
from forgetscope.learners.registry import build_learner
from forgetscope.streams import Stream
from forgetscope.training.feed import Feed

ROOT = Path(__file__).parents[1]
CPU = torch.device("cpu")
# A folder that holds mnist/ (IDX files) and cifar10-jpeg.tar.gz (class folders).
FULL_DATA = Path(os.environ.get("FORGETSCOPE_TEST_DATA", ROOT.parent / "shared" / "data"))

needs_full_data = pytest.mark.skipif(
    not FULL_DATA.is_dir(), reason="set FORGETSCOPE_TEST_DATA to a folder of the full datasets"
)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def recipe(method, hidden=(12,), kind="mlp", **settings):
    return Recipe(network={"kind": kind, "hidden": hidden}, learner={"method": method, **settings})


def set_up(recipe, dataset, seed=0, dtype=torch.float64, device=CPU):
    stream = Stream((seed,), device, dtype)
    return build_learner(recipe, dataset.image_shape, stream), Feed(dataset, device, dtype), stream


def noise_dataset(classes=4, shape=(1, 6, 6), train=12, test=4):
    rng = np.random.default_rng(0)

    def split(size):
        images = rng.integers(0, 256, (classes * size, *shape), dtype=np.uint8)
        return Split(images, np.arange(classes).repeat(size))

    return Dataset({number: str(number) for number in range(classes)}, split(train), split(test))


def coarse(dataset):
    """Every other row and column: convolutions in float64 are slow."""
    train, test = (
        Split(images[..., ::2, ::2].copy(), labels)
        for images, labels in (dataset.train, dataset.test)
    )
    return Dataset(dataset.classes, train, test)


def write_class_folders(dataset, folder, suffix=".png"):
    for kind, split in (("train", dataset.train), ("test", dataset.test)):
        for index, (image, label) in enumerate(zip(*split, strict=True)):
            path = folder / kind / dataset.classes[label] / f"{index:04}{suffix}"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image.transpose(1, 2, 0).squeeze()).save(path)
    return folder


def write_study(folder, study, **top):
    folder.mkdir(parents=True, exist_ok=True)
    config = {"study": "mine", "studies": {"mine": study}} | top
    (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))


def snakemake(folder, *arguments, succeeds=True):
    command = [sys.executable, "-m", "snakemake", *arguments, "--directory", folder, "--cores", "2"]
    done = subprocess.run(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert (done.returncode == 0) == succeeds, done.stdout
    return done.stdout
