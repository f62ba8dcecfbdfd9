"""The manual says what the code does, and its links lead somewhere."""

import re
from collections import Counter

import pytest
import yaml

from forgetscope import __version__
from forgetscope.commands.init import write_config
from forgetscope.config import datasets, schema
from forgetscope.config.methods import ENTRIES, METHODS
from forgetscope.config.networks import NetworkSettings
from forgetscope.config.section import Section
from forgetscope.config.sets import PredictorSettings, SequenceSettings
from forgetscope.core.errors import UserError
from support.helpers import ROOT, noise_dataset, write_class_folders

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
SECTIONS = {
    "Top level": schema.Config,
    "A study": schema.StudyEntry,
    "A dataset": schema.DatasetEntry,
    "A setting": schema.SettingEntry,
    "`network`": NetworkSettings,
    "`sequences`": SequenceSettings,
    "`probe`": schema.ProbeSettings,
    "`embedding`": schema.EmbeddingSettings,
    "`predictor`": PredictorSettings,
    "`design`": schema.DesignSettings,
    "`tuning`": schema.TuningSettings,
}
GROUPS = {"Gradient methods": [name for name, method in METHODS.items() if method.descends]}
GROUPS["Baselines"] = set(GROUPS["Gradient methods"]) - {"si", "vcl", "coreset_vcl"}


def rows_under(heading):
    """Of that section's table of keys, without the marks for code."""
    text = (ROOT / "docs/configuration.md").read_text().partition(f"\n## {heading}\n")[2]
    table = re.search(r"^\| Key .*\n.*\n((?:\|.*\n)+)", text.partition("\n## ")[0], re.M)[1]
    plain = table.replace("`", "").replace("−", "-")
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in plain.splitlines()]


def defaults_of(section):
    """A part with no section of its own is described by dotted keys."""
    for key, field in section.model_fields.items():
        if key in ("exact", "variational"):
            yield from ((f"{key}.{inner}", v) for inner, v in defaults_of(type(field.default)))
        else:
            yield key, field.default


def assert_described(described, section, left_out=()):
    defaults = {key: value for key, value in defaults_of(section) if key not in left_out}
    assert sorted(key for key, _ in described) == sorted(defaults)
    for key, text in described:
        if isinstance(value := defaults[key], bool | str):
            assert yaml.safe_load(text) == value, key
        elif isinstance(value, int | float):
            assert float(text) == value, key


@pytest.mark.parametrize("heading", SECTIONS)
def test_each_section_has_its_own_keys_with_their_defaults(heading):
    assert_described([row[:2] for row in rows_under(heading)], SECTIONS[heading])


def test_every_part_of_the_schema_has_a_section():
    members = [*vars(schema).values(), *vars(datasets).values()]
    parts = {v for v in members if isinstance(v, type) and issubclass(v, Section)}
    within_others = {"Section", "Reading", "Overrides", "SetSizes", "ExactFit", "VariationalFit"}
    within_others |= {
        "PartEntry",
        "Columns",
        "SplitPaths",
        "BackboneSettings",
        "TaskSettings",
        "Rotations",
    }
    assert {part.__name__ for part in parts - set(SECTIONS.values())} == within_others


@pytest.mark.parametrize("method", ENTRIES)
def test_each_method_has_its_settings_with_their_defaults(method):
    own = [
        (key, default)
        for key, methods, default, _ in rows_under("`algorithms`")
        if method in GROUPS.get(methods, methods.split(", "))
    ]
    assert_described(own, ENTRIES[method], left_out=["method"])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}

    text = page.read_text()
    links = re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text)
    assert len(links) == text.count("](")
    for name, anchor in (link for link in links if not link[0].startswith("https://")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_page_says_a_sentence_twice(page):
    prose = re.sub(r"^```.*?^```|^\|[^\n]*", "", page.read_text(), flags=re.M | re.S)
    sentences = Counter(re.split(r"(?<=\.) ", " ".join(prose.split())))
    assert [text for text, count in sentences.items() if count > 1 and len(text) > 40] == []


def test_init_takes_as_few_classes_as_the_manual_says(tmp_path):
    three, two = (write_class_folders(noise_dataset(n), tmp_path / f"of-{n}") for n in (3, 2))
    assert "3 unit tasks" in write_config(str(three), tmp_path / "a.yaml")
    with pytest.raises(UserError, match="three classes or more"):
        write_config(str(two), tmp_path / "b.yaml")
    said = [re.findall(r"(\w+)\s+classes\s+or\s+more", page.read_text()) for page in PAGES]
    assert {word for words in said for word in words} == {"three"}


def test_the_citation_and_the_changelog_know_this_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == __version__
    assert f"\n## {__version__}\n" in (ROOT / "CHANGELOG.md").read_text()


def test_the_readme_repeats_figures_as_their_own_pages_have_them():
    def row(page, opening):
        text = (ROOT / "docs" / page).read_text()
        return re.search(rf"^\| {opening} \|(.*)", text, re.M)[1]

    readme = " ".join((ROOT / "README.md").read_text().split())
    loop, avalanche = re.findall(r"(\d+)×", row("performance.md", "mnist-20, SI"))
    assert f"{loop} times as fast as a plain PyTorch loop, and {avalanche} times" in readme
    reached, *_, span = row("design.md", "CIFAR-100, `class`").replace("|", " ").split()
    assert f"at r = {reached}. The designed orders lie twice as far" in readme
    assert 2 <= float(span) < 2.5
    assert f"less well, at r = {row('design.md', 'Banking77, `class`').split()[0]}." in readme


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text().partition("\n## Manual")[2]
    assert set(re.findall(r"\(docs/(.*?)\)", readme)) == {p.name for p in ROOT.glob("docs/*.md")}
