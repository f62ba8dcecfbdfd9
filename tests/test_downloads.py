"""Against a server of our own on loopback, with torchvision's addresses and checksums swapped."""

import functools
import hashlib
import http.server
import pickle
import shutil
import threading
from dataclasses import replace

import pytest
from torchvision.datasets import CIFAR10, MNIST

from forgetscope.data.sources import read_source
from forgetscope.errors import UserError
from helpers import assert_same_dataset, noise_dataset, write_idx_folder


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
        monkeypatch.setattr(MNIST, "mirrors", [url])
        monkeypatch.setattr(CIFAR10, "url", url + CIFAR10.filename)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield folder
        server.shutdown()


def test_mnist_is_downloaded_once(served, tmp_path, monkeypatch):
    dataset = noise_dataset()
    files = list(write_idx_folder(dataset, served).iterdir())
    monkeypatch.setattr(MNIST, "resources", [(path.name, md5(path)) for path in files])
    assert_same_dataset(read_source("mnist", tmp_path / "data"), dataset.shuffled())
    shutil.rmtree(served)
    assert_same_dataset(read_source("mnist", tmp_path / "data"), dataset.shuffled())


def test_cifar10_is_downloaded_once(served, tmp_path, monkeypatch):
    dataset = replace(noise_dataset(2, (3, 32, 32)), classes={0: "cat", 1: "dog"})
    folder = served / CIFAR10.base_folder
    folder.mkdir()
    for kind, (images, labels) in (("train", dataset.train), ("test", dataset.test)):
        batch = {"data": images.reshape(len(images), -1), "labels": labels.tolist()}
        (folder / kind).write_bytes(pickle.dumps(batch))
        monkeypatch.setattr(CIFAR10, f"{kind}_list", [[kind, md5(folder / kind)]])
    (folder / "batches.meta").write_bytes(pickle.dumps({"label_names": ["cat", "dog"]}))
    monkeypatch.setitem(CIFAR10.meta, "md5", md5(folder / "batches.meta"))
    shutil.make_archive(served / "cifar-10-python", "gztar", served, CIFAR10.base_folder)
    monkeypatch.setattr(CIFAR10, "tgz_md5", md5(served / CIFAR10.filename))

    assert_same_dataset(read_source("cifar10", tmp_path / "data"), dataset.shuffled())
    shutil.rmtree(served)
    assert_same_dataset(read_source("cifar10", tmp_path / "data"), dataset.shuffled())


def test_a_copy_of_mnist_put_there_by_hand_is_read(tmp_path):
    write_idx_folder(noise_dataset(), tmp_path / "data/MNIST/raw")
    assert_same_dataset(read_source("mnist", tmp_path / "data"), noise_dataset().shuffled())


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
