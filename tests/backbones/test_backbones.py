"""With tiny models of random weights, saved to folders as the libraries save them."""

import importlib.util
import json
import shutil

import numpy as np
import pytest
import torch

from forgetscope.config.datasets import BackboneSettings, DatasetEntry
from forgetscope.config.section import parse
from forgetscope.core.errors import UserError
from forgetscope.core.storage import canonical
from forgetscope.data.backbones import encoding
from forgetscope.data.backbones.encoding import Encoder
from forgetscope.data.backbones.models import load_backbone
from forgetscope.data.backbones.names import downloaded
from forgetscope.data.sources import read_source
from forgetscope.planning.cost.backbones import backbone_seconds
from forgetscope.planning.imports import Import, fingerprint
from forgetscope.runtime.checkpoints import NO_CHECKPOINT, Checkpoint
from support.helpers import CPU, PROJECT, noise_dataset, write_class_folders

timm = pytest.importorskip("timm")

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abcdefgh"]
MEAN, DEVIATION = (0.1, 0.5, 0.7), (0.2, 0.3, 0.4)


def saved(architecture, folder):
    torch.manual_seed(0)
    framing = {"mean": MEAN, "std": DEVIATION, "input_size": (3, 32, 32)}
    model = timm.create_model(architecture, pretrained_cfg_overlay=framing)
    timm.models._hub.save_for_hf(model, folder, safe_serialization=True)
    return str(folder)


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    return saved("test_resnet", tmp_path_factory.mktemp("resnet"))


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    library = pytest.importorskip("sentence_transformers")
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("bert")
    sizes = {"hidden_size": 12, "num_hidden_layers": 1, "intermediate_size": 8}
    BertModel(BertConfig(vocab_size=len(WORDS), **sizes)).save_pretrained(folder / "plain")
    BertTokenizer({word: i for i, word in enumerate(WORDS)}).save_pretrained(folder / "plain")
    library.SentenceTransformer(str(folder / "plain"), device="cpu").save(str(folder / "model"))
    return str(folder / "model")


@pytest.fixture
def pictures(tmp_path):
    return str(write_class_folders(noise_dataset(3, (1, 6, 6), 20), tmp_path / "pictures"))


@pytest.fixture
def texts(tmp_path):
    rows = [f"{first} {second},{first}" for first in "abc" for second in "defgh"]
    (tmp_path / "texts.csv").write_text("\n".join(["text,label", *rows]))
    return str(tmp_path / "texts.csv")


def importing(**keys):
    entry = parse(DatasetEntry, keys)
    return Import(entry, "it", "data", fingerprint(entry, "it", None))


def vectors(checkpoint=NO_CHECKPOINT, **keys):
    own = importing(**keys)
    return Encoder(own.entry.backbone).vectors_of(own.origin, checkpoint)


@pytest.mark.parametrize("channels", [1, 3])
def test_images_give_pooled_features_under_the_models_normalisation(resnet, tmp_path, channels):
    """At 48 pixels, so that a detour through the usual 32 would show."""
    source = str(write_class_folders(noise_dataset(3, (channels, 48, 48), 4, 2), tmp_path))
    found = vectors(source=source, backbone={"name": resnet, "image_size": 48})
    model, plain = timm.create_model(f"local-dir:{resnet}", True).eval(), read_source(source)
    mean, deviation = (torch.tensor(values).view(3, 1, 1) for values in (MEAN, DEVIATION))
    for ours, theirs in ((found.train, plain.train), (found.test, plain.test)):
        maps = model.forward_features((torch.tensor(theirs.images) / 255 - mean) / deviation)
        np.testing.assert_allclose(ours.images, maps.mean((2, 3)).detach(), atol=1e-5)
        np.testing.assert_array_equal(ours.labels, theirs.labels)


def test_a_transformer_takes_its_own_size_or_another(tmp_path, pictures):
    name = saved("test_vit", tmp_path / "vit")
    own, same, other = (
        vectors(source=pictures, backbone={"name": name, "image_size": side}).train.images
        for side in (None, 32, 64)
    )
    np.testing.assert_array_equal(own, same)
    assert own.shape == other.shape
    assert not np.allclose(own, other)


def test_texts_give_their_sentence_embeddings(bert, texts):
    from sentence_transformers import SentenceTransformer

    found, model = vectors(source=texts, backbone=bert), SentenceTransformer(bert, device="cpu")
    for number, name in found.classes.items():
        ours = np.concatenate([s.images[s.labels == number] for s in (found.train, found.test)])
        theirs = model.encode([f"{name} {second}" for second in "defgh"])
        np.testing.assert_allclose(np.sort(ours, axis=0), np.sort(theirs, axis=0), atol=1e-5)


