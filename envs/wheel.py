"""Puts the workflow into the wheel, laid out as in the checkout, for `forgetscope run`."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

WORKFLOW = ("Snakefile", "config.yaml", "envs/**/*.yaml", "rules/*.smk", "workflow_scripts/*.py")


class Workflow(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        root = Path(self.root)
        places = {path: path.relative_to(root) for own in WORKFLOW for path in root.glob(own)}
        places[root / "envs/library.py"] = Path("workflow_scripts/forgetscope.py")
        for path, place in places.items():
            build_data["force_include"][str(path)] = str("forgetscope/_workflow" / place)
