"""Keeps the costly parts of a fit, so that the next question about a study is answered at once."""

import hashlib
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from forgetscope.config.revisions import REVISIONS
from forgetscope.core.storage import drafting
from forgetscope.properties.task2vec.distance import Floats


class Memo(NamedTuple):
    """It holds one fit under each name, with a digest of all that the fit came from."""

    folder: Path | None = None  # none keeps nothing

    def __call__(
        self, name: str, given: Sequence[ArrayLike], compute: Callable[[], Sequence[Floats]]
    ) -> Sequence[Floats]:
        if self.folder is None:
            return compute()
        path, hashed = self.folder / f"{name}.npz", hashlib.sha256()
        for array in map(np.ascontiguousarray, (REVISIONS["analysis"], *given)):
            hashed.update(str(array.shape).encode() + array.tobytes())
        with suppress(OSError, EOFError, ValueError, zipfile.BadZipFile), np.load(path) as kept:
            key, *arrays = kept.values()
            if key == hashed.hexdigest():
                return list(arrays)
        arrays = list(compute())
        with suppress(OSError), drafting(path) as draft:  # the study may be read-only
            np.savez(draft, hashed.hexdigest(), *arrays)
        return arrays


NO_MEMO = Memo()
