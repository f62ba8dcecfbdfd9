"""What a backbone's name stands for: a folder, or a model on Hugging Face."""

import functools
import re
from contextlib import suppress
from pathlib import Path

from forgetscope.config.datasets import EXAMPLE_BACKBONES, BackboneSettings
from forgetscope.core.errors import UserError
from forgetscope.core.fingerprints import fingerprint
from forgetscope.core.paths import typed_path
from forgetscope.data.files import files_under

HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@\w[\w.-]*)?")  # which may end with a revision
CONFIGS = ("config.json", "modules.json")  # every model has one of these
WEIGHTS = (".safetensors", ".bin")
TIMEOUT_SECONDS = 3


def folder_of(name: str) -> Path | None:
    if (path := typed_path(name)).is_dir():
        return path
    if not HUB_NAME.fullmatch(name):
        raise UserError(
            f"'{name}' is neither a folder nor a model's full name on Hugging Face, such as "
            f"{' or '.join(f'{name} for {kind}' for kind, name in EXAMPLE_BACKBONES.items())}."
        )
    return None


def on_the_hub(name: str) -> tuple[str, str | None]:
    """Return the repository, and the revision if one is named."""
    repository, _, revision = name.partition("@")
    return repository, revision or None


def snapshot_of(name: str) -> Path | None:
    """Return the model's folder in Hugging Face's cache, which is named by its commit."""
    if folder_of(name):
        return None
    from huggingface_hub import try_to_load_from_cache  # most studies need not wait for it

    repository, revision = on_the_hub(name)
    found = (try_to_load_from_cache(repository, file, revision=revision) for file in CONFIGS)
    return next((Path(path).parent for path in found if isinstance(path, str)), None)


def downloaded(settings: BackboneSettings) -> BackboneSettings:
    """Return the settings with the model's folder in the cache as its name, if it is there.

    With no network, a name would be tried for minutes.
    """
    snapshot = snapshot_of(settings.name)
    return settings.model_copy(update={"name": str(snapshot)}) if snapshot else settings


def contents_of(name: str, cache: Path | None = None) -> str:
    """Return a folder's fingerprint, or a model's commit: that in the cache, or else the latest."""
    if folder_of(name):
        return identify_backbone(name, cache)
    return snapshot.name if (snapshot := snapshot_of(name)) else latest_revision(name) or ""


def pinned(name: str, commit: str) -> str:
    """Return a name for just this commit of a model. It is its folder, if that is downloaded."""
    if folder_of(name) or not commit:
        return name
    snapshot = snapshot_of(name := at_commit(name, commit))
    has_weights = snapshot and any(file.suffix in WEIGHTS for file in snapshot.iterdir())
    return str(snapshot) if has_weights else name


def at_commit(name: str, commit: str) -> str:
    return f"{on_the_hub(name)[0]}@{commit}"


@functools.cache
def latest_revision(name: str) -> str | None:
    """Ask Hugging Face which commit the name stands for. It is None if there is no answer."""
    if folder_of(name):
        return None
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    repository, revision = on_the_hub(name)
    for url in (hf_hub_url(repository, file, revision=revision) for file in CONFIGS):
        with suppress(Exception):  # the network's errors share no base
            return get_hf_file_metadata(url, timeout=TIMEOUT_SECONDS).commit_hash
    return None


def identify_backbone(name: str, cache: Path | None = None) -> str:
    """Return what stands for a backbone in a dataset's fingerprint.

    A folder counts by its contents, so that moving it reruns nothing. A revision is left out, so
    that naming the one in use reruns nothing either.
    """
    folder = folder_of(name)
    try:
        return fingerprint(files_under(folder), cache) if folder else on_the_hub(name)[0]
    except OSError as error:
        raise UserError(f"cannot read '{error.filename}' ({error.strerror}).") from None
