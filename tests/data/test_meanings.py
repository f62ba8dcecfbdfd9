"""Data that could be read as something else gives the right result, or the keys that settle it."""

import re
import shlex
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from forgetscope.cli import _parser
from forgetscope.commands.init import write_config
from forgetscope.config.datasets import Reading
from forgetscope.config.loading import load, overlay, study_of
from forgetscope.core.errors import UserError
from forgetscope.data.assembly import assemble
from forgetscope.data.sources import read_source
from forgetscope.data.texts import texts_of
from forgetscope.data.unclear import UnclearError

RNG = np.random.default_rng(0)
NAMES = np.array(["ant", "bee", "cat", "dog"])
Y = np.arange(4).repeat(30)
NOISE = pd.DataFrame(RNG.normal(size=(120, 3)).astype(np.float32), columns=["a", "b", "c"])
FORMATS = ["csv", "parquet", "jsonl", "npz", "py"]


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(source, **keys):
    def build(selection):
        is_text = selection.kind == "text"
        return selection.stand_in((1, 3)) if is_text else assemble(selection)

    return read_source(source, options=Reading(**keys), build=build)


def readings(source, **keys):
    """The dataset under each choice that it offers."""
    with pytest.raises(UnclearError) as stop:
        read(source, **keys)
    choices = (
        {"by_domain": True} if "tasks" in own else own for own in stop.value.choices.values()
    )
    return [read(source, **overlay(keys, own)) for own in choices]


def sizes(dataset):
    return list(dataset.classes.values()), len(dataset.train.labels), len(dataset.test.labels)


def saved(form, **tables):
    """Each table's last column is the label."""
    Path("d").mkdir(exist_ok=True)
    for name, table in tables.items():
        path = f"d/{name}.{form}"
        if form == "npz":
            labels = np.array(table.iloc[:, -1].tolist())
            np.savez(path, x=table.iloc[:, :-1].to_numpy(float), y=labels)
        elif form == "csv":
            table.to_csv(path, index=False)
        elif form == "jsonl":
            table.to_json(path, orient="records", lines=True)
        else:
            table.to_parquet(f"d/{name}.parquet")
    if form != "py":
        return "d"
    Path("load.py").write_text(
        f"import pandas as pd  # {Path.cwd()}\n\ndef load():\n"
        f"    tables = {{n: pd.read_parquet(f'd/{{n}}.parquet') for n in {list(tables)}}}\n"
        "    return {name: (t.iloc[:, :-1], t.iloc[:, -1]) for name, t in tables.items()}\n"
    )
    return "load.py"


