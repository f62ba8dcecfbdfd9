"""From a config's `source` to a dataset."""

from pathlib import Path
from typing import Protocol

from forgetscope.data import class_folders, idx
from forgetscope.data.dataset import Dataset
from forgetscope.data.downloads import DOWNLOADS
from forgetscope.data.files import Files, fingerprint, open_files
from forgetscope.errors import UserError, suggest


class Reader(Protocol):
    """A module that reads one format."""

    LAYOUT: str

    def recognises(self, files: Files) -> bool: ...

    def read(self, files: Files) -> Dataset: ...


READERS: tuple[Reader, ...] = (idx, class_folders)
BUNDLED = {"mnist-sample": Path(__file__).parent / "mnist_sample"}


def identify(source: str, key: str, cache: Path | None = None) -> str:
    """What stands for a source in a rule's params. It changes when the data does, and only then."""
    if source in DOWNLOADS or source in BUNDLED:
        return source
    path = _path_of(source)
    if not path.exists():
        fix = suggest(source, [*DOWNLOADS, *BUNDLED])
        raise UserError(
            f"{key}: '{path.absolute()}' does not exist, and '{source}' is not a built-in "
            f"dataset. Correct the path, or name one. {fix}"
        )
    try:
        return fingerprint(path, cache)
    except OSError as error:
        raise UserError(f"{key}: cannot read '{error.filename}' ({error.strerror}).") from None


def read_source(source: str, data_dir: str | Path = "data", key: str = "source") -> Dataset:
    """`key` is where the source stands in the config."""
    try:
        return _read(source, Path(data_dir).expanduser()).shuffled()
    except UserError as error:
        raise UserError(f"{key}: {error}") from None


def _read(source: str, data_dir: Path) -> Dataset:
    if source in DOWNLOADS:
        return DOWNLOADS[source](data_dir)
    with open_files(_path_of(source)) as files:
        for reader in READERS:
            if reader.recognises(files):
                return reader.read(files)
    layouts = ", or ".join(reader.LAYOUT for reader in READERS)
    raise UserError(f"found no dataset in '{source}'. It should hold {layouts}.")


def _path_of(source: str) -> Path:
    return BUNDLED.get(source) or Path(source).expanduser()
