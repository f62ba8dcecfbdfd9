"""What `forgetscope run` shows, and how it goes on after a kill."""

import json
import os
import pty
import re
import signal
import subprocess
import termios
from contextlib import suppress

import psutil
import pytest

from forgetscope.core.tables import read_table
from forgetscope.runtime import locks
from support.helpers import write_study
from support.workflows import FORGETSCOPE, forgetscope, output_of, snakemake, wait_until

METHOD = """
import os, pathlib, signal, time
import torch
from forgetscope import Method

NOTES = open("notes.txt", "a")  # which nothing closes


class Mine(Method):
    def before_task(self, task):
        {}
"""
WAITING = """pathlib.Path("began").write_text(str(os.getpid()))
        while os.path.exists("wait"): time.sleep(0.05)"""


def study(folder, line="pass", **changes):
    few = {"epochs": 1, "batch_size": 16}
    cells = {"replay": few, "mine": few | {"method": "mine.py", "title": "Ours"}}
    setting = {"dataset": "digits", "scenario": "class", "network": {"hidden": []}}
    data = {"source": "mnist-sample", "tasks": {"classes": 5}, "train_per_class": 8}
    given = {"datasets": {"digits": data}, "sequences": {"random": 3, "permuted": 0}, "seeds": 1}
    write_study(folder, given | {"settings": {"a": setting | {"algorithms": cells} | changes}})
    (folder / "mine.py").write_text(METHOD.format(line))


def test_it_shows_each_result_and_keeps_snakemakes_output_for_the_log(tmp_path):
    study(tmp_path, 'print("hello"); NOTES.write("noted\\n")')
    said = output_of([*FORGETSCOPE, "run", "compare"], cwd=tmp_path)
    early = dict(re.findall(r"^(\w+) on a: accuracy ([\d.]+)% over 3 sequences$", said, re.M))
    board = read_table(tmp_path / "results/mine/leaderboard.csv").set_index("title")
    shown = {title: float(score) for title, score in early.items()}
    assert shown == pytest.approx(dict(100 * (1 - board["overall_error"])), abs=0.051)
    assert said.index("over 3 sequences") < said.index("95% interval")
    assert said.count("hello\n") == (tmp_path / "notes.txt").read_text().count("noted") == 6
    [log] = tmp_path.glob(".snakemake/log/*")
    assert "Job stats" in log.read_text()
    assert "Job stats" not in said
    assert f"Provided cores: {len(os.sched_getaffinity(0))}" in log.read_text()

    assert forgetscope(tmp_path, "run", "compare").count("\n") == 1
    again = "run", "results/mine/tuning.csv", "--force"
    assert "Job stats" in forgetscope(tmp_path, *again, "--dry-run")
    assert "Job stats" in forgetscope(tmp_path, *again, "--verbose")


def test_on_a_terminal_other_lines_come_whole_above_the_bar(tmp_path):
    study(tmp_path, 'print("hello"); time.sleep(0.3)')
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    words = [*FORGETSCOPE, "run", "results/mine/leaderboard.csv"]
    with subprocess.Popen(words, cwd=tmp_path, stdout=theirs, stderr=theirs) as run:
        os.close(theirs)
        written = b""
        with suppress(OSError):
            while part := os.read(ours, 4096):
                written += part
    os.close(ours)
    assert run.returncode == 0
    assert re.search(r"\d+ of \d+ jobs in .*left", written.decode())
    screen = []
    for line in written.decode().split("\r\n"):
        screen.append("")
        for text in line.split("\r"):  # each is written over the one before
            screen[-1] = text + screen[-1][len(text) :]
    assert [line.strip() for line in screen].count("hello") == 6
    assert not any(" jobs in " in line for line in screen)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 / 0", "mine.py, line 11: ZeroDivisionError"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "memory"),
        ("raise MemoryError('no room')", "MemoryError: no room"),
    ],
)
def test_a_failure_shows_its_cause_first(tmp_path, line, cause):
    study(tmp_path, line, algorithms={"mine": {"method": "mine.py"}})
    said = forgetscope(tmp_path, "run", "compare", succeeds=False)
    before, _, message = said.partition("forgetscope: error: ")
    assert cause in message.splitlines()[0]
    assert "rror" not in before
    assert len(said.splitlines()) < 8


@pytest.mark.parametrize(
    ("typed", "hint"),
    [("comprae", "'compare'"), ("--corse", "--corse"), ("--config seeds=1 html", "'html'")],
)
def test_a_mistyped_command_gets_a_short_answer(tmp_path, typed, hint):
    study(tmp_path)
    said = forgetscope(tmp_path, "run", *typed.split(), succeeds=False)
    assert hint in said
    assert len(said.splitlines()) < 6


def test_a_live_run_keeps_its_lock_and_a_killed_one_is_taken_up(tmp_path):
    study(tmp_path, WAITING)
    (wait := tmp_path / "wait").touch()
    words = [*FORGETSCOPE, "run", "results/mine/leaderboard.csv"]
    with subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.DEVNULL) as run:
        try:
            began = tmp_path / "began"
            job = psutil.Process(int(wait_until(lambda: began.exists() and began.read_text())))
            assert str(run.pid) in forgetscope(tmp_path, *words[3:], succeeds=False)
        finally:
            run.send_signal(signal.SIGKILL)
    assert "lock" in snakemake(tmp_path, words[-1], "--rerun-incomplete", succeeds=False)
    wait_until(lambda: not job.is_running() or job.status() == "zombie", 30)
    wait.unlink()
    assert "95% interval" in forgetscope(tmp_path, *words[3:])


def test_only_the_locks_of_runs_that_are_known_to_be_dead_are_freed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(locks, "SECONDS_TO_END", 0)
    locks.LOCKS.mkdir(parents=True)
    names = "alive", "dead", "reborn", "elsewhere", "unsigned"
    files = {name: locks.LOCKS / f"{name}.lock" for name in names}
    locks.sign([files["alive"]])
    host, pid, born = json.loads(files["alive"].read_text().removeprefix(locks.OWNER))
    gone = int(output_of(["sh", "-c", "echo $$"]))
    owners = {"dead": [host, gone, born], "reborn": [host, pid, 0], "elsewhere": ["x", gone, born]}
    for name, owner in owners.items():
        files[name].write_text(f"a.csv\n{locks.OWNER}{json.dumps(owner)}\n")
    files["unsigned"].write_text("a.csv\n")

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={locks.RUN_ID: str(gone)}) as orphan:
        wait_until(lambda: locks.RUN_ID in psutil.Process(orphan.pid).environ())
        with pytest.raises(locks.UserError, match=f"kill {orphan.pid}"):
            locks.release_dead_runs()
    locks.release_dead_runs()
    assert {path.stem for path in locks.LOCKS.iterdir()} == {"alive", "elsewhere", "unsigned"}


@pytest.mark.parametrize(("more", "threads"), [([], "2"), (["--max-threads", "1"], "1")])
def test_a_long_job_that_runs_alone_gets_the_cores(tmp_path, more, threads):
    line = "raise SystemExit(f'forgetscope: error: {torch.get_num_threads()} threads')"
    study(tmp_path, line, algorithms={"mine": {"method": "mine.py", "epochs": 100_000}})
    said = output_of([*FORGETSCOPE, "run", "compare", "-c2", *more], False, cwd=tmp_path)
    assert f"{threads} threads" in said
