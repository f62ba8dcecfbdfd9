"""Cuts `mnist-sample`: python tests/support/mnist_sample.py MNIST_FOLDER OUTPUT_FOLDER"""

import gzip
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from forgetscope.data.dataset import Split
from forgetscope.data.files import open_files
from forgetscope.data.readers import idx

TRAIN_PER_CLASS = 600
TEST_PER_CLASS = 250


def write_idx(values: NDArray[np.integer], path: Path) -> None:
    header = idx.UNSIGNED_BYTES + bytes([values.ndim]) + np.array(values.shape, ">u4").tobytes()
    path.write_bytes(gzip.compress(header + values.astype(np.uint8).tobytes(), mtime=0))


def cut(source: Path, output: Path) -> None:
    output.mkdir(parents=True, exist_ok=True)
    with open_files(source) as files:
        for name, size in (("train", TRAIN_PER_CLASS), ("t10k", TEST_PER_CLASS)):
            images, labels = idx.split(files, name)
            sample = Split(images, labels.astype(np.int64)).capped(size)
            write_idx(sample.images, output / f"{name}-images-idx3-ubyte.gz")
            write_idx(sample.labels, output / f"{name}-labels-idx1-ubyte.gz")


if __name__ == "__main__":
    cut(*map(Path, sys.argv[1:]))
