"""Labels as the names of classes, and the marks that stand for no label."""

import math
import re
from collections.abc import Collection, Hashable, Iterable, Mapping

from forgetscope.config.datasets import Reading
from forgetscope.core.errors import UserError
from forgetscope.core.progress import log
from forgetscope.core.spreadsheets import number, plain_name
from forgetscope.data.unclear import UnclearError, in_yaml

MISSING = ""
NO_LABEL = re.compile(r"(un|not?[ _-]?)label(l?ed)?|unsup", re.IGNORECASE)
NO_LABEL_OR_A_CLASS = re.compile(
    r"(?i:_*(none|null|unknown|missing|undefined|#?n/a)_*)|<?NA>?|[-?]"
)
BELOW_ALL = {"-1", "-9", "-99", "-100", "-999", "-9999"}
ABOVE_ALL = {"99", "999", "9999", *(str(2**bits - 1) for bits in (8, 16, 32))}  # -1, unsigned


def class_name(label: object, place: str) -> str:
    """Return one name for 3, 3.0 and "3", and `MISSING` for an empty cell, None or NaN."""
    text = plain_name(label.decode(errors="replace") if isinstance(label, bytes) else str(label))
    value = float(label) if isinstance(label, bool) else number(text)
    if label is None or (value is not None and math.isnan(value)):
        return MISSING
    if isinstance(label, float) and not label.is_integer():
        raise UserError(f"{place}: the label {label} is no class. Use names or whole numbers.")
    is_plain = value is not None and value.is_integer() and abs(value) < 1e15
    is_spelled = isinstance(label, str | bytes) and not set(text) <= set("0123456789.,-−")
    return str(int(value or 0)) if is_plain and not is_spelled else text


def may_be_mark(name: str) -> bool:
    """Say whether some datasets write this where an example has no label."""
    is_word = NO_LABEL.fullmatch(name) or NO_LABEL_OR_A_CLASS.fullmatch(name)
    return bool(is_word) or name in BELOW_ALL or name == MISSING


def marks_among(names: Collection[str], options: Reading, classes: Collection[str]) -> set[str]:
    """Return the labels that stand for no label, and stop at one that may also be a class."""
    if options.unlabelled is not None:
        return {class_name(name, "unlabelled") for name in options.unlabelled}
    if options.classes:
        return set()
    sure = set(filter(NO_LABEL.fullmatch, names))
    unsure = set(filter(NO_LABEL_OR_A_CLASS.fullmatch, names))
    below, above = BELOW_ALL & set(names), ABOVE_ALL & set(names)
    others = [int(name) for name in set(names) - below - above if re.fullmatch(r"-?\d{1,9}", name)]
    if min(others, default=0) >= 0:
        ends = {name for name in below if -int(name) == max(others, default=0)}
        sure |= below - ends
        unsure |= ends if len(others) > 1 else set()  # -1 and 1 alone are two classes
    elif min(others) != -max(others):  # or else they are a scale, as in -2, -1, 0, 1, 2
        unsure |= below | {str(value) for value in others if value < 0}
    if len(others) > 1:
        has_gaps = any(str(value) not in names for value in range(min(others), max(others)))
        reach = 2 * max(others) if has_gaps else max(others) + 1
        unsure |= {name for name in above if reach < int(name)}
    if unsure := unsure - set(classes):
        raise UnclearError(
            f"the label '{min(unsure)}' may be a class, or mean that an example has no label.",
            {
                "To leave such examples out": {"unlabelled": sorted(sure | unsure)},
                "To learn it as a class": {"unlabelled": sorted(sure)},
            },
        )
    return sure


def left_out(
    counts: Mapping[str, int], options: Reading, noun: str, classes: Collection[str] = ()
) -> set[str]:
    """Return the marks for no label among these labels, and say how many examples have them."""
    if marks := marks_among(counts, options, classes) & counts.keys():
        log.warning(
            f"Left out {sum(counts[mark] for mark in marks):,} {noun} with no label, "
            f"marked {in_yaml(sorted(marks))}. If that is a class, set unlabelled: []."
        )
    return marks


def with_labels(splits: Mapping[str, Iterable[str]], options: Reading) -> list[str]:
    """Return the splits but for those whose labels are all hidden."""
    given = options.unlabelled or ()
    hidden = [
        split
        for split, labels in splits.items()
        if split != "train" and all(may_be_mark(name) or name in given for name in labels)
    ]
    for split in hidden:
        log.warning(f"Left out the {split} split, which has no labels")
    return [split for split in splits if split not in hidden]


def say_the_same(labels: Iterable[object], others: Iterable[object]) -> bool:
    """Say whether two columns give the same classes, in the rows where both give one."""
    pairs = {(str(label), str(other)) for label, other in zip(labels, others, strict=True)}
    named = ([class_name(cell, "") for cell in pair] for pair in pairs)
    return is_one_to_one((a, b) for a, b in named if not may_be_mark(a) and b != MISSING)


def is_one_to_one(pairs: Iterable[tuple[Hashable, Hashable]]) -> bool:
    """Say whether two labellings differ only in what they call the classes."""
    seen = set(pairs)
    return len(seen) == len({first for first, _ in seen}) == len({second for _, second in seen})
