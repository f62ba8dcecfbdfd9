import pytest

from forgetscope.config.loading import load, study_of
from forgetscope.core.errors import UserError

NAMES = ["010", "011", "1.10", "no", "1e3", "1_000", "0x1F", "12:30", "2026-05-01", "null", "7"]
BOMB = "a0: &a0 {k: 1}\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 10)
)


def loaded(text, tmp_path):
    (path := tmp_path / "config.yaml").write_text(text)
    return load({}, path)


def test_names_stay_as_they_were_typed_and_all_else_keeps_its_type(tmp_path):
    (tmp_path / "mine.py").touch()
    text = f"""
    study: 1.10
    studies:
      1.10:
        datasets:
          no: {{<<: {{source: 010, classes: [{", ".join(NAMES)}]}}, resize: null}}
        sequences: {{custom: [[010, on]], solo: no}}
        properties: {{logme: no}}
        settings:
          007:
            dataset: no
            algorithms:
              si: {{epochs: 010, title: 1.50}}
              off: {{method: {tmp_path}/mine.py, classes: [no], source: 0x10}}
    """
    study = study_of(loaded(text, tmp_path))
    dataset, (si, own) = study.datasets["no"], study.cells
    assert (study.name, dataset.source, dataset.classes) == ("1.10", "010", sorted(NAMES))
    assert (dataset.sequences.custom, dataset.sequences.solo) == ([["010", "on"]], False)
    assert (si.setting, si.title, si.recipe.learner.epochs) == ("007", "1.50", 10)
    assert (own.algorithm, own.recipe.learner.settings) == (
        "off",
        {"classes": [False], "source": 16},
    )
    assert "logme" not in study.properties["no"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (BOMB, "a9.* past the limit of 1,000,000 values"),
        ("a: &a {b: *a}", "nested over 32 deep"),
        ("a: " + "[" * 40 + "]" * 40, "nested over 32 deep"),
        ("a: " + "{a: " * 3000 + "}" * 3000, "nested over 32 deep"),
        ("a: {1: x, '1': y}", "the key '1' is given twice"),
        ("[a]: 1", "a key should be a name"),
    ],
    ids=range(6),
)
def test_what_is_refused(text, said, tmp_path):
    with pytest.raises(UserError, match=said):
        loaded(text, tmp_path)