def test_the_stand_in_has_the_true_outline(resnet, pictures, tmp_path):
    others = write_class_folders(noise_dataset(3, (3, 20, 20), 20, 2), tmp_path) / "train"
    parts = {"b": {"source": pictures}, "a": {"source": str(others), "classes": [0, 2]}}
    keys = {"parts": parts, "backbone": resnet}
    outline = importing(**keys).read().outline()
    assert outline == vectors(**keys).outline()
    assert (outline.classes[4], outline.train_sizes) == ("a:2", [20, 20, 20, 16, 16])
    assert 0 < backbone_seconds(importing(**keys), CPU) < 30


def test_a_resumed_job_does_only_the_rest_and_gives_the_same_vectors(
    resnet, pictures, tmp_path, monkeypatch
):
    parts = {"a": {"source": pictures}, "b": {"source": pictures, "resize": 4}}
    keys, calls, encode = {"parts": parts, "backbone": resnet}, [], Encoder.encode
    whole = vectors(**keys)

    def failing_once(*arguments):
        calls.append(None)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return encode(*arguments)

    monkeypatch.setattr(Encoder, "encode", failing_once)
    with pytest.raises(KeyboardInterrupt):
        vectors(Checkpoint(tmp_path / "checkpoint", seconds=0), **keys)
    resumed = vectors(Checkpoint(tmp_path / "checkpoint"), **keys)
    assert len(calls) == 1 + 2 * -(-72 // encoding.BATCH_SIZES["images"])
    np.testing.assert_equal([resumed.train, resumed.test], [whole.train, whole.test])


def test_a_backbone_that_does_not_fit_is_refused(resnet, bert, pictures, texts, tmp_path):
    np.savez(features := tmp_path / "a.npz", x=np.eye(6) / 7, y=[0, 1] * 3)
    for source, backbone, message in [
        (pictures, bert, "holds images, but .* is no timm model"),
        (texts, resnet, "holds text, but .* is a timm model, for images"),
        (texts, {"name": bert, "image_size": 32}, "image_size"),
        (str(features), resnet, "vectors already"),
        (pictures, "resnet18", "it.backbone: 'resnet18' is neither a folder nor"),
    ]:
        with pytest.raises(UserError, match=message):
            importing(source=source, backbone=backbone).read()


def test_code_that_comes_with_a_model_is_not_run(bert, texts, tmp_path):
    folder = shutil.copytree(bert, tmp_path / "model")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass Own: ...")
    first, second = json.loads((folder / "modules.json").read_text())
    (folder / "modules.json").write_text(json.dumps([first, second | {"type": "own.Own"}]))
    with pytest.raises(UserError, match=r"own\.Own"):
        importing(source=texts, backbone=str(folder)).read()
    assert not (tmp_path / "ran").exists()


def test_a_text_model_without_its_tokeniser_is_refused(bert, texts, tmp_path):
    folder = shutil.copytree(bert, tmp_path / "model", ignore=shutil.ignore_patterns("tokenizer*"))
    with pytest.raises(UserError, match="tokeniser"):
        importing(source=texts, backbone=str(folder)).read()


def test_a_job_takes_a_downloaded_model_from_the_cache(resnet, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    snapshot = shutil.copytree(resnet, tmp_path / "models--me--mine/snapshots/abc")
    (tmp_path / "models--me--mine/refs").mkdir()
    (tmp_path / "models--me--mine/refs/main").write_text("abc")
    names = [downloaded(BackboneSettings(name=n)).name for n in ("me/mine", "me/other", resnet)]
    assert names == [str(snapshot), "me/other", resnet]


@pytest.mark.parametrize(("kind", "name"), [("images", "timm"), ("text", "sentence-transformers")])
def test_a_missing_extra_gives_a_command_that_needs_no_clone(kind, name, monkeypatch):
    [needed] = [line for line in PROJECT["optional-dependencies"][kind] if line.startswith(name)]
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    with pytest.raises(UserError, match=f'needs {name}.*Run: pip install "{needed}"$'):
        load_backbone(BackboneSettings(name="me/mine"), kind, CPU)


def test_stored_vectors_follow_the_data_and_the_model_alone(resnet, pictures, tmp_path):
    def tracked(**keys):
        keys = {"source": pictures, "backbone": resnet} | keys
        found = importing(**keys)
        return canonical([found.contents, found.options_of_vectors])

    moved = shutil.copytree(resnet, tmp_path / "moved")
    same = {"tasks": {"classes": 2}, "max_tasks": 2, "include_tasks": "0v1", "train_per_class": 3}
    assert tracked(backbone=str(moved), **same) == tracked()
    (moved / "model.safetensors").write_bytes(b"other")
    backbones = (resnet, str(moved), {"name": resnet, "image_size": 64}, "a/b", "a/c")
    assert len({tracked(seed=1), *(tracked(backbone=one) for one in backbones)}) == 6
