"""A run is used again whenever its meaning is the same, and only then."""

import math
import shutil
from pathlib import Path

import numpy as np
import pytest

from forgetscope.commands.store import describe_store
from forgetscope.config.loading import load
from forgetscope.core.paths import StudyFolder
from forgetscope.planning.plan import Plan
from forgetscope.runtime.store import Entry
from forgetscope.runtime.watching import Watch, watching
from forgetscope.tasks.task import written
from forgetscope.training import fitting
from forgetscope.training.block import Trainer
from forgetscope.training.records import Block
from forgetscope.training.runs import Run
from support.helpers import order

FOLDER = StudyFolder.named("mine")
IMAGES = FOLDER.path("images", dataset="d")
BLOCK = Block(setting="s", algorithm="a", dataset="d", set="random", seed=0, part=0)
ORDERS = list(map(order, ["0v1 2v3 4v5", "0v1 4v5 2v3", "2v3 0v1 4v5", "4v5 0v2 1v3"]))
ER = {"method": "er", "epochs": 1, "batch_size": 8, "memory_size": 9}
SCALED = """
from pathlib import Path
from forgetscope import Method

class Scaled(Method):
    def setup(self):
        self.learning_rate = float(Path("rate.txt").read_text())
"""


@pytest.fixture(autouse=True)
def trained(tmp_path, monkeypatch):
    """The sequences that were trained, in a working folder with a dataset."""
    monkeypatch.chdir(tmp_path)
    rng, y = np.random.default_rng(0), np.arange(180) % 6
    np.savez("a.npz", x=rng.normal(size=(6, 5))[y] + rng.normal(size=(180, 5)), y=y)
    IMAGES.parent.mkdir(parents=True)
    plan().importing("d").read().save(IMAGES)
    seen, train = [], fitting.train_runs

    def noting(block, recipes, data, sequences, *rest):
        seen.extend(map(written, sequences))
        return train(block, recipes, data, sequences, *rest)

    monkeypatch.setattr(fitting, "train_runs", noting)
    return seen


def study(algorithms, **keys):
    setting = {"dataset": "d", "scenario": "class", "network": {"hidden": [6]}}
    datasets = {"d": {"source": "a.npz", "tasks": {"classes": 2}}}
    return {"datasets": datasets, "settings": {"s": setting | {"algorithms": algorithms}}} | keys


def plan(algorithm=ER, **keys):
    return Plan.of(load({"study": "mine", "studies": {"mine": study({"a": algorithm}, **keys)}}))


def job(orders=ORDERS, algorithm=ER, block=BLOCK, folder=FOLDER, **keys):
    asked = plan(algorithm, **keys)
    [cell], trainer = asked.study.cells, Trainer(folder, asked.importing("d").read(), "cpu")
    with watching(Watch(folder.root)):
        record = trainer.record(block, cell.recipe_for(block.set), orders)
    return record.model_copy(update={"versions": {}})  # of which a process loads more and more


@pytest.mark.parametrize("seeding", ["fresh", "shared"])
def test_more_orders_train_only_the_new_ones_and_fewer_train_none(seeding, trained):
    sizes = [2, 4, 3]
    apart = {size: StudyFolder(Path(f"apart-{size}/mine")) for size in sizes}
    expected = [job(ORDERS[:size], folder=apart[size], seeding=seeding) for size in sizes]
    assert all(record.classes and record.by_fold for record in expected)
    trained.clear()
    assert [job(ORDERS[:size], seeding=seeding) for size in sizes] == expected
    assert trained == list(map(written, ORDERS))


def test_no_name_counts_and_a_diverged_run_is_kept_too(trained):
    wild = ER | {"optimizer": "sgd", "learning_rate": 1e30}
    names = {"setting": "t", "algorithm": "b", "dataset": "e", "set": "custom", "part": 3}
    first, second = job(algorithm=wild), job(algorithm=wild, block=BLOCK.model_copy(update=names))
    assert all(run.diverged for run in first.sequences)
    assert (second, len(trained)) == (first.model_copy(update=names), 4)


@pytest.mark.parametrize(
    "change",
    [
        {"algorithm": ER | {"memory_size": 10}},
        {"algorithm": ER | {"train_per_class": 9}},
        {"seeding": "shared"},
        {"block": BLOCK.model_copy(update={"seed": 1})},
        {"block": BLOCK.model_copy(update={"set": "tuning"})},
    ],
)
def test_another_meaning_is_trained(change, trained):
    assert job().sequences != job(**change).sequences
    assert len(trained) == 8


