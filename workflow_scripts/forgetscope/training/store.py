"""Runs in the store. An entry holds one recipe's runs on one dataset, in Parquet files by seed."""

import glob
import itertools
import json
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from forgetscope.config.revisions import revisions_of
from forgetscope.config.study import Recipe
from forgetscope.core.paths import StudyFolder
from forgetscope.core.storage import digest
from forgetscope.runtime.opened import Opened
from forgetscope.runtime.provenance import MadeWith
from forgetscope.runtime.store import Entry
from forgetscope.tasks.task import names_in
from forgetscope.training.records import Costs
from forgetscope.training.runs import Run, Score

# A row is a run. It has a list for each field of its scores.
COLUMNS = pa.schema(
    {
        "sequence": pa.string(),
        "step": pa.list_(pa.int32()),
        "examples": pa.list_(pa.int64()),
        "task": pa.list_(pa.string()),
        "metric": pa.list_(pa.string()),
        "value": pa.list_(pa.float64()),
        "counts": pa.list_(pa.int32()),
        "by_fold": pa.map_(pa.string(), pa.list_(pa.float64())),
        "is_summed": pa.bool_(),  # its counts are right only in the sum over the whole file
        "within": pa.list_(pa.list_(pa.float64())),
        "costs": pa.string(),
    }
)


def nameless(recipe: Recipe) -> dict[str, Any]:
    """Return a recipe's values, with models and the user's files known by their contents alone."""
    names = {"plugin": {"file"}}
    hidden: Any = {"network": names | {"pretrained": True}, "learner": names}
    return recipe.model_dump(mode="json", exclude=hidden)


@dataclass(frozen=True)
class StoredRuns:
    """This holds the runs of one recipe on one dataset."""

    entry: Entry
    recipe: Recipe

    @classmethod
    def of(
        cls,
        folder: StudyFolder,
        recipe: Recipe,
        data: str,
        validation: bool,
        revisions: Mapping[str, int] | None = None,
    ) -> Self:
        """Return those on the `data` of this digest, tested on held-out examples or not."""
        meaning = {"recipe": nameless(recipe), "data": data, "validation": validation}
        return cls(
            Entry(folder, "runs", meaning | {"revisions": revisions or revisions_of(recipe)}),
            recipe,
        )

    def find(self, seed: int, sequences: Iterable[str]) -> dict[str, tuple[Run, MadeWith]]:
        """Return the runs of these sequences that the store has."""
        wanted, found = set(sequences), dict[str, tuple[Run, MadeWith]]()
        names = f"seed-{seed}", self._name_with_places(seed)
        for path, record in itertools.chain(*map(self.entry.files, names)):
            table = pq.ParquetFile(path).read(use_threads=False)
            is_new = [name in wanted for name in table["sequence"].to_pylist()]
            if any(is_new) and self.entry.use(path, record):
                rows = table.filter(pa.array(is_new)).to_pandas().to_dict("records")
                found |= {row["sequence"]: (_run_in(row, all(is_new)), record) for row in rows}
                wanted -= found.keys()
        return found

    def add(
        self,
        seed: int,
        runs: Sequence[Run],
        made: MadeWith,
        opened: Iterable[Opened],
        is_summed: bool = False,
    ) -> None:
        """Keep these runs, for as long as the files that a user's code `opened` stay the same."""
        rows = [
            dict(zip(Score._fields, zip(*run.scores, strict=True), strict=True))
            | {"sequence": " ".join(run.tasks), "by_fold": run.by_fold, "is_summed": is_summed}
            | {"counts": None if run.counts is None else run.counts.ravel()}
            | {"within": run.within, "costs": run.costs and json.dumps(vars(run.costs))}
            for run in runs
        ]
        # The recipe has these by their contents, so that they may be renamed.
        code = (file.absolute() for plugin in self.recipe.plugins for file in plugin.files)
        known = {Opened.at(glob.escape(str(file)), "").pattern for file in code}
        notes = [note for note in opened if note.pattern not in known]
        is_placed = notes or any(plugin.knows_its_place for plugin in self.recipe.plugins)
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, "runs.parquet")
            pq.write_table(pa.Table.from_pylist(rows, COLUMNS), file, compression="zstd")
            name = self._name_with_places(seed) if is_placed else f"seed-{seed}"
            self.entry.add(name, file, made, notes)

    def _name_with_places(self, seed: int) -> str:
        """Return the name for code that reads files, as a copy elsewhere may read others."""
        return f"at-{digest([plugin.file for plugin in self.recipe.plugins])[:12]}-seed-{seed}"


def _run_in(row: Mapping[str, Any], is_whole_file: bool) -> Run:
    scores = list(map(Score, *(row[name].tolist() for name in Score._fields)))
    has_counts = row["counts"] is not None and (is_whole_file or not row["is_summed"])
    counts = np.reshape(row["counts"], (-1, 3)) if has_counts else None
    folds = {name: parts.tolist() for name, parts in row.get("by_fold", ())}
    within = [test.tolist() for test in row.get("within", ())]
    costs = Costs(**json.loads(row["costs"])) if isinstance(row.get("costs"), str) else None
    return Run(names_in(row["sequence"]), scores, counts, folds, within or (), costs)
