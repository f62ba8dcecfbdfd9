"""How a rule's script receives its job."""

import json
import logging
import sys
from collections.abc import Callable

from pydantic import validate_call

from forgetscope.errors import PREFIX, UserError
from forgetscope.progress import log


def run(main: Callable[..., None]) -> None:
    """Call `main` with the JSON objects on standard input, converted to its annotated types.

    They hold the rule's named inputs and outputs and its settings. Standard error is the rule's
    log; progress goes there and to the terminal.
    """
    log.setLevel(logging.INFO)
    log.addHandler(logging.StreamHandler(sys.stdout))
    log.addHandler(logging.StreamHandler(sys.stderr))
    arguments = {name: value for line in sys.stdin for name, value in json.loads(line).items()}
    try:
        validate_call(main)(**arguments)
    except UserError as error:
        sys.exit(f"{PREFIX}{error}")
