"""The keys `title`, `tune` and `sweep`."""

import pytest

from forgetscope.config.loading import load, study_of
from forgetscope.config.study import Study
from forgetscope.core.errors import UserError

PLAIN = "from forgetscope import Method\nclass Mine(Method):\n    alpha: float = 1\n"


def study(**algorithms):
    setting = {"dataset": "d", "algorithms": algorithms}
    mine = {"datasets": {"d": {"source": "mnist-sample"}}, "settings": {"s": setting}}
    return study_of(load({"study": "mine", "studies": {"mine": mine}}))


def test_a_grid_is_every_combination_however_it_is_written():
    typed = study(si={"epochs": 2, "tune": {"strength": [10, "1e-1", 10.0], "damping": ["1", 0.5]}})
    assert typed == study(
        si={"epochs": 2, "damping": 7, "tune": {"damping": [0.5, 1], "strength": [0.1, 10]}}
    )
    assert typed.cells == Study.model_validate_json(typed.model_dump_json()).cells
    tried = [
        (r.learner.damping, r.learner.strength, r.learner.epochs) for r in typed.cells[0].candidates
    ]
    assert (typed.name, tried) == ("mine", [(0.5, 0.1, 2), (0.5, 10, 2), (1, 0.1, 2), (1, 10, 2)])


def test_a_sweep_gives_a_cell_for_each_value_in_their_order():
    cells = study(si={"sweep": {"damping": [0.1, "3e-2"]}, "tune": {"strength": [1, 2]}}).cells
    assert [(c.algorithm, c.title, c.recipe.learner.damping, len(c.candidates)) for c in cells] == [
        ("si-damping-0.03", "SI (damping 0.03)", 0.03, 2),
        ("si-damping-0.1", "SI (damping 0.1)", 0.1, 2),
    ]
    cells = study(
        er={"title": "Ours", "sweep": {"network": [{"hidden": [9, 9]}, {"hidden": []}]}}
    ).cells
    assert [(c.algorithm, c.title, c.recipe.network.hidden) for c in cells] == [
        ("er-network-hidden_9+9", "Ours (network hidden 9+9)", [9, 9]),
        ("er-network-hidden_none", "Ours (network hidden none)", []),
    ]


def test_a_huge_value_keeps_a_short_name():
    assert study(si={"sweep": {"strength": ["1e30"]}}).cells[0].algorithm == "si-strength-1e+30"


def test_a_users_class_keeps_only_the_keys_that_it_declares(tmp_path):
    (tmp_path / "base.py").write_text(PLAIN + "    title = 'x'\n")
    (file := tmp_path / "mine.py").write_text(
        "import base\nfrom forgetscope import Method\n"
        "class Heir(base.Mine):\n    tune: dict = {}\nclass Other(Method):\n    alpha = 1\n"
    )
    keys = {"title": "Mine", "tune": {"alpha": [1, 2]}}
    heir, other = study(
        a={"method": f"{file}:Heir"} | keys, b={"method": f"{file}:Other"} | keys
    ).cells
    assert (heir.title, heir.tune, heir.recipe.learner.settings) == (None, {}, keys)
    assert other.title == "Mine"
    assert [recipe.learner.settings for recipe in other.candidates] == [{"alpha": 1}, {"alpha": 2}]


def test_a_class_is_asked_for_its_keys_only_if_it_could_have_them(tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/a_package.py").write_text(PLAIN + "    title = 'x'\n")
    monkeypatch.syspath_prepend(tmp_path / "site")
    (heir := tmp_path / "heir.py").write_text("import a_package\nclass A(a_package.Mine): ...\n")
    (slow := tmp_path / "slow.py").write_text(PLAIN + "raise SystemExit\n")
    cells = study(**{p.stem: {"method": str(p), "title": "Mine"} for p in (heir, slow)}).cells
    assert [cell.title for cell in cells] == [None, "Mine"]


@pytest.mark.parametrize(
    ("algorithms", "said"),
    [
        ({"si": {"tune": {"dampin": [1]}}}, "tune.dampin: unknown key. Did you mean 'damping'"),
        ({"si": {"tunes": {}}}, "Did you mean 'tune'"),
        ({"si": {"tune": {"damping": [1, -1]}}}, "damping: should be greater than 0"),
        ({"si": {"tune": {"damping": 1}}}, r"tune.damping: should be a list, as in \[1\]"),
        ({"si": {"tune": {"damping": []}}}, "needs at least 1"),
        ({"si": {"tune": {"damping": [1, None]}}}, "null is no value"),
        ({"si": {"tune": {"damping": ["0.1 1"]}}}, "damping: should be a valid number"),
        ({"si": {"damping": [1, 2]}}, r"write tune: \{damping: \[1, 2\]\}"),
        ({"si": {"tune": {"seeds": [1]}}}, "under `sweep`"),
        ({"si": {"tune": {"title": ["a"]}}}, "tuning.csv uses this name"),
        ({"si": {"sweep": {"method": ["er"]}}}, "an entry of its own"),
        ({"si": {"tune": {"epochs": [1]}, "sweep": {"epochs": [1]}}}, "Remove one"),
        ({"si": {"tune": {"momentum": [0, 0.9]}}}, "momentum is for"),
        ({"si": {"tune": {key: list(range(10)) for key in "abcdefghi"}}}, "1,000,000,000 comb"),
        ({"si": {"sweep": {"epochs": [1]}}, "si-epochs-1": {"method": "si"}}, "a second cell"),
        ({"si": {}, "er": {"title": "SI"}}, "both be shown as 'SI'"),
        ({"ranpac": {"network": {"hidden": [9]}}}, "ranpac.network: .* `backbone`"),
        ({"ncm": {"sweep": {"network": [{"kind": "cnn"}]}}}, "ncm.network: .* `backbone`"),
        ({"si": {"title": " "}}, "title: is empty"),
    ],
)
def test_a_mistake_names_its_key_and_its_cure(algorithms, said):
    with pytest.raises(UserError, match=f"settings.s.algorithms.*{said}"):
        study(**algorithms)
