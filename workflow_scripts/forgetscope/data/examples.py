"""What a reader finds, before any of it is chosen, resized or split."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from forgetscope.config.datasets import Kind
from forgetscope.core.errors import UserError
from forgetscope.core.progress import log

SPLITS = {"train": "train(ing)?", "test": "test(ing)?|t10k", "val": "val(id(ation)?)?|dev"}


class Example(NamedTuple):
    label: str  # its class's name
    is_test: bool
    content: Callable[[], Any]  # `Pixels`, a float32 vector or a string
    place: str  # where it lies, for messages


class Found(NamedTuple):
    """In the order that is quickest to read. With no test example among them, a split is drawn."""

    examples: Sequence[Example]
    numbers: Mapping[str, int] | None = None  # of the classes, where the format gives them
    kind: Kind = "images"

    def named(self, names: Sequence[str]) -> "Found":
        """With a name in place of each label, which is its index."""
        known = {str(number): name for number, name in enumerate(names)}
        if len(set(names)) < len(names) or any(e.label not in known for e in self.examples):
            log.warning("Left out the names of the classes, which do not match the labels")
            return self
        examples = [example._replace(label=known[example.label]) for example in self.examples]
        return Found(examples, {name: number for number, name in enumerate(names)}, self.kind)


def split_named(text: str) -> str | None:
    """The split that a name such as `Train`, `test_set` or `mnist_test.csv` speaks of."""
    words = re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])|set\b", text)
    named = [s for s in SPLITS if any(re.fullmatch(SPLITS[s], word.lower()) for word in words)]
    return named[0] if len(named) == 1 else None


def in_use(splits: Collection[str]) -> dict[str, bool]:
    """Whether each split that is used is the test split. Validation stands in for a missing one."""
    if "train" not in splits:
        raise UserError(f"there is a {' and a '.join(sorted(splits))} split, but no train split.")
    if "test" in splits and "val" in splits:
        log.warning("Left out the validation split")
    return {"train": False, "test" if "test" in splits else "val": True}
