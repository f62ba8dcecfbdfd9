"""Cuts `mnist-sample`: python -m forgetscope.data.cut_sample MNIST_FOLDER OUTPUT_FOLDER"""

import gzip
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from forgetscope.data import idx
from forgetscope.data.files import open_files

TRAIN_PER_CLASS = 600
TEST_PER_CLASS = 250


def write_idx(values: NDArray[np.integer], path: Path) -> None:
    header = idx.UNSIGNED_BYTES + bytes([values.ndim]) + np.array(values.shape, ">u4").tobytes()
    path.write_bytes(gzip.compress(header + values.astype(np.uint8).tobytes(), mtime=0))


def cut(source: Path, output: Path) -> None:
    with open_files(source) as files:
        mnist = idx.read(files)
    output.mkdir(parents=True, exist_ok=True)
    for name, split in (
        ("train", mnist.train.capped(TRAIN_PER_CLASS)),
        ("t10k", mnist.test.capped(TEST_PER_CLASS)),
    ):
        write_idx(split.images[:, 0], output / f"{name}-images-idx3-ubyte.gz")
        write_idx(split.labels, output / f"{name}-labels-idx1-ubyte.gz")


if __name__ == "__main__":
    cut(*map(Path, sys.argv[1:]))
