"""Language models, from tables of texts to the report and a saved model."""

import json
import math
import shutil

import pytest
import torch

from forgetscope import Results
from forgetscope.config.metrics import Metric
from forgetscope.config.networks import PretrainedNetwork
from forgetscope.core.tables import matching
from forgetscope.data.texts import Text
from forgetscope.models.pretrained.language import load_text_model
from forgetscope.models.pretrained.tokens import Tokens
from forgetscope.training.records import read_record
from forgetscope.training.text_metrics import scores_of
from support.helpers import printed, write_study
from support.hub import Hub
from support.language import ANSWERS, rows_of, saved, write_tasks
from support.workflows import assert_one_message, forgetscope, real_snakemake, snakemake

TRAINING = {"epochs": 6, "batch_size": 8, "learning_rate": 0.01}
SLOWLY = {"epochs": 20, "batch_size": 8, "learning_rate": 0.002}


def study_of(dataset, kind, algorithms, **setting):
    network = {"pretrained": saved(kind), **setting.pop("network", {})}
    keys = {"dataset": "texts", "network": network, "training": TRAINING, "algorithms": algorithms}
    study = {"seeding": "shared", "seeds": 1, "datasets": {"texts": dataset}}
    return study | {"settings": {"lm": keys | setting}}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("language")
    algorithms = {"finetune": {}, "replay": {"memory_size": 16}, "olora": {"adapt": {"lora": 4}}}
    dataset = write_tasks(folder) | {"metrics": "perplexity"}
    setting = {"evaluate": {"future": True}, "network": {"max_input_tokens": 10}}
    write_study(folder, study_of(dataset, "t5", algorithms, **setting))
    return folder, snakemake(folder, "html", "evaluations"), Results(folder / "results/mine")


def test_a_perplexity_is_ranked_lowest_first_in_its_own_unit(trained):
    _, _, results = trained
    board, tests = results.leaderboard().set_index("algorithm"), results.table("evaluations")
    assert board["final_score"].is_monotonic_increasing
    assert board.loc["replay", "final_score"] < board.loc["finetune", "final_score"]
    finals = matching(tests, step=3).groupby("algorithm")["value"].mean()
    assert dict(board["final_score"]) == pytest.approx(dict(finals))
    assert set(tests["step"]) == {0, 1, 2, 3}
    assert results.points()["sequential_heterogeneity"].nunique() > 1


def test_cut_texts_are_counted_and_told(trained):
    folder, said, results = trained
    texts = [r["text"] for task in ANSWERS for r in rows_of(task, 32) + rows_of(task, 8, 1)]
    cut = sum(len(text.split()) + 2 > 10 for text in texts)
    assert results.table("truncation")["inputs_cut"].sum() == cut > 0
    for text in (said, (folder / "results/mine/report.html").read_text()):
        assert f"{cut} of 120 inputs" in " ".join(text.split())


def test_the_saved_model_has_the_scores_that_the_study_measured(trained):
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    folder, _, results = trained
    forgetscope(folder, "save", "truth", "mood", "topic", "--algorithm", "olora")
    model = AutoModelForSeq2SeqLM.from_pretrained(folder / "model").eval()
    tokenizer = AutoTokenizer.from_pretrained(folder / "model")
    rows, losses = rows_of("mood", 8, 1), []
    for row in rows:
        words = ["mood", *row["text"].split()]
        words = words if len(words) < 10 else words[:5] + words[-4:]
        given = tokenizer(" ".join(words), text_target=row["label"], return_tensors="pt")
        losses.append(model(given.input_ids, labels=given.labels).loss.item())
    tests = matching(results.table("evaluations"), algorithm="olora", step=3, task="mood")
    [measured] = matching(tests, sequence="truth mood topic")["value"]
    assert torch.tensor(losses).mean().exp().item() == pytest.approx(measured, rel=1e-3)
    assert json.loads((folder / "model/order.json").read_text())["tasks"][0] == "truth"
    again = forgetscope(folder, "save", "mood", "--algorithm", "olora", succeeds=False)
    assert_one_message(again, "there already")


def test_a_decoder_learns_under_every_method_and_metric(tmp_path):
    (tmp_path / "score.py").write_text(printed("language-models.md", "score.py"))
    own = {"name": "first_word", "function": "score.py", "better": "higher", "unit": "fraction"}
    dataset = write_tasks(tmp_path) | {
        "metrics": {"mood": "choices", "topic": "rougeL", "truth": own}
    }
    algorithms = {name: {} for name in ("finetune", "joint", "ewc", "lwf", "er")}
    algorithms["inclora"] = {"adapt": {"lora": 4}}
    study = study_of(dataset, "gpt2", algorithms, training=SLOWLY)
    write_study(tmp_path, study | {"sequences": {"custom": [list(ANSWERS)], "permuted": 0}})
    snakemake(tmp_path, "compare")
    board = Results(tmp_path / "results/mine").leaderboard().set_index("algorithm")
    assert board.loc["joint", "final_score"] == 1 > 0.7 > board.loc["finetune", "final_score"]
    assert not board["diverged"].any()
    assert board["metric"].str.startswith("mean of").all()
    records = list(map(read_record, tmp_path.glob("results/mine/runs/**/errors.json")))
    assert records
    assert not any(record.by_fold for record in records)  # a function's score may be no mean


