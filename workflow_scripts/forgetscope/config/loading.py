"""From the built-in studies, the user's file and the command line to one resolved study."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from forgetscope.config import choice
from forgetscope.config.choice import NULL, ConfigLayer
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
# Stands where null removed an entry, or the study that this one extends would bring it back.
_REMOVED = object()


def load(
    given: Mapping[str, Any], file: Path | None = None, more: Sequence[Mapping[str, Any]] = ()
) -> Config:
    """Lay over the built-in config `file` if it exists, then each of `more`, and then `given`."""
    built_in = WORKFLOW / "config.yaml"
    layers = [*more, given]
    if file and os.path.lexists(file) and file.resolve() != built_in.resolve():
        layers.insert(0, read_yaml(file))
    layered, namesakes = overlay({}, read_yaml(built_in, is_ours=True)), set()
    for layer in layers:
        layered, altered = _with_layer(layered, layer)
        namesakes |= altered
    config = parse(Config, pruned(layered) | choice.implied_study(layers))
    studies = {name: layered["studies"][name] for name in config.studies}
    lineage = choice.lineage(studies, config.study)
    choice.refuse_namesakes(namesakes, lineage)
    choice.refuse_later_studies(layers, lineage)
    if file:
        choice.refuse_unread_files(file, layers, lineage)
    return config.model_copy(update={"studies": studies})


def _with_layer(base: Mapping[str, Any], layer: ConfigLayer) -> tuple[dict[str, Any], set[str]]:
    """Return the merged config, and the layer's whole studies that the merging altered."""
    merged, altered = overlay(base, layer), set()
    earlier = choice.studies_in(base)
    for name, study in choice.studies_in(layer).items():
        if name not in earlier:
            continue
        if str(study.get("extends")) == name:
            merged["studies"][name]["extends"] = earlier[name].get("extends")
        elif choice.is_whole(study) and _stated(merged["studies"][name]) != _stated(study):
            altered.add(name)
    return merged, altered


def study_of(config: Config) -> Study:
    name = config.study
    if name.lower() == PUBLISHED:
        raise UserError(f"study: results/{PUBLISHED} is reserved. Give the study another name.")
    given = pruned(_inherit(config.studies, name, "study"))
    return resolve(name, parse(StudyEntry, given, f"studies.{name}"))


def overlay(base: Mapping[str, Any], changes: Mapping[Any, Any]) -> dict[str, Any]:
    """Return `base` with the changes: mappings merge, null removes, and all else replaces."""
    merged = dict(base)
    for given_key, value in changes.items():
        key = str(given_key)
        inherited = merged.get(key)
        if isinstance(value, Mapping):
            merged[key] = overlay(inherited if isinstance(inherited, Mapping) else {}, value)
        elif value not in NULL:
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


def _stated(study: ConfigLayer) -> dict[str, Any]:
    return {
        str(key): _stated(value) if isinstance(value, Mapping) else value
        for key, value in study.items()
        if value not in (*NULL, _REMOVED)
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
