"""One view of the files in a folder or an archive. Nothing is ever unpacked to disk."""

import lzma
import os
import tarfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath

from forgetscope.errors import UserError
from forgetscope.storage import digest, file_digest, write_text

# Each file's path within the source, and how to get its bytes. Read them in this order: a
# compressed archive starts again from its beginning for every step back.
Files = dict[PurePosixPath, Callable[[], bytes]]

DAMAGED = (EOFError, OSError, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, zlib.error)
SETTLED_NS = 2 * 10**9


@contextmanager
def open_files(path: Path) -> Iterator[Files]:
    try:
        if path.is_dir():
            yield {name: (path / name).read_bytes for name in _walk(path)}
        elif zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as zipped:
                names = (name for name in zipped.namelist() if not name.endswith("/"))
                yield _visible({name: partial(zipped.read, name) for name in names})
        elif tarfile.is_tarfile(path):
            with tarfile.open(path) as tar:
                members = (member for member in tar if not member.isdir())
                yield _visible({member.name: partial(_extract, tar, member) for member in members})
        else:
            raise UserError(
                f"'{path}' is not a folder, nor a whole zip or tar archive. "
                "For IDX files, give the folder that holds them."
            )
    except DAMAGED as error:
        raise UserError(f"cannot read '{path}': {error}. Is the copy complete?") from None


def fingerprint(path: Path, cache: Path | None = None) -> str:
    """A digest of the contents: it survives a copy, a move or a touch, but no edit.

    It is remembered in `cache` for as long as no file is changed or replaced.
    """
    names = list(_walk(path)) if path.is_dir() else [PurePosixPath()]
    spelled = [os.fsencode(name).hex() for name in names]
    stats = [(s.st_ino, s.st_size, s.st_ctime_ns) for s in ((path / name).stat() for name in names)]
    remembered = cache / digest([spelled, stats]) if cache else None
    if remembered and remembered.exists():
        return remembered.read_text()
    result = digest([spelled, [file_digest(path / name) for name in names]])
    # A file written within the clock's last tick could change again unseen.
    if remembered and all(time.time_ns() - changed > SETTLED_NS for _, _, changed in stats):
        write_text(remembered, result)
    return result


def _is_clutter(part: str) -> bool:
    return part.startswith(".") or part.lower() in ("__macosx", "thumbs.db", "desktop.ini")


def _visible(members: dict[str, Callable[[], bytes]]) -> Files:
    files = {PurePosixPath(name.replace("\\", "/")): read for name, read in members.items()}
    return {name: read for name, read in files.items() if not any(map(_is_clutter, name.parts))}


def _walk(folder: Path) -> Iterator[PurePosixPath]:
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = sorted(name for name in folders if not _is_clutter(name))
        inside = PurePosixPath(Path(parent).relative_to(folder))
        yield from (inside / name for name in sorted(names) if not _is_clutter(name))


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    try:
        stream = tar.extractfile(member)
    except KeyError:
        stream = None
    if stream is None:
        raise UserError(
            f"'{member.name}' links to a file outside the archive. Pack it with tar -h."
        )
    return stream.read()
