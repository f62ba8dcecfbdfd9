"""The one exception that users are meant to see."""

import difflib
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

PREFIX = "forgetscope: error: "
MOST_CHOICES = 25


class UserError(Exception):
    """A fault that the user can mend. Its message says how, and is shown with no traceback."""


@contextmanager
def plain_errors() -> Iterator[None]:
    """End the program with a `UserError`'s message alone."""
    try:
        yield
    except UserError as error:
        sys.exit(f"{PREFIX}{error}")


@contextmanager
def at_key(key: str) -> Iterator[None]:
    """Say where in the config, or in a file, a fault lies."""
    try:
        yield
    except UserError as error:
        error.args = (f"{key}: {error}",)
        raise


def suggest(word: str, choices: Iterable[str]) -> str:
    """The likely fix for a `word` that is none of the `choices`."""
    options = list(choices)
    if not options:
        return "There are none to choose from."
    if close := difflib.get_close_matches(word.lower(), options, n=1):
        return f"Did you mean '{close[0]}'?"
    more = ", …" * (len(options) > MOST_CHOICES)
    return f"Choose from: {', '.join(options[:MOST_CHOICES])}{more}."
