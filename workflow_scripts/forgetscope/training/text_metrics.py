"""A language model's score on a task's test examples."""

import math
import numbers
import re
from collections.abc import Sequence

import torch
import torch.nn.functional as F

from forgetscope.config.metrics import WHOLE, Metric
from forgetscope.core.errors import UserError
from forgetscope.core.extras import require
from forgetscope.data.texts import Text
from forgetscope.models.pretrained.language import LanguageModel
from forgetscope.runtime.plugins import blaming, member_of

AT_ONCE = 128  # targets whose logits are held
# Scripts with no spaces between words are compared character by character.
WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]|[^\W_\u0e00-\u0eff\u3040-\u9fff]+")


def scores_of(
    model: LanguageModel, metric: Metric, texts: Sequence[Text], choices: Sequence[str]
) -> list[float] | float:
    """Return each text's score, or that of them all if it is no mean. It is in the metric's unit.

    `choices` are all the task's different targets.
    """
    targets, whole = [text.target for text in texts], WHOLE[metric.unit]
    if metric.name == "perplexity" and not metric.plugin:
        count = sum(len(model.tokens(text).target) for text in texts)
        return float((surprises(model, texts).double().sum() / count).exp())
    if metric.name == "choices" and not metric.plugin:
        every = [Text(text.input, choice) for text in texts for choice in choices]
        each = surprises(model, every).view(len(texts), -1)
        is_best = (each == each.amin(dim=1, keepdim=True)).double()
        shares = is_best / is_best.sum(dim=1, keepdim=True)  # ties share the point, and NaN stays
        return (whole * shares[range(len(texts)), list(map(choices.index, targets))]).tolist()
    encoded, longest = list(map(model.tokens, texts)), model.tokens.network.max_target_tokens
    if metric.name == "exact_match" and not metric.plugin:  # for which no longer answer is right
        answers = model.answers(encoded, min(longest, 1 + max(len(e.target) for e in encoded)))
        return [whole * (_plain(a) == _plain(t)) for a, t in zip(answers, targets, strict=True)]
    answers = model.answers(encoded, longest)
    if metric.plugin:
        return by_a_function(metric, answers, targets)
    return [whole * _rouge(metric.name, *pair) for pair in zip(answers, targets, strict=True)]


def surprises(model: LanguageModel, texts: Sequence[Text]) -> torch.Tensor:
    """Return the negative log-likelihood of each whole target, on the CPU."""
    found = []
    for start in range(0, len(texts), AT_ONCE):
        some = list(map(model.tokens, texts[start : start + AT_ONCE]))
        found += [
            F.cross_entropy(logits.float(), model.labels([text]), reduction="sum")
            for text, logits in zip(some, model.logits(some), strict=True)
        ]
    return torch.stack(found).cpu()


def by_a_function(metric: Metric, answers: list[str], targets: list[str]) -> float:
    plugin = metric.plugin
    assert plugin
    with blaming(plugin):
        score = member_of(plugin, plugin.name or metric.name)(answers, targets)
    most = WHOLE[metric.unit] if metric.is_share else math.inf
    if not isinstance(score, numbers.Real) or not (most == math.inf or 0 <= float(score) <= most):
        expected = f"a number from 0 to {most}" if metric.is_share else "one number"
        raise UserError(f"the metric {metric.name} gave {score!r}, but should give {expected}.")
    return float(score)


def _plain(text: str) -> str:
    return " ".join(text.casefold().split()).removesuffix(".").strip()


def _rouge(name: str, answer: str, target: str) -> float:
    require("torchmetrics")
    from torchmetrics.functional.text import rouge_score

    # Its own words would be of ASCII alone.
    scores = rouge_score(
        answer, target, normalizer=str.casefold, tokenizer=WORD.findall, rouge_keys=name
    )
    return float(scores[f"{name}_fmeasure"])
