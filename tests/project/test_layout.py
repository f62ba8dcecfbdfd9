"""The rules of docs/development.md that import-linter cannot see."""

import re
import subprocess
import sys
from collections import Counter

import pytest

from support.helpers import ROOT

LIBRARY = ROOT / "workflow_scripts/forgetscope"


def test_no_module_lies_loose_beside_the_command_line():
    assert {path.name for path in LIBRARY.glob("*.py")} == {"__init__.py", "cli.py"}


def test_no_two_types_share_a_name():
    source = "".join(path.read_text() for path in LIBRARY.rglob("*.py"))
    names = Counter(re.findall(r"^(?:class )?([A-Z][a-z]\w*)(?:[(:]| = )", source, re.M))
    assert (names["Task"], names["Learner"], names["Shape"]) == (1, 1, 1)
    assert [name for name, count in names.items() if count > 1] == []


def test_no_test_file_imports_another():
    files = list(ROOT.glob("tests/**/*.py"))
    assert len(files) > 30
    importing = re.compile(r"^\s*(from|import) .*\btest_\w+", re.M)
    assert [path.name for path in files if importing.search(path.read_text())] == []


@pytest.mark.parametrize("slow", ["torch", "scipy.linalg", "scipy.sparse", "scipy.special"])
def test_what_imports_a_slow_library_on_demand_does_not_do_so_at_once(slow):
    modules = "cli", "commands.preflight", "data.downloads", "planning.plan", "runtime.script"
    imports = ", ".join(f"forgetscope.{name}" for name in modules)
    code = f"import sys, {imports}; sys.exit('{slow}' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=LIBRARY.parent).returncode == 0
