"""From the built-in studies, the user's file and the command line to one resolved study."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from forgetscope.config.resolving import resolve
from forgetscope.config.schema import Config, StudyEntry
from forgetscope.config.section import parse
from forgetscope.config.study import Study
from forgetscope.config.yaml_files import read_yaml
from forgetscope.core.errors import UserError, suggest
from forgetscope.core.paths import PUBLISHED

_PACKAGE = Path(__file__).resolve().parents[1]
# The folder of the Snakefile: inside the package in a wheel, around it in a checkout.
WORKFLOW = _PACKAGE / "_workflow" if (_PACKAGE / "_workflow").is_dir() else _PACKAGE.parents[1]
SNAKEMAKE = (sys.executable, "-m", "snakemake", "--snakefile", str(WORKFLOW / "Snakefile"))
# Stands where null removed an entry, or the study that this one extends would bring it back.
_REMOVED = object()


def load(
    given: Mapping[str, Any], file: Path | None = None, more: Sequence[Mapping[str, Any]] = ()
) -> Config:
    """Over the built-in config, lay `file` if it exists, then each of `more`, and then `given`."""
    files = [WORKFLOW / "config.yaml", *([file] if file and file.is_file() else [])]
    layered: dict[str, Any] = {}
    for layer in (*map(read_yaml, files), *more, given):
        layered = overlay(layered, layer)
    config = parse(Config, pruned(layered))
    return config.model_copy(update={"studies": {n: layered["studies"][n] for n in config.studies}})


def study_of(config: Config) -> Study:
    name = config.study
    if name.lower() == PUBLISHED:
        raise UserError(f"study: results/{PUBLISHED} is reserved. Give the study another name.")
    given = pruned(_inherit(config.studies, name, "study"))
    return resolve(name, parse(StudyEntry, given, f"studies.{name}"))


def overlay(base: Mapping[str, Any], changes: Mapping[Any, Any]) -> dict[str, Any]:
    """Mappings merge, null removes an entry, and anything else replaces it."""
    merged = dict(base)
    for given_key, value in changes.items():
        key = str(given_key)
        inherited = merged.get(key)
        if isinstance(value, Mapping):
            merged[key] = overlay(inherited if isinstance(inherited, Mapping) else {}, value)
        elif value not in (None, "null"):  # --config leaves nested values as text
            merged[key] = value
        elif inherited is None:
            merged[key] = None  # for a later `extends` to act on, or the schema to report
        else:
            merged[key] = _REMOVED
    return merged


def pruned(layered: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: pruned(value) if isinstance(value, Mapping) else value
        for key, value in layered.items()
        if value is not _REMOVED
    }


def _inherit(
    studies: Mapping[str, dict[str, Any]], name: str, key: str, heirs: tuple[str, ...] = ()
) -> dict[str, Any]:
    if name not in studies:
        raise UserError(f"{key}: there is no study '{name}'. {suggest(name, studies)}")
    if name in heirs:
        circle = " -> ".join([*heirs, name])
        raise UserError(f"{key}: studies extend each other in a circle ({circle}). Remove one.")
    study = studies[name]
    if (parent := study.get("extends")) in (None, _REMOVED):
        return study
    inherited = _inherit(studies, str(parent), f"studies.{name}.extends", (*heirs, name))
    return overlay(inherited, study)
