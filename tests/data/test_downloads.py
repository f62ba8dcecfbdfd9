"""Against a server of our own on loopback, with torchvision's addresses and checksums swapped."""

import functools
import hashlib
import http.server
import pickle
import shutil
import threading
from dataclasses import replace

import pytest
from torchvision.datasets import CIFAR10, CIFAR100, KMNIST, MNIST, FashionMNIST

from forgetscope.core.errors import UserError
from forgetscope.data.sources import read_source
from support.helpers import assert_same_dataset, noise_dataset, write_idx_folder


def md5(path):
    return hashlib.md5(path.read_bytes()).hexdigest()


@pytest.fixture(autouse=True)
def served(tmp_path, monkeypatch):
    folder = tmp_path / "served"
    folder.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for kind in (MNIST, FashionMNIST, KMNIST):
            monkeypatch.setattr(kind, "mirrors", [url])
        for kind in (CIFAR10, CIFAR100):
            monkeypatch.setattr(kind, "url", url + kind.filename)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield folder
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "kind"), [("mnist", MNIST), ("fashion-mnist", FashionMNIST), ("kmnist", KMNIST)]
)
def test_idx_files_are_downloaded_once(name, kind, served, tmp_path, monkeypatch):
    dataset = noise_dataset()
    if kind is not MNIST:
        dataset = replace(dataset, classes=dict(enumerate(kind.classes[:4])))
    files = list(write_idx_folder(dataset, served).iterdir())
    monkeypatch.setattr(kind, "resources", [(path.name, md5(path)) for path in files])
    assert_same_dataset(read_source(name, tmp_path / "data"), dataset)
    shutil.rmtree(served)
    assert_same_dataset(read_source(name, tmp_path / "data"), dataset)


@pytest.mark.parametrize(("name", "kind"), [("cifar10", CIFAR10), ("cifar100", CIFAR100)])
def test_batches_are_downloaded_once(name, kind, served, tmp_path, monkeypatch):
    dataset = replace(noise_dataset(2, (3, 32, 32)), classes={0: "cat", 1: "dog"})
    folder = served / kind.base_folder
    folder.mkdir()
    for split, (images, labels) in (("train", dataset.train), ("test", dataset.test)):
        batch = {"data": images.reshape(len(images), -1), "labels": labels.tolist()}
        (folder / split).write_bytes(pickle.dumps(batch))
        monkeypatch.setattr(kind, f"{split}_list", [[split, md5(folder / split)]])
    meta = folder / kind.meta["filename"]
    meta.write_bytes(pickle.dumps({kind.meta["key"]: ["cat", "dog"]}))
    monkeypatch.setitem(kind.meta, "md5", md5(meta))
    shutil.make_archive(served / kind.filename.partition(".")[0], "gztar", served, kind.base_folder)
    monkeypatch.setattr(kind, "tgz_md5", md5(served / kind.filename))

    assert_same_dataset(read_source(name, tmp_path / "data"), dataset)
    shutil.rmtree(served)
    assert_same_dataset(read_source(name, tmp_path / "data"), dataset)


def test_a_copy_of_mnist_put_there_by_hand_is_read(tmp_path):
    write_idx_folder(noise_dataset(), tmp_path / "data/MNIST/raw")
    assert_same_dataset(read_source("mnist", tmp_path / "data"), noise_dataset())


@pytest.mark.parametrize(
    ("name", "file", "folder"),
    [
        ("mnist", "t10k-labels-idx1-ubyte.gz", "data/MNIST/raw"),
        ("cifar10", "cifar-10-python.tar.gz", "data"),
    ],
)
def test_a_failed_download_says_which_files_to_put_where(name, file, folder, tmp_path):
    with pytest.raises(UserError) as caught:
        read_source(name, tmp_path / "data")
    assert file in str(caught.value)
    assert f"into {(tmp_path / folder).resolve()}," in str(caught.value)
