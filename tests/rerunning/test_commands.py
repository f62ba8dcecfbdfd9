"""When a user's trainer is run again, and when it is ended."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from forgetscope.config.methods import UsersCommand
from forgetscope.core.errors import UserError
from forgetscope.external.driving import Drive, contents_of
from forgetscope.runtime.locks import RUN_ID
from forgetscope.tasks.pool import Pool
from support.helpers import ROOT
from support.workflows import wait_until

POOL = Pool(dict(enumerate("abcd")), [], [2, 2])


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


def drive(*words, **keys):
    entry = UsersCommand(command=[*words, "{out}", "{class_order}"], unit="fraction", **keys)
    entry = entry.model_copy(update={"contents": contents_of(entry)})
    return Drive(entry, POOL.order("0v2 1v3"), POOL, 5, Path("results/output"))


@pytest.mark.parametrize(
    "words",
    [
        [sys.executable, "train.py"],
        [sys.executable, "-m", "train"],
        ["sh", "heard.sh"],
        ["sh", "unheard.sh"],
    ],
)
def test_it_runs_again_for_what_it_opens_and_imports_and_an_undone_edit_is_free(words):
    Path("train.py").write_text(
        "import json, sys, model\n"
        "with open('calls', 'a') as calls: print(open('calls').read().count('\\n'), file=calls)\n"
        "gain = json.load(open('exp.json'))\n"
        "open(sys.argv[1], 'w').write(f'final_error\\n{model.BASE + gain}\\n')\n"
    )
    Path("heard.sh").write_text(f'{sys.executable} train.py "$@"')
    Path("unheard.sh").write_text(f'PYTHONPATH=. {sys.executable} train.py "$@"')
    errors = []
    for base, gain in [(0.25, 0.125), (0.25, 0.125), (0.5, 0.125), (0.5, 0.25), (0.25, 0.125)]:
        Path("model.py").write_text(f"BASE = {base}")
        Path("exp.json").write_text(str(gain))
        errors.append(drive(*words).result("class").run.final_error)
    assert errors == [0.375, 0.375, 0.625, 0.75, 0.375]
    assert len(Path("calls").read_text().split()) == 3


def test_a_program_in_another_language_is_held_to_the_files_that_it_is_given():
    script = 'echo final_error > "$1"; cat "${0#--config=}" >> "$1"'
    for error in (0.25, 0.5):
        Path("exp.txt").write_text(f"{error}\n")
        own = drive("sh", "-c", script, "--config=exp.txt").result("class")
        assert own.run.final_error == error


def test_the_trainers_own_sitecustomize_still_runs():
    Path("theirs").mkdir()
    Path("theirs/sitecustomize.py").write_text("ERROR = 0.25")
    code = (
        "import sys, sitecustomize as s; open(sys.argv[1], 'w').write('final_error\\n%s' % s.ERROR)"
    )
    own = drive(sys.executable, "-c", code, env={"PYTHONPATH": "theirs"}).result("class")
    assert own.run.final_error == 0.25


def test_no_try_can_write_into_anothers_result():
    script = """if [ ! -e first ]; then echo "$0" > first; exit 1; fi
        printf 'final_error\\n0.25' > "$0"; printf 'final_error\\n0.75' > "$(cat first)" """
    with pytest.raises(UserError, match="exit status 1"):
        drive("sh", "-c", script).result("class")
    assert drive("sh", "-c", script).result("class").run.final_error == 0.25


JOB = """import os
from forgetscope.external.processes import run_to_its_end
run_to_its_end(["sh", "-c", "sleep 99 & echo $! > p; mv p pid; wait"], ".", os.environ, None)
"""


@pytest.mark.parametrize("killed", ["the job", "snakemake"])
def test_all_that_a_trainer_started_ends_with(killed):
    with subprocess.Popen(["sleep", "99"]) as run:
        variables = {RUN_ID: str(run.pid), "PYTHONPATH": str(ROOT / "workflow_scripts")}
        with subprocess.Popen([sys.executable, "-c", JOB], env=os.environ | variables) as job:
            try:
                wait_until(Path("pid").exists, 60)
                child = int(Path("pid").read_text())
                (victim := job if killed == "the job" else run).send_signal(signal.SIGKILL)
                victim.wait()
                wait_until(lambda: not is_alive(child), 30)
            finally:
                run.kill()
                job.kill()


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
