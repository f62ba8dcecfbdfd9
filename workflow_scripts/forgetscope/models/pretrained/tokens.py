"""Texts as a pretrained model's tokens, cut to fit it, and in batches that waste little."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from forgetscope.config.networks import PretrainedNetwork
from forgetscope.core.errors import UserError
from forgetscope.data.backbones.libraries import check_vocabulary, is_timms, loading
from forgetscope.data.backbones.names import pinned
from forgetscope.data.texts import Text
from forgetscope.models.pretrained.loading import from_transformers

# One more pass through a small model costs as much as this many tokens.
TOKENS_A_PASS = {"cpu": 80, "cuda": 4000, "mps": 1000}
MOST_TOKENS = {"cpu": 4096, "cuda": 32_768, "mps": 8192}  # in one pass


class Encoded(NamedTuple):
    input: tuple[int, ...]
    target: tuple[int, ...]  # with the token that ends it
    is_input_cut: bool = False
    is_target_cut: bool = False


@dataclass(frozen=True)
class Tokens:
    """This only names a model's tokeniser, so it is copied and pickled at no cost."""

    network: PretrainedNetwork
    generates: bool

    @property
    def name(self) -> str:
        return pinned(self.network.pretrained, self.network.contents)

    @property
    def config(self) -> Any:
        return _loaded(self)[0]

    @property
    def tokenizer(self) -> Any:
        return _loaded(self)[1]

    @property
    def is_causal(self) -> bool:
        """Say whether a target goes on from its prompt, in one row of tokens."""
        return self.generates and not self.config.is_encoder_decoder

    @property
    def room(self) -> int:
        """Return the most tokens of an input."""
        most = self.network.max_input_tokens
        if not (places := getattr(self.config, "max_position_embeddings", None)):
            return most
        places = min(places, self.tokenizer.model_max_length)
        return int(min(most, places - self.network.max_target_tokens * self.is_causal))

    def __call__(self, text: Text) -> Encoded:
        return _encoded(self, text)

    def padded(
        self, rows: Sequence[Sequence[int]], device: Any, left: bool = False
    ) -> list[Tensor]:
        """Return the tokens as (row, place), and the mask of those that are no padding."""
        filler = self.tokenizer.pad_token_id or 0
        each, side = [torch.tensor(row) for row in rows], "left" if left else "right"
        pad = functools.partial(
            torch.nn.utils.rnn.pad_sequence, batch_first=True, padding_side=side
        )
        both = pad(each, padding_value=filler), pad(list(map(torch.ones_like, each)))
        return [tensor.to(device) for tensor in both]


def by_length(lengths: Sequence[int], device: torch.device) -> list[list[int]]:
    """Split a batch's places into the groups of similar length that cost least in all."""
    places = sorted(range(len(lengths)), key=lengths.__getitem__)
    overhead, most = TOKENS_A_PASS[device.type], MOST_TOKENS[device.type]
    # For so many of the shortest: the least cost, and where their last group starts.
    best = [(0, 0)]
    for end, longest in enumerate((lengths[place] for place in places), 1):
        starts = range(max(0, end - max(1, most // longest)), end)
        best.append(min((best[at][0] + overhead + (end - at) * longest, at) for at in starts))
    groups, end = [], len(places)
    while end:
        groups.append(places[(start := best[end][1]) : end])
        end = start
    return groups


@functools.lru_cache(2)
def _loaded(tokens: Tokens) -> tuple[Any, Any]:
    name = tokens.network.pretrained
    with loading(f"the model '{name}'", tokens.name):
        config = None if is_timms(tokens.name) else from_transformers("AutoConfig", tokens.name)
        if not config or not hasattr(config, "vocab_size"):
            raise UserError(f"the dataset holds text, but '{name}' is no model for text.")
        heads = tuple(config.architectures or ())
        is_decoder = any(head.endswith(("ForCausalLM", "LMHeadModel")) for head in heads)
        if tokens.generates and not (config.is_encoder_decoder or is_decoder):
            raise UserError(
                f"'{name}' is an encoder, which cannot generate text. Name a model such as "
                "google/flan-t5-small. Or, to classify, write `label` in place of `target`."
            )
        check_vocabulary(tokenizer := from_transformers("AutoTokenizer", tokens.name))
        return config, tokenizer


@functools.cache
def _encoded(tokens: Tokens, text: Text) -> Encoded:
    tokenizer, most = tokens.tokenizer, tokens.network.max_target_tokens
    if (room := tokens.room) < 2:
        raise UserError(f"max_target_tokens: {most} would fill the model. Lower it.")
    prompt, answer = text
    if tokens.is_causal:  # a word's token begins with its space
        prompt = prompt.rstrip(" ")
        answer = " " * (not prompt.endswith("\n")) + answer
    given = tokenizer(prompt)["input_ids"] or [tokenizer.eos_token_id]
    target = [*tokenizer(answer, add_special_tokens=False)["input_ids"], tokenizer.eos_token_id]
    # Both ends stay, since a prompt's instruction may stand at either.
    kept = given if len(given) <= room else given[: room - room // 2] + given[-(room // 2) :]
    if not tokens.generates:
        return Encoded(tuple(kept), (), len(given) > room)
    return Encoded(tuple(kept), tuple(target[:most]), len(given) > room, len(target) > most)