LEAKS = {
    "a code": {"kind_no": Y + 1},
    "a scrambled code": {"k": np.array([0.3, -7, 2.5, 0.1])[Y]},
    "one-hot": {f"is_{name}": 1 * (n == Y) for n, name in enumerate(NAMES[1:], start=1)},
    "a coarser label": {"k": Y // 2},
    "a finer label": {"k": RNG.permutation(12)[np.arange(120) // 10]},
    "a row number": {"n": np.arange(120)},
    "an id with gaps": {"serial": 5000 + np.cumsum(RNG.integers(1, 90, 120))},
}


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("leak", LEAKS)
def test_a_column_that_gives_the_label_away_is_no_feature(form, leak):
    table = NOISE.assign(**LEAKS[leak], label=NAMES[Y])
    is_shuffled = form in ("parquet", "npz")
    without, kept = readings(
        saved(form, train=table.sample(frac=1, random_state=0) if is_shuffled else table)
    )
    assert (without.image_shape, kept.image_shape) == ((3,), (3 + len(LEAKS[leak]),))
    every = np.concatenate([without.train.images, without.test.images])
    np.testing.assert_allclose(np.sort(every, axis=0), np.sort(NOISE, axis=0), atol=1e-6)


@pytest.mark.parametrize(
    "column",
    [
        {"time": 1.7e9 + 5 * np.arange(120)},
        {"target": Y + RNG.random(120)},
        {"PatientID": RNG.permutation(120)},
        {"noisy_label": np.where(RNG.random(120) < 0.1, 0, Y)},
        {"name": NAMES[Y]},
    ],
    ids=lambda column: next(iter(column)),
)
def test_other_columns_that_are_no_features(column):
    assert readings(saved("csv", a=NOISE.assign(**column, label=Y)))[0].image_shape == (3,)


@pytest.mark.parametrize(
    "column",
    [
        {"size": 10 * Y + RNG.random(120)},
        {"count": RNG.poisson(3 + 60 * Y**2)},
        {"age": RNG.integers(18, 30, 120) + 4 * Y},
        {"always": 1},
        {"rank": RNG.permutation(120)},
        {"y": RNG.normal(size=120)},
        {"x": 3, "y": RNG.integers(9, size=120)},
    ],
    ids=lambda column: next(iter(column)),
)
def test_a_feature_may_tell_the_classes_apart(column):
    dataset = read(saved("csv", a=NOISE.assign(**column, label=Y)))
    assert dataset.image_shape == (3 + len(column),)


@pytest.mark.parametrize("form", FORMATS[:3])
def test_label_columns_that_agree_are_one_and_those_that_differ_are_asked_about(form):
    agreeing = read(saved(form, a=NOISE.assign(target=Y, label=NAMES[Y])))
    assert (list(agreeing.classes.values()), agreeing.image_shape) == (list(NAMES), (3,))
    differing = readings(saved(form, a=NOISE.assign(category=np.arange(120) % 3, label=NAMES[Y])))
    assert [(len(own.classes), *own.image_shape) for own in differing] == [(4, 3), (3, 3)]


def test_several_labels_among_arrays_and_among_a_functions_keys():
    np.savez("a.npz", x=NOISE, y=Y, labels=Y // 2)
    assert [len(own.classes) for own in readings("a.npz")] == [2, 4]
    Path("keys.py").write_text(
        "def load():\n"
        "    return [{'text': f'{n}', 'label': n % 2, 'intent': n % 3} for n in range(60)]"
    )
    assert [len(own.classes) for own in readings("keys.py")] == [2, 3]


def test_a_classes_name_is_not_joined_to_its_texts():
    texts = {"title": [f"Title {n}" for n in range(120)], "topic": NAMES[Y], "body": "Some words"}
    source = saved("csv", a=pd.DataFrame(texts).assign(label=Y))
    with pytest.raises(UnclearError, match=r"ignore: \[topic\]"):
        read(source)
    options = Reading(columns={"ignore": "topic"})
    first = read_source(source, options=options, build=lambda own: own.examples[0].content())
    assert first == "Title 0 Some words"


@pytest.mark.parametrize("form", FORMATS)
def test_minus_one_is_no_label(form):
    hidden, gaps = NOISE.add(1).assign(label=-1), NOISE.assign(label=np.r_[Y[:-10] + 1, [-1] * 10])
    source = saved(form, train=gaps, val=NOISE[::5].add(2).assign(label=Y[::5] + 1), test=hidden)
    assert (read(source).classes, *sizes(read(source))[1:]) == (
        {n: f"{n}" for n in range(1, 5)},
        110,
        24,
    )


@pytest.mark.parametrize(
    ("labels", "counts"),
    [
        ([-1, 1], [2]),
        ([-2, -1, 0, 1, 2], [5]),
        ([0, 1, 2, -100], [3]),
        (["a", "b", "Unlabeled"], [2]),
        ([-1, 0, 1], [2, 3]),
        ([0, 1, 2, 255], [3, 4]),
        (["a", "b", "-"], [2, 3]),
        (["a", "b", "N/A"], [2, 3]),
        (["a", "b", "unknown"], [2, 3]),
        (["a", "b", None], [2]),
    ],
)
def test_other_marks_for_no_label(labels, counts):
    source = saved("csv", a=NOISE.assign(label=np.resize(np.array(labels, object), 120)))
    found = readings(source) if counts[1:] or None in labels else [read(source)]
    assert [len(dataset.classes) for dataset in found] == counts


def targets_in(dataset):
    splits = dataset.train, dataset.test
    return [Counter(text.target for text in texts_of(split.images)) for split in splits]


def prompts(*targets):
    return pd.DataFrame({"text": [f"text {n}" for n in range(len(targets))], "label": targets})


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_minus_one_is_no_target_for_a_language_model(form):
    source = saved(
        form, train=prompts(0, 1, 2, 2, -1), val=prompts(0, -1, 1), test=prompts(-1, -1, -1)
    )
    found = targets_in(read(source, prompt="{input}"))
    assert found == [{"0": 1, "1": 1, "2": 2}, {"0": 1, "1": 1}]


def test_a_dash_is_asked_about_among_a_few_targets_and_is_an_answer_among_many():
    few = saved("csv", train=prompts("yes", "no"), test=prompts("yes", "-"))
    tested = [set(targets_in(dataset)[1]) for dataset in readings(few, prompt="{input}")]
    assert tested == [{"yes"}, {"yes", "-"}]
    many = saved("csv", train=prompts(*range(300)), test=prompts("7", "-", "-1"))
    assert set(targets_in(read(many, prompt="{input}"))[1]) == {"7", "-", "-1"}
    assert set(targets_in(read(many, prompt="{input}", unlabelled=["-"]))[1]) == {"7", "-1"}


def test_hugging_faces_class_names_survive_unlabelled_rows():
    np.savez("a.npz", x=NOISE, y=np.r_[Y[:-5], [-1] * 5], class_names=NAMES[::-1])
    assert read("a.npz").classes == dict(enumerate(NAMES[::-1]))
    assert read("a.npz", unlabelled=[]).classes[4] == "-1"


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(("width", "top"), [(16, 1), (16, 4), (48, 30), (784, 4)])
def test_counts_are_vectors(form, width, top):
    counts = RNG.poisson(RNG.uniform(0.1, top, (4, width))[Y]).clip(0, 1 if top == 1 else None)
    dataset = read(saved(form, train=pd.DataFrame(counts).add_prefix("w").assign(label=Y)))
    assert max(dataset.train.images.max(), dataset.test.images.max()) == counts.max()
    assert dataset.image_shape == (width,)


@pytest.mark.parametrize(("shape", "top"), [((64,), 255), ((6, 9), 16)])
def test_large_counts_and_grids_of_counts_are_asked_about(shape, top):
    np.savez("a.npz", x=RNG.integers(top + 1, size=(120, *shape)), y=Y)
    found = {dataset.kind: dataset.train.images.max() for dataset in readings("a.npz")}
    assert found == {"vectors": top, "images": 255}


@pytest.mark.parametrize("scaled", [lambda x: x, lambda x: x / 255, lambda x: x > 99])
def test_flat_rows_of_real_pictures_need_no_key(few_digits, scaled):
    images, labels = few_digits.train
    np.savez("a.npz", x=scaled(np.asarray(images).reshape(len(labels), -1)), y=labels)
    assert read("a.npz").image_shape == (1, 28, 28)


@pytest.mark.parametrize(
    "column",
    [
        {"fold": ["train", "train", "test"]},
        {"is_train": [1, 1, 0]},
        {"is_valid": [False, False, True]},
    ],
)
def test_a_split_under_another_heading(column):
    table = NOISE.assign(**{name: own * 40 for name, own in column.items()}, label=Y)
    dataset = read(saved("csv", a=table))
    assert (dataset.image_shape, len(dataset.test.labels)) == ((3,), 40)


def test_a_split_among_arrays():
    np.savez("a.npz", x=NOISE, y=Y, split=["train", "train", "test"] * 40)
    assert sizes(read("a.npz"))[1:] == (80, 40)
    np.savez("a.npz", x=NOISE, y=Y, test_idx=np.arange(0, 120, 3))
    assert sizes(readings("a.npz")[0])[1:] == (96, 24)


def draw(pattern):
    """Four classes of ten images. Three of each are for testing."""
    rows = [
        {
            "name": name,
            "label": y,
            "n": 10 * y + n,
            "split": "test" if n < 3 else "train",
            "site": "pqr"[n % 3],
        }
        for y, name in enumerate(NAMES)
        for n in range(10)
    ]
    for row in rows:
        row |= {
            "path": pattern.format(**row),
            "flag": int(row["split"] == "train"),
            "k": row["n"] + 1,
        }
        (path := Path("d", row["path"])).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), row["n"]).save(path)
    return rows


def write(rows, files):
    """Each file has a line for each row, under any header before a `|`."""
    for pattern, text in files.items():
        header, _, line = text.rpartition("|")
        for row in rows:
            path = Path("d", pattern.format(**row))
            before = path.read_text() if path.exists() else header + "\n" * bool(header)
            path.write_text(f"{before}{line.format(**row)}\n")


def assert_as_drawn(dataset, names=NAMES):
    assert sizes(dataset) == (list(names), 28, 12)
    for split, is_test in ((dataset.train, False), (dataset.test, True)):
        numbers = split.images[:, 0, 0, 0]
        assert ((numbers // 10 == split.labels) & ((numbers % 10 < 3) == is_test)).all()


IN_CLASSES, IN_SITES = "{name}/i{n}.png", "{site}/i{n}.png"


@pytest.mark.parametrize(
    ("pattern", "files", "names"),
    [
        (IN_CLASSES, {"images.txt": "{k} {path}", "train_test_split.txt": "{k} {flag}"}, NAMES),
        (
            "i{n}.png",
            {
                "images.txt": "{k} {path}",
                "train_test_split.txt": "{k} {flag}",
                "image_class_labels.txt": "{k} {label}",
            },
            "0123",
        ),
        ("{site}/{name}/{n}.png", {"{site}_{split}.txt": "{path} {label}"}, NAMES),
        ("{split}/{site}/{name}/{n}.png", {"{site}.txt": "{path} {label}"}, NAMES),
        (IN_SITES, {"{split}.txt": "{path} {label}"}, "0123"),
        (IN_SITES, {"{split}.txt": "file label|{path} {name}"}, NAMES),
        (IN_SITES, {"{split}.txt": "{path}", "labels.txt": "{path},{name}"}, NAMES),
        (IN_SITES, {"{split}.txt": "{path}", "labels.csv": "id,label|i{n},{name}"}, NAMES),
        (IN_SITES, {"labels.txt": "{path} {name} {split}"}, NAMES),
        (IN_SITES, {"{split}.jsonl": '{{"file": "{path}", "label": "{name}"}}'}, NAMES),
        (IN_CLASSES, {"splits.csv": "filename;Split|i{n}.png;{split}"}, NAMES),
        (IN_CLASSES, {"split.txt": "{path} {split}"}, NAMES),
        (IN_CLASSES, {"{split}.csv": "{path}"}, NAMES),
        (IN_CLASSES, {"{split}.txt": "{path}", "sums.txt": "{path} f{n}"}, NAMES),
    ],
)
def test_side_files_give_labels_and_splits(pattern, files, names):
    write(draw(pattern), files)
    assert_as_drawn(read("d"), names)


def test_a_list_overrules_the_folders_of_splits():
    rows = draw("{site}/{name}/{n}.png")
    for site, folder in (("p", "train"), ("q", "test"), ("r", "val")):
        Path("d", site).rename(f"d/{folder}")
    write(rows, {"{split}.txt": "{name}/{n}.png"})
    assert_as_drawn(read("d"))


def test_a_list_of_one_split():
    rows = draw(IN_CLASSES)
    write([row for row in rows if not row["flag"]], {"test.txt": "{path}"})
    assert_as_drawn(read("d"))
    Path("d/test.txt").rename("d/train.txt")
    assert [sum(sizes(own)[1:]) for own in readings("d")] == [12, 40]


def test_a_table_for_one_split():
    rows = draw("{split}/{name}/{n}.png")
    for path in list(Path("d/test").rglob("*.png")):
        path.rename(f"d/test/{path.name}")
    write([row for row in rows if not row["flag"]], {"Test.csv": "Path,Class|test/{n}.png,{name}"})
    assert_as_drawn(read("d"))


def test_kaggles_unlabelled_test_images_have_the_same_names():
    write(draw("train/{n}.png"), {"trainLabels.csv": "id,label|{n},{name}"})
    draw("test/{n}.png")
    assert sizes(read("d")) == (list(NAMES), 32, 8)
    Path("d/trainLabels.csv").rename("d/labels.csv")
    assert sizes(readings("d")[0]) == (list(NAMES), 32, 8)


@pytest.mark.parametrize(
    ("files", "found"),
    [
        ({"{split}1.txt": "{path}"}, [(4, 12), (4, 8)]),
        ({"{split}_list.mat": "x"}, [(4, 8)]),
        ({"zhou.json": '["{path}", "{split}"],'}, [(4, 8)]),
        ({"list_eval_partition.txt": "{path} {flag}"}, [(4, 8)]),
        ({"notes.json": '{{"image": "{path}", "label": "{site}"}}'}, [(4, 8)]),
        ({"notes.txt": "{path} {site}"}, [(4, 8), (3, 7)]),
        ({"notes.csv": "path,author|{path},{site}"}, [(4, 8), (3, 7)]),
    ],
)
def test_a_side_file_that_is_not_understood_is_not_passed_over(files, found):
    write(draw(IN_CLASSES), files)
    assert [(len(own.classes), len(own.test.labels)) for own in readings("d")] == found


def test_folders_that_recur_may_be_the_classes():
    draw("{split}/{site}/{name}/{n}.png")
    inner, upper, by_domain = readings("d")
    assert_as_drawn(inner)
    assert list(upper.classes.values()) == ["p", "q", "r"]
    assert {name.partition(":")[0] for name in by_domain.classes.values()} == {"p", "q", "r"}


def test_init_takes_folders_with_the_same_classes_for_domains():
    draw("{site}/{split}/{name}/{n}.png")
    assert "3 tasks (p, q, r)" in write_config("d", Path("config.yaml"))


def table_with(**columns):
    return lambda: saved("csv", a=NOISE.assign(**columns))


@pytest.mark.parametrize(
    "make",
    [
        table_with(**{"Class Index": Y, "it's, odd: #1": Y + 1, "colour": "red"}),
        table_with(label=np.resize(["a", "b", "c", "unknown"], 120), category=Y),
        table_with(label=np.resize(["a", "b", "c", "?", "", "no"], 120)),
        lambda: saved(
            "csv", **{n: NOISE.assign(label=Y) for n in ("a_train", "b_train", "a_test")}
        ),
        lambda: saved("npz", a=pd.DataFrame(RNG.integers(256, size=(120, 16))).assign(y=Y)),
    ],
)
def test_all_of_inits_advice_works_when_pasted(make):
    with pytest.raises(UserError, match="--set") as stop:
        write_config(source := make(), Path("config.yaml"))
    for number, advice in enumerate(re.findall(r"--set .*", str(stop.value))):
        words = ["init", source, "--output", f"{number}.yaml", *shlex.split(advice)]
        options = _parser().parse_args(words)
        list(options.action(options))
        [entry] = study_of(load({}, Path(f"{number}.yaml"))).datasets.values()
        assert len(read_source(source, options=entry.reading).classes) >= 3


@pytest.mark.parametrize("name", ["width_id", "label_width", "train", "usage"])
def test_a_column_of_fractions_is_a_feature_whatever_its_heading(name):
    table = NOISE.assign(**{name: RNG.normal(size=120)}, label=Y)
    assert read(saved("csv", a=table)).image_shape == (4,)


def test_whole_features_may_all_tell_the_classes_apart():
    np.savez("a.npz", x=RNG.integers(10, size=(120, 5)) + 10 * Y[:, None], y=Y)
    assert read("a.npz").image_shape == (5,)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("copy", [np.r_[3, 2, Y[2:]], np.where(np.arange(120) % 4, Y + 1, -1)])
def test_a_copy_of_the_label_with_slips_or_gaps_is_no_feature(form, copy):
    found = readings(saved(form, train=NOISE.assign(code=copy, label=Y)))
    assert [own.image_shape for own in found] == [(3,), (4,)]


def test_a_row_number_does_not_hide_copies():
    table = pd.concat([NOISE.assign(label=Y)] * 3).sample(frac=1, random_state=0)
    dataset = readings(saved("csv", a=table.assign(n=np.arange(360))))[0]
    assert not set(dataset.train.images[:, 0]) & set(dataset.test.images[:, 0])


@pytest.mark.parametrize("name", ["label_coarse", "true_class", "class2", "y_coarse"])
def test_a_second_label_under_a_longer_name(name):
    texts = pd.DataFrame({"text": [f"Text {n}" for n in range(120)], name: Y // 2, "label": Y})
    np.savez("a.npz", x=NOISE, y=Y, **{name: Y // 2})
    for source in (saved("csv", a=texts), "a.npz"):
        assert [len(own.classes) for own in readings(source)] == [4, 2]


def test_a_coordinate_is_not_the_label():
    table = pd.DataFrame({"x": RNG.integers(99, size=120), "y": np.arange(120) % 7, "species": Y})
    assert len(readings(saved("csv", a=table))[0].classes) == 4


@pytest.mark.parametrize(
    ("labels", "kept"),
    [
        ([0, 1, 2, 65535], 3),
        ([0, 1, 2, 4294967295], 3),
        ([*range(200), 255], 200),
        ([-2, 0, 1, 2, 3], 4),
        ([-2, -1, 0, 1, 2, 3, 4], 5),
        (["−1", "0", "1"], 2),
    ],
)
def test_minus_one_in_other_forms(labels, kept):
    np.savez("a.npz", x=RNG.normal(size=(5 * len(labels), 3)), y=np.tile(labels, 5))
    assert [len(own.classes) for own in readings("a.npz")] == [kept, len(labels)]


@pytest.mark.parametrize("shape", [(144,), (48, 3)])
def test_counts_over_time_are_no_images(shape):
    rates = np.tile(100 + 80 * np.sin(np.arange(12) / 2), 12).reshape(shape)
    np.savez("a.npz", x=RNG.poisson(rates, (120, *shape)), y=Y)
    assert readings("a.npz")[0].image_shape == (144,)


def test_columns_headed_as_pixels_may_have_few_levels():
    pixels = pd.DataFrame(RNG.integers(17, size=(120, 64))).add_prefix("pixel_0_")
    dataset = read(saved("csv", a=pixels.assign(target=Y)))
    assert (dataset.image_shape, dataset.train.images.max()) == ((1, 8, 8), 255)


@pytest.mark.parametrize(
    "files",
    [
        {"{split}.txt": "{path} {label} {flag}"},
        {"{split}.txt": "{path} big {name}"},
        {"list.txt": "{label} {path}"},
        {"notes.json": '"{path}": "{name}",'},
        {"meta.csv": "image_id,dx,age|i{n},{name},{n}"},
        {"images.txt": "{path}", "labels.txt": "{label}"},
    ],
)
def test_folders_do_not_override_labels_that_are_not_understood(files):
    write(draw(IN_SITES), files)
    assert list(readings("d")[0].classes.values()) == ["p", "q", "r"]


@pytest.mark.parametrize(
    "files",
    [
        {"list.txt": "{label} {path} {flag}"},
        {"sizes.csv": "path,width,height|{path},22{flag},30{flag}"},
        {"meta.csv": "image_id,dx,site|i{n},{name},{site}"},
    ],
)
def test_side_files_that_agree_with_the_folders_or_hold_no_classes(files):
    write(draw(IN_CLASSES), files)
    assert sizes(read("d")) == (list(NAMES), 32, 8)


@pytest.mark.parametrize("form", ["csv", "npz"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("split.txt", b"train\ntest\n" * 60),
        ("split.csv", b"id,split\n" + b"1,train\n2,test\n" * 60),
        ("test_ids.txt", "1\n2\n".encode("utf-16")),
    ],
    ids=["words", "table", "utf-16"],
)
def test_a_split_beside_a_table_is_not_passed_over(form, name, text):
    Path(saved(form, a=NOISE.assign(label=Y)), name).write_bytes(text)
    assert sizes(readings("d")[0])[1:] == (96, 24)


def test_a_table_called_labels_needs_no_key():
    write(draw(IN_SITES), {"labels.csv": "img_path,species|{path},{name}"})
    assert sizes(read("d")) == (list(NAMES), 32, 8)


def test_a_label_is_found_among_vectors_of_several_axes():
    np.savez("a.npz", x=np.c_[NOISE, Y].reshape(120, 2, 2), y=Y)
    assert [own.image_shape for own in readings("a.npz", kind="vectors")] == [(3,), (4,)]
