"""The one exception that users are meant to see."""

import difflib
from collections.abc import Iterable

PREFIX = "forgetscope: error: "


class UserError(Exception):
    """A fault that the user can mend. Its message says how, and is shown with no traceback."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The likely fix for a `word` that is none of the `choices`."""
    options = list(choices)
    if close := difflib.get_close_matches(word.lower(), options, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(options)}."