def test_the_folds_of_texts_share_out_each_measure_and_shared_mistakes_cancel(tmp_path):
    dataset = write_tasks(tmp_path) | {
        "metrics": {"mood": "choices", "topic": "rougeL", "truth": "exact_match"}
    }
    study = study_of(dataset, "t5", {"finetune": {}, "twin": {"method": "finetune"}})
    study["settings"]["lm"]["evaluate"] = {"every": 48}
    write_study(tmp_path, study | {"sequences": {"custom": [list(ANSWERS)], "permuted": 0}})
    snakemake(tmp_path, "compare")
    results = Results(tmp_path / "results/mine")
    board = results.leaderboard().iloc[0]
    [path] = tmp_path.glob("results/mine/runs/lm/twin/*/*/*/errors.json")
    assert {name: sum(parts) for name, parts in read_record(path).by_fold.items()} == pytest.approx(
        {
            "last": board["final_error"],
            "average": board["incremental_error"],
            "anytime": 1 - board["anytime_accuracy"],
        }
    )
    assert 0 < board["final_error"] < 1
    assert results.table("differences")["test_margin"].item() == 0


def test_an_encoder_classifies_texts(tmp_path):
    rows = [row for task in ("mood", "topic") for row in rows_of(task, 40)]
    lines = (json.dumps(row | {"text": f"{row['label']} {row['text']}"}) for row in rows)
    (tmp_path / "texts.jsonl").write_text("\n".join(lines))
    dataset = {"source": "texts.jsonl", "tasks": {"classes": 2}}
    study = study_of(
        dataset, "bert", {"finetune": {}, "joint": {}}, scenario="class", training=SLOWLY
    )
    write_study(tmp_path, study | {"sequences": {"random": 1, "permuted": 0, "extremes": False}})
    snakemake(tmp_path, "compare")
    scores = Results(tmp_path / "results/mine").leaderboard().set_index("algorithm")["final_score"]
    assert scores["joint"] > 0.9 > 0.7 > scores["finetune"]


@pytest.mark.parametrize(
    ("kind", "keys", "algorithm", "said"),
    [
        ("bert", {}, "finetune", "generate"),
        ("t5", {"metrics": "rogue"}, "finetune", "rogue"),
        ("t5", {"metrics": {"mood": "choices"}}, "finetune", "topic"),
        (
            "t5",
            {"metrics": dict(zip(ANSWERS, ["choices", "rougeL", "perplexity"], strict=True))},
            "finetune",
            "range",
        ),
        ("t5", {}, "icarl", "generate"),
    ],
)
def test_bad_input_is_refused_before_any_training(tmp_path, kind, keys, algorithm, said):
    write_study(tmp_path, study_of(write_tasks(tmp_path) | keys, kind, {algorithm: {}}))
    assert_one_message(snakemake(tmp_path, "compare", succeeds=False), said)
    assert not list(tmp_path.glob("results/**/errors.json"))


def test_an_empty_target_is_refused_with_its_place(tmp_path):
    write_study(tmp_path, study_of(write_tasks(tmp_path), "t5", {"finetune": {}}))
    with (tmp_path / "topic/train.jsonl").open("a") as file:
        file.write('\n{"text": "w0 w5", "label": " "}')
    assert_one_message(forgetscope(tmp_path, "check", succeeds=False), "train.jsonl", "target")


def without_its_tokeniser(kind, folder):
    return shutil.copytree(saved(kind), folder, ignore=shutil.ignore_patterns("tokenizer*"))


@pytest.mark.parametrize("kind", ["t5", "gpt2"])
def test_a_model_without_its_tokeniser_is_refused(tmp_path, kind):
    network = {"pretrained": str(without_its_tokeniser(kind, tmp_path / "bare"))}
    write_study(tmp_path, study_of(write_tasks(tmp_path), kind, {"finetune": {}}, network=network))
    assert_one_message(snakemake(tmp_path, "compare", succeeds=False), "tokeniser")


@pytest.mark.slow
def test_a_model_whose_weights_alone_are_cached_gets_its_tokeniser(tmp_path, monkeypatch):
    commit, cached = "1" * 40, tmp_path / ".hub/models--me--mine"
    monkeypatch.chdir(tmp_path)
    shutil.copytree(saved("t5"), commit)
    without_its_tokeniser("t5", cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(commit)
    dataset, network = write_tasks(tmp_path), {"pretrained": "me/mine"}
    study = study_of(dataset, "t5", {"finetune": {}}, network=network)
    write_study(tmp_path, study | {"sequences": {"custom": [["mood"]], "permuted": 0}})
    with Hub() as hub:
        hub.commits.append(commit)
        monkeypatch.setenv("HF_ENDPOINT", hub.address)
        monkeypatch.setenv("HF_HUB_CACHE", str(cached.parent))
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        real_snakemake(tmp_path, "compare")
    assert Results(tmp_path / "results/mine").leaderboard()["final_score"].item() == 1
    [errors] = tmp_path.glob("results/**/errors.json")
    assert "transformers" in json.loads(errors.read_text())["versions"]


def test_choices_that_are_the_same_tokens_are_refused(tmp_path):
    dataset = write_tasks(tmp_path) | {"metrics": "choices"}
    for path in tmp_path.glob("mood/*"):
        path.write_text(path.read_text().replace("good", "好").replace("bad", "坏"))
    write_study(tmp_path, study_of(dataset, "t5", {"finetune": {}}))
    assert_one_message(snakemake(tmp_path, "compare", succeeds=False), "好", "坏")


@pytest.mark.parametrize(("value", "score"), [(0, 0.5), (math.nan, math.nan)])
@torch.no_grad()
def test_a_model_that_cannot_choose_does_not_get_the_first_choice(value, score):
    model = load_text_model(Tokens(PretrainedNetwork(pretrained=saved("t5")), generates=True))
    model.model.lm_head.weight.fill_(value)
    [found] = scores_of(model, Metric(name="choices"), [Text("w1 w5", "bad")], ["bad", "good"])
    assert found == pytest.approx(score, nan_ok=True)
