"""Reading a config's YAML, so that it means what was typed."""

import itertools
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import yaml

from forgetscope.core.errors import UserError

MOST_VALUES, DEEPEST = 1_000_000, 32  # with every alias written out
TEXT = "tag:yaml.org,2002:str"

_SEQUENCES = r"sequences/(custom/#|task_set|featured/#|references/[^/]+)(/.*)?"
_OF_A_DATASET = r"(parts/[^/]+/)?(source|(classes|include_tasks|columns|splits)/.*)"
# Where names stand, with # for an item of a list. YAML would read no as false, and 1.10 as 1.1.
NAMES = re.compile(
    r"study|data_dir|studies/[^/]+/"
    rf"(extends|design/(task_set|first|together|apart)(/.*)?|{_SEQUENCES}|datasets/[^/]+/({_OF_A_DATASET}|{_SEQUENCES})"
    r"|settings/[^/]+/(dataset|algorithms/[^/]+/(title|(command|numbering)/#|env/.*)))"
)
# Anywhere: YAML would read 010 as 8, 1:30 as 90, and 2026-05-01 as a date.
NO_NUMBER = re.compile(r"[-+]?0[\d_]+|[-+]?\d[\d_]*:.*|\d{4}-\d.*")
PLAIN_NUMBER = re.compile(r"0|[1-9]\d{0,17}")


def read_yaml(path: Path, is_ours: bool = False) -> Mapping[str, Any]:
    try:
        with path.open("rb") as stream:
            content = parse_yaml(stream, str(path), is_ours=is_ours) or {}
    except OSError as error:
        raise UserError(f"cannot read {path} ({error.strerror}).") from None
    if not isinstance(content, Mapping):
        raise UserError(f"{path} should be a mapping, with the keys `study` and `studies`.")
    return content


def parse_yaml(text: str | IO[bytes], name: str, key: str = "", is_ours: bool = False) -> Any:
    """Return the values of a config, or of a part of one.

    `key` is where it stands in a config, as in studies/mine/seeds, if it is no whole one.
    """
    too_deep = UserError(
        f"{name} is nested over {DEEPEST} deep, which is the limit. Does an alias stand inside "
        "its own anchor?"
    )
    try:
        # libyaml is ten times as fast, but a file that is nested too deep crashes it.
        loader = (getattr(yaml, "CSafeLoader", yaml.SafeLoader) if is_ours else yaml.SafeLoader)(
            text
        )
        if (root := loader.get_single_node()) is None:
            return None
        for count, (node, place) in enumerate(_walk(root, (key,) if key else ())):
            if len(place) > DEEPEST:
                raise too_deep
            if count > MOST_VALUES:
                raise UserError(
                    f"{name}: {'.'.join(place[:2])} takes it past the limit of {MOST_VALUES:,} "
                    "values, with every alias written out. Use fewer aliases within aliases."
                )
            _keep_as_typed(node, place)
        return loader.construct_document(root)
    except RecursionError:
        raise too_deep from None
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"{name} is not valid YAML: {' '.join(str(error).split())}") from None


def _walk(root: yaml.Node, place: tuple[str, ...]) -> Iterator[tuple[yaml.Node, tuple[str, ...]]]:
    waiting = [(root, place)]
    while waiting:
        yield (entry := waiting.pop())
        node, place = entry
        if isinstance(node, yaml.SequenceNode):
            waiting += zip(node.value, itertools.repeat((*place, "#")))
        elif isinstance(node, yaml.MappingNode):
            waiting += ((value, (*place, _key_text(key))) for key, value in node.value)


def _key_text(key: yaml.Node) -> str:
    if not isinstance(key, yaml.ScalarNode):
        raise yaml.MarkedYAMLError(problem="a key should be a name", problem_mark=key.start_mark)
    return str(key.value)


def _keep_as_typed(node: yaml.Node, place: tuple[str, ...]) -> None:
    if isinstance(node, yaml.MappingNode):
        seen = set()
        for key, _ in node.value:
            if (text := _key_text(key)) in seen:  # PyYAML would keep the last, and drop a cell
                problem = f"the key '{text}' is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(text)
            key.tag = key.tag if text == "<<" else TEXT
    elif isinstance(node, yaml.ScalarNode) and node.tag != TEXT:
        if PLAIN_NUMBER.fullmatch(node.value) or (
            node.tag.endswith(":null") and place[-1:] != ("#",)
        ):
            return
        where = "/".join(place).replace("/<</#", "").replace("/<<", "")
        if NO_NUMBER.fullmatch(node.value) or NAMES.fullmatch(where):
            node.tag = TEXT
