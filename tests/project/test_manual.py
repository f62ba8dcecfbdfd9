"""The manual says what the code does, and its links lead somewhere."""

import re
import runpy

import pytest
import yaml

import forgetscope
from forgetscope.commands.init import write_config
from forgetscope.config import limits
from forgetscope.config.methods import DECLARED
from forgetscope.config.properties import BUILT_IN, MEASURES
from forgetscope.config.section import Section
from forgetscope.core.errors import UserError
from forgetscope.core.paths import TABLES
from support.helpers import ROOT, manual_page, noise_dataset, write_class_folders

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
README = (ROOT / "README.md").read_text()


@pytest.fixture(scope="module")
def generator():
    return runpy.run_path(str(ROOT / "docs/reference/write_config.py"))


def test_the_config_reference_is_up_to_date(generator):
    assert manual_page("config.md").read_text() == generator["page"](), "run `make docs`"


def test_a_key_with_no_description_stops_the_reference(generator):
    class Undescribed(Section):
        size: int = 1

    with pytest.raises(LookupError, match=r"Undescribed\.size"):
        generator["table"](Undescribed)


def test_the_config_reference_states_every_limit():
    stated = re.findall(r"\d[\d,]*\d", manual_page("config.md").read_text())
    ours = [f"{value:,}" for name, value in vars(limits).items() if name.isupper()]
    assert [value for value in ours if stated.count(value) < ours.count(value)] == []


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("python.md", [name for name in forgetscope.__all__ if name != "__version__"]),
        ("python.md", [kind.__name__ for kind in DECLARED.values()]),
        ("python.md", [name for name in vars(forgetscope.Results) if not name.startswith("_")]),
        ("files.md", [f"{name}.csv" for name in TABLES]),
        ("algorithms.md", BUILT_IN),
        ("statistics.md", MEASURES),
    ],
)
def test_every_public_name_is_on_its_page(page, names):
    text = manual_page(page).read_text()
    assert [name for name in names if not re.search(rf"`{name}[`(]", text)] == []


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


def test_the_code_names_only_pages_that_exist():
    files = [*ROOT.glob("workflow_scripts/**/*.py"), *ROOT.glob("envs/**/*.yaml")]
    text = "".join(path.read_text() for path in [*files, ROOT / "config.yaml"])
    named = set(re.findall(r"docs/[\w/-]+\.md", text))
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_readme_links_to_every_page():
    linked = {ROOT / name for name in re.findall(r"\((docs/[^)#]*)\)", README)}
    assert linked == set(ROOT.glob("docs/**/*.md"))


def test_init_takes_three_classes_and_no_fewer(tmp_path):
    three, two = (write_class_folders(noise_dataset(n), tmp_path / f"of-{n}") for n in (3, 2))
    write_config(str(three), tmp_path / "a.yaml")
    with pytest.raises(UserError, match="three classes"):
        write_config(str(two), tmp_path / "b.yaml")


def test_the_citation_and_the_changelog_know_this_version():
    version = forgetscope.__version__
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == version
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text()


def test_the_readme_repeats_figures_as_their_own_pages_have_them():
    def row(page, opening):
        return re.search(rf"^\| {opening} \|(.*)", manual_page(page).read_text(), re.M)[1]

    readme = " ".join(README.split())
    ends = (row("speed.md", cell) for cell in ("The same, through the workflow", "mnist-20, SI"))
    ratios = (re.findall(r"([\d.]+)×", end)[:2] for end in ends)
    assert re.findall(r"([\d.]+) to ([\d.]+) times", readme) == list(zip(*ratios, strict=True))
    cells = "CIFAR-100, `class`", "Banking77, `class`"
    assert re.findall(r"r = (0\.\d+)", readme) == [
        min(cell.split()[0] for cell in row("atlas.md", "Total complexity").split("|")[:-1]),
        *(row("prediction.md", cell).split()[0] for cell in cells),
    ]
