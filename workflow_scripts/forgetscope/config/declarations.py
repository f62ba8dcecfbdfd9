"""What a built-in method's file declares, read from its source, since to import it takes PyTorch.

A method's class has a `listing`, and its settings as annotated attributes. These may use names from
`typing`, `pydantic` and `forgetscope.config`. The rest of the file is ordinary code.
"""

import ast
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from forgetscope.config.limits import StepCount
from forgetscope.config.section import Count, NonNegative, Positive
from forgetscope.config.training import Optimizer

FOLDER = Path(__file__).parents[1] / "methods"
PACKAGE = "forgetscope.methods"
BASES = "Method", "WithinTask", "LearnedScale", "NearestMean"
QUICK_IMPORTS = "typing", "pydantic", "forgetscope.config"


class Listing(NamedTuple):
    title: str
    description: str  # for the report, in words that need no formula
    revision: int = 0  # raise it with any change to this method's results
    descends: bool = True  # by gradient steps, so it needs a network
    mlp_only: bool = False
    widest_input: int | None = None  # in values
    holds_back: str | None = None  # the setting that says how many of a task's images
    class_only: bool = False  # of the scenarios
    prompts_or_adapts: bool = False  # a frozen transformer in its own way, whatever `adapt` says
    queries: bool = False  # it uses a pretrained network's frozen features as it descends
    # It takes no steps, but its network may train on the first task. It then gets that network's
    # features "alone", or "joined" to the pretrained ones.
    first_task: Literal["alone", "joined"] | None = None
    generates: bool = False  # it can also train a language model to generate text
    task_free: bool = False  # it needs no boundaries between tasks
    is_bound: bool = False  # it keeps all the data, and so is no rival of the others
    needs_lora: bool = False  # so it gets LoRA even where `adapt` asks for none


class OptimizerSettings:
    learning_rate: Positive = 1e-3
    """The default suits Adam. SGD usually needs 0.01 to 0.1."""
    optimizer: Optimizer = "adam"
    """The optimiser."""
    momentum: Annotated[NonNegative, Field(lt=1)] = 0
    """SGD's momentum."""
    weight_decay: NonNegative = 0
    """This times each weight is added to its gradient."""


class MethodSettings(OptimizerSettings):
    """This declares the settings that every `Method` has."""

    epochs: StepCount = 4
    """Passes over each task."""
    batch_size: Count = 128
    """The new examples in one step."""


def declarations() -> Iterator[tuple[str, Any]]:
    """Yield each method's name, and a class like its own with only its listing and settings."""
    for node in _statements("__init__"):
        if isinstance(node, ast.ImportFrom) and node.module:
            name = node.module.removeprefix(f"{PACKAGE}.")
            yield name, _declared_in(name)[node.names[0].name]


@functools.cache
def _declared_in(name: str) -> dict[str, Any]:
    names: dict[str, Any] = dict.fromkeys(BASES, MethodSettings)
    kept: list[ast.stmt] = []
    for node in _statements(name):
        if isinstance(node, ast.ImportFrom) and node.module:
            package, _, other = node.module.rpartition(".")
            if package == PACKAGE:
                names |= _declared_in(other)
            elif node.module.startswith(QUICK_IMPORTS):
                names |= dict.fromkeys(alias.name for alias in node.names)
                kept.append(node)
        elif isinstance(node, ast.ClassDef) and any(map(_is_listing, node.body)):
            node.bases = [base for base in node.bases if ast.unparse(base) in names]
            node.body = [s for s in node.body if isinstance(s, ast.AnnAssign) or _is_listing(s)]
            kept.append(node)
    names["__name__"] = f"{PACKAGE}.{name}"
    exec(compile(ast.Module(kept, []), FOLDER / f"{name}.py", "exec"), names)
    return names


def _statements(name: str) -> list[ast.stmt]:
    return ast.parse((FOLDER / f"{name}.py").read_bytes()).body


def _is_listing(node: ast.stmt) -> bool:
    return isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "listing"
