"""What we use of Snakemake's `workflow` object, which any release of it may change."""

import re
import sys

from support.helpers import ROOT, write_study
from support.workflows import output_of, real_snakemake, snakemake


def test_one_file_holds_all_of_it():
    files = [ROOT / "Snakefile", *ROOT.glob("rules/*")]
    users = [path.name for path in files if re.search(r"\bworkflow\.\w", path.read_text())]
    assert users == ["internals.smk"]


def test_it_still_means_what_we_take_it_to(tmp_path):
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules/inner.smk").write_text(
        (ROOT / "rules/internals.smk").read_text()
        + 'print("found:", HOME.name, IS_A_MODULE, IS_MAIN_PROCESS, IN_CONDA, RULES_BEFORE,'
        ' on_disk("a/b"))\n'
    )
    (tmp_path / "Snakefile").write_text('include: "rules/inner.smk"\n')
    (outer := tmp_path / "outer").mkdir()
    (outer / "Snakefile").write_text(
        "rule first:\n    input: []\n"
        'module inner:\n    snakefile: "../Snakefile"\n    prefix: "moved"\nuse rule * from inner\n'
    )
    alone = snakemake(tmp_path, "--list-rules", "--snakefile", tmp_path / "Snakefile")
    assert f"found: {tmp_path.name} False True False 0 a/b" in alone
    module = snakemake(outer, "--list-rules", "--snakefile", outer / "Snakefile", "--sdm", "conda")
    assert f"found: {tmp_path.name} True True True 1 moved/a/b" in module


def test_finished_jobs_leave_no_timers_behind(tmp_path):
    write_study(tmp_path, {"extends": "quick"})
    (tmp_path / "Snakefile").write_text(
        f'import threading\ninclude: "{ROOT}/Snakefile"\n'
        'rule many:\n    input: expand("{n}.done", n=range(5))\n'
        'rule one:\n    output: touch("{n}.done")\n    params: timers=lambda _, resources: print('
        '"timers:", sum(isinstance(t, threading.Timer) for t in threading.enumerate()))\n'
        '    shell: "true {params.timers}"\n'
    )
    said = real_snakemake(tmp_path, "many", "--snakefile", tmp_path / "Snakefile", "--cores", "1")
    assert set(re.findall(r"timers: (\d+)", said)) == {"0"}


SERVERS_IMPORTS = """
import importlib, pathlib, sys, torch
from forgetscope.runtime import fork_server

calls = []
for name in ("is_available", "device_count", "_lazy_init", "current_device"):
    setattr(torch.cuda, name, lambda name=name: calls.append(name))
for name in fork_server.OF_COSTLY_JOBS:
    importlib.import_module(name)
for script in pathlib.Path(sys.argv[1]).glob("*.py"):
    fork_server._import_for(script)
print(calls, [name for name in ("numba", "matplotlib") if name not in sys.modules])
"""


def test_what_a_server_imports_leaves_the_gpu_alone_or_no_fork_could_use_it():
    words = [sys.executable, "-c", SERVERS_IMPORTS, ROOT / "workflow_scripts"]
    assert output_of(words).splitlines()[-1] == "[] []"