def test_so_are_the_runs_of_a_damaged_file_or_of_other_data(trained):
    job()
    [path] = FOLDER.root.glob("**/*.parquet")
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    job()
    assert len(trained) == 8
    stored = dict(np.load("a.npz"))
    stored["x"][7, 0] += 1e-3
    np.savez("a.npz", **stored)
    job()
    assert len(trained) == 12


def test_other_tasks_of_the_same_data_and_a_files_name_are_no_other_meaning(trained):
    Path("mine.py").write_text("from forgetscope import Method\nclass Plain(Method): pass")
    first = job(algorithm={"method": "mine.py"})
    Path("mine.py").rename("better.py")
    second = job(algorithm={"method": "better.py"}, datasets={"d": {"source": "a.npz"}})
    assert (first.sequences, len(trained)) == (second.sequences, 4)


@pytest.mark.parametrize(
    "reading",
    [
        'float((Path(__file__).parent / "rate.txt").read_text())',
        'float(Path(inspect.getfile(type(self))).with_name("rate.txt").read_text())',
        '0.1 if Path(__file__).with_name("fast").exists() else 0.001',
    ],
)
def test_copies_of_a_file_that_read_what_lies_beside_them_have_runs_of_their_own(reading, trained):
    code = SCALED.replace('float(Path("rate.txt").read_text())', reading)
    for name, rate in (("a", "0.001"), ("b", "0.1")):
        Path(name).mkdir()
        Path(name, "mine.py").write_text(f"import inspect{code}# {Path.cwd()}")
        Path(name, "rate.txt").write_text(rate)
    Path("b/fast").touch()
    first, second, again = (job(algorithm={"method": f"{name}/mine.py"}) for name in "aba")
    assert first.sequences == again.sequences != second.sequences
    assert len(trained) == 8


def test_a_study_takes_the_runs_of_one_beside_it_and_then_stands_alone(trained):
    first = job(folder=StudyFolder.named("other"))
    assert job() == first
    shutil.rmtree("results/other")
    assert (job(), len(trained)) == (first, 4)


def test_runs_hold_while_the_files_that_their_code_read_stay_the_same(trained):
    Path("mine.py").write_text(SCALED)
    records = []
    for rate in ("0.001", "0.1", "0.001"):
        Path("rate.txt").write_text(rate)
        records.append(job(algorithm={"method": "mine.py"}))
    assert records[0] == records[2] != records[1]
    assert len(trained) == 8


def test_pruning_drops_only_what_no_cell_would_use(trained):
    paired = BLOCK.model_copy(update={"set": "validation_pairs"})
    used = [{}, {"algorithm": ER | {"learning_rate": 0.5}}, {"block": paired}]
    for change in (*used, {"algorithm": ER | {"memory_size": 3}}, {"seeding": "shared"}):
        job(**change)
    tuned = plan(ER | {"tune": {"learning_rate": [0.001, 0.01]}}).study
    for prune, left in ((False, 5), (True, 3)):
        assert "8 runs" in "".join(describe_store(FOLDER, tuned, prune))
        assert len(list(Entry.all_in(FOLDER))) == left
    trained.clear()
    for change in used:
        job(**change)
    assert not trained


def test_a_costly_file_is_made_once_unless_it_is_damaged():
    made = []

    def filled(meaning):
        (path := Path("result.txt")).unlink(missing_ok=True)
        Entry(FOLDER, "probe", meaning).fill(
            lambda: made.append(path.write_text(str(meaning))), probe=path
        )
        return path.read_text()

    assert [filled({"a": n}) for n in (1, 2, 1)] == ["{'a': 1}", "{'a': 2}", "{'a': 1}"]
    assert len(made) == 2
    Path("result.txt").write_text("edited in place")
    assert (filled({"a": 1}), len(made)) == ("{'a': 1}", 3)


def test_a_run_is_rows_of_tests_and_its_matrix_a_view_of_them():
    matrix = [[0.1], [0.3, 0.2], [0.4, 0.5, 0.4], [math.nan] * 4]
    run = Run.of_matrix(order("0v1 2v3 0v1 1v2"), matrix, {0: 5, 1: 6, 2: 7, 3: 8})
    assert run.scores[:5] == [
        (1, 11, "0v1", "error", 0.1),
        *[(2, 26, "0v1", "error", 0.3), (2, 26, "2v3", "error", 0.2)],
        *[(3, 37, "0v1", "error", 0.4), (3, 37, "2v3", "error", 0.5)],
    ]
    assert (run.recorded().errors, run.has_diverged) == ([*matrix[:3], [1] * 4], True)
