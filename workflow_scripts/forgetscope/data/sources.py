"""From a config's `source` to a dataset."""

from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Protocol

from forgetscope.config.datasets import Reading
from forgetscope.core.errors import UserError, at_key, suggest
from forgetscope.data.assembly import assemble
from forgetscope.data.dataset import Dataset
from forgetscope.data.downloads import DOWNLOADS
from forgetscope.data.examples import Found
from forgetscope.data.files import Files, files_under, fingerprint, open_files
from forgetscope.data.readers import cifar_batches, class_folders, csv_files, idx, numpy_files
from forgetscope.data.selection import Selection


class Reader(Protocol):
    """A module that reads one format."""

    LAYOUT: str

    def recognises(self, files: Files, options: Reading) -> bool: ...

    def read(self, files: Files, options: Reading) -> Found: ...


READERS: tuple[Reader, ...] = (idx, cifar_batches, numpy_files, csv_files, class_folders)
BUNDLED = {"mnist-sample": Path(__file__).parent / "mnist_sample"}


def identify(
    source: str, key: str, cache: Path | None = None, options: Reading | None = None
) -> str:
    """What stands for a source in a rule's params. It changes when the data does, and only then."""
    if source in DOWNLOADS or source in BUNDLED:
        return source
    with at_key(key):
        path = _path_of(source)
        try:
            if path.is_dir():
                return fingerprint(files_under(path), cache)
            listed = csv_files.listed_files(path, options or Reading())
            return fingerprint({PurePosixPath(): path} | listed, cache)
        except OSError as error:
            raise UserError(f"cannot read '{error.filename}' ({error.strerror}).") from None


def read_source(
    source: str,
    data_dir: str | Path = "data",
    key: str = "source",
    options: Reading | None = None,
    build: Callable[[Selection], Dataset] = assemble,
) -> Dataset:
    """`key` is where the source stands in the config. `build` is called while it is open."""
    options = options or Reading()
    with at_key(key):
        if source in DOWNLOADS:
            return build(Selection.of(DOWNLOADS[source](Path(data_dir).expanduser()), options))
        path = _path_of(source)
        with open_files(path) as files:
            listed = csv_files.listed_files(path, options)
            files |= {name: file.read_bytes for name, file in listed.items()}
            for reader in READERS:
                if reader.recognises(files, options):
                    return build(Selection.of(reader.read(files, options), options))
        layouts = "; ".join(reader.LAYOUT for reader in READERS)
        raise UserError(f"found no dataset in '{source}'. It should be or hold one of: {layouts}.")


def _path_of(source: str) -> Path:
    path = BUNDLED.get(source) or Path(source).expanduser()
    if not path.exists():
        raise UserError(
            f"'{path.absolute()}' does not exist, and '{source}' is not a built-in dataset. "
            f"Correct the path, or name one. {suggest(source, [*DOWNLOADS, *BUNDLED])}"
        )
    if Path.cwd().is_relative_to(path.resolve()):
        raise UserError(
            f"'{source}' holds the working folder, so the results would become part of the data. "
            "Work in a folder outside it."
        )
    return path
