"""The datasets that are known by name, kept in `data_dir` as torchvision keeps them."""

import contextlib
import socket
import sys
from collections.abc import Callable, Iterator
from http.client import HTTPException
from pathlib import Path

import numpy as np

from forgetscope.data import idx
from forgetscope.data.dataset import Dataset, Split
from forgetscope.data.files import DAMAGED, open_files
from forgetscope.errors import UserError

TIMEOUT_SECONDS = 10


def mnist(data_dir: Path) -> Dataset:
    folder = data_dir / "MNIST" / "raw"
    with contextlib.suppress(UserError), open_files(folder) as files:
        # A copy need not be packed as the official one is, which torchvision would insist on.
        return idx.read(files)

    from torchvision.datasets import MNIST

    with _fetching([name for name, _ in MNIST.resources], MNIST.mirrors[0], folder):
        MNIST(data_dir, download=True)
    with open_files(folder) as files:
        return idx.read(files)


def cifar10(data_dir: Path) -> Dataset:
    from torchvision.datasets import CIFAR10

    # These files are pickles, which torchvision opens only if they have the official checksums.
    with _fetching([CIFAR10.filename], CIFAR10.url, data_dir):
        parts = [CIFAR10(data_dir, train=train, download=True) for train in (True, False)]
    train, test = (
        Split(np.ascontiguousarray(part.data.transpose(0, 3, 1, 2)), np.array(part.targets))
        for part in parts
    )
    return Dataset(dict(enumerate(parts[0].classes)), train, test)


DOWNLOADS: dict[str, Callable[[Path], Dataset]] = {"mnist": mnist, "cifar10": cifar10}


@contextlib.contextmanager
def _fetching(names: list[str], url: str, folder: Path) -> Iterator[None]:
    before = socket.getdefaulttimeout()
    socket.setdefaulttimeout(TIMEOUT_SECONDS)  # torchvision sets none, and would hang
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except (*DAMAGED, HTTPException, RuntimeError) as error:
        reason = str(error).strip().rpartition("\n")[2]
        raise UserError(
            f"there is no whole copy on disk, and the download failed ({reason}). "
            f"Fetch {', '.join(names)} from {url} on another machine, into {folder.resolve()}, "
            "or set data_dir to a folder where torchvision has put this dataset."
        ) from None
    finally:
        socket.setdefaulttimeout(before)
