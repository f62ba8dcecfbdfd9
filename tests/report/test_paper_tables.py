import shutil
import subprocess

import pandas as pd
import pytest

from forgetscope.report import table1
from forgetscope.report.leaderboard import PaperTable
from forgetscope.report.markup import BEYOND_PLAIN_LATEX, in_latex, in_markdown
from forgetscope.tasks.sets import random_set
from support.helpers import DIGITS, made_up_errors, needs_latex, standings_of

NAMES = ["λ_0.5", "[a]", "*b", r"50% & $x^2$ #1 {\input{z}} ~<|>", "Пример 例 ą", "two--dashes"]


def standings(levels, setting="a"):
    sets = {"random": random_set(DIGITS, 8, 2, 0)}
    cells = (
        made_up_errors(sets, lambda o, e=e: [e] * len(o), 3, 0.01, algorithm=a, setting=setting)
        for a, e in levels.items()
    )
    return standings_of(pd.concat(cells, ignore_index=True))


def test_accuracy_mirrors_error_and_all_that_may_be_best_are_bold():
    board, differences, *_ = standings({"c": 0.5, "a": 0.2, "b": 0.201})
    accuracy, error = (PaperTable(board, differences, flag) for flag in (True, False))
    for ours, theirs in (("accuracy", "error"), ("ci_low", "ci_high"), ("worst", "worst")):
        assert list(accuracy.numbers[ours] + error.numbers[theirs]) == pytest.approx([100] * 3)
    rows = [line.split(" | ") for line in accuracy.markdown().splitlines()[4:7]]
    assert [(row[0], row[1].startswith("**")) for row in rows][2] == ("| C", False)
    assert [row[1] for row in rows[:2]] == [
        f"**{100 - 100 * e:.1f}**" for e in board["final_error"][:2]
    ]
    assert error.latex().count(r"\textbf") == 2


def test_names_stay_text():
    assert in_markdown("<b>a|b</b> *x_1* [y](z)") == r"\<b>a\|b\</b> \*x\_1\* \[y\](z)"
    assert in_latex("λ_0.5") == r"\ensuremath{\lambda}\_0.5"
    assert in_latex("例") == "(U+4F8B)"


@needs_latex
def test_the_latex_compiles_whatever_the_names(tmp_path):
    board, differences, *_ = standings({name: 0.1 * (1 + n) for n, name in enumerate(NAMES)}, "λ_1")
    correlations = pd.DataFrame({"algorithm": NAMES, "property": "μ_2", "setting": "λ_1"}).assign(
        set="random", measure="final_error", length=5, r=-0.3, p=0.01, p_relabel=0.5, note=""
    )
    every_known = BEYOND_PLAIN_LATEX.sub("", "".join(map(chr, range(0x3000))))
    parts = [
        PaperTable(board.assign(title=board["algorithm"]), differences).latex(),
        table1.latex(table1.entries(correlations)),
        *map(in_latex, every_known),
    ]
    opening = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text("\n\n".join([opening, *parts, r"\end{document}"]), "utf-8")
    command = [shutil.which("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert len(every_known) > 300


@needs_latex
def test_the_leaderboard_fits_a_page(tmp_path):
    board, differences, *_ = standings({"fine-tuning": 0.8, "ours": 0.2}, "split-mnist")
    opening = r"\documentclass{article}\usepackage{booktabs}\begin{document}\noindent"
    table = PaperTable(board.assign(title=board["algorithm"]), differences).latex()
    (tmp_path / "paper.tex").write_text(f"{opening}\n{table}\\end{{document}}", "utf-8")
    said = subprocess.check_output(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path)
    assert b"Overfull" not in said
