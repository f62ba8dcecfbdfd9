"""A stored dataset, after a change in what it was made from."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from forgetscope.data.backbones import names
from forgetscope.data.dataset import Dataset
from support.helpers import noise_dataset, write_class_folders, write_study
from support.hub import Hub
from support.workflows import assert_one_message, planned, snakemake, stored

pytestmark = pytest.mark.slow
IMAGES = "results/mine/d/images.npz"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(succeeds=True, **dataset):
    setting = {"dataset": "d", "algorithms": {"ncm": {}}}
    sizes = {"length": 2, "random": 3, "permuted": 0, "extremes": False}
    study = {"datasets": {"d": dataset}, "settings": {"s": setting}, "sequences": sizes}
    write_study(Path.cwd(), study)
    said = snakemake(Path.cwd(), IMAGES, succeeds=succeeds)
    return Dataset.load(Path(IMAGES)).digest() if succeeds else said


def test_a_loader_is_read_again_once_a_file_that_it_opened_has_changed():
    def save(classes):
        np.savez(
            "a.npz", x=np.random.default_rng(0).normal(size=(60, 4)), y=np.arange(60) % classes
        )

    code = "import numpy as np\ndef load():\n    d = np.load('a.npz')\n    return d['x'], d['y']\n"
    Path("load.py").write_text(code)
    save(4)
    first = read(source="load.py")
    assert not planned(Path.cwd(), IMAGES)
    save(5)
    assert read(source="load.py") != first
    save(2)  # which the check before the first job must see, too
    assert_one_message(read(False, source="load.py"), "sequences")


def test_a_copy_of_a_loader_beside_other_data_gives_that_data():
    for seed, name in enumerate("ab"):
        Path(name).mkdir()
        np.save(f"{name}/x.npy", np.random.default_rng(seed).normal(size=(60, 4)))
        Path(name, "load.py").write_text(
            "import numpy as np\ndef load():\n"
            "    return np.load(__file__.replace('load.py', 'x.npy')), np.arange(60) % 4\n"
        )
    assert read(source="a/load.py") != read(source="b/load.py")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    pytest.importorskip("timm")
    write_class_folders(noise_dataset(3, (1, 6, 6), 20), tmp_path / "pictures")
    with Hub() as server:
        address = server.address
        for name, value in {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / ".hub"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }.items():
            monkeypatch.setattr(f"huggingface_hub.constants.{name}", value)
        yield server
    names.latest_revision.cache_clear()


def test_a_new_revision_of_a_backbone_stops_the_run_until_the_config_names_one(hub):
    first = hub.publish()
    old, kept = read(source="pictures", backbone="me/mine"), stored(Path.cwd())
    second = hub.publish()
    assert f"me/mine@{first}" in read(False, source="pictures", backbone="me/mine")
    assert read(source="pictures", backbone=f"me/mine@{first}") == old
    assert stored(Path.cwd()) == kept
    assert read(source="pictures", backbone=f"me/mine@{second}") != old


def test_with_no_network_the_cache_tells_of_a_new_revision(hub):
    first = hub.publish()
    read(source="pictures", backbone="me/mine")
    second = hub.publish()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        assert not planned(Path.cwd(), IMAGES)
        shutil.copytree(second, f".hub/models--me--mine/snapshots/{second}")
        Path(".hub/models--me--mine/refs/main").write_text(second)
        assert f"me/mine@{first}" in read(False, source="pictures", backbone="me/mine")
