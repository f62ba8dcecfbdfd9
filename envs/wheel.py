"""Puts the workflow into the wheel, laid out as in the checkout, for `forgetscope run`."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

WORKFLOW = ("Snakefile", "config.yaml", "envs/**/*.yaml", "rules/*.smk", "workflow_scripts/*.py")


class Workflow(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        for pattern in WORKFLOW if version != "editable" else ():
            for path in Path(self.root).glob(pattern):
                inside = Path("forgetscope/_workflow", path.relative_to(self.root))
                build_data["force_include"][str(path)] = str(inside)
