"""Running a study from a dictionary. `run` is public: see docs/reference/python.md."""

import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import chdir
from pathlib import Path
from typing import Any

import yaml
from pydantic_core import to_jsonable_python

from forgetscope.commands.notebook.results import Results
from forgetscope.config.choice import studies_in
from forgetscope.config.loading import load, study_of
from forgetscope.config.yaml_files import read_yaml
from forgetscope.core.errors import PREFIX, UserError
from forgetscope.core.paths import StudyFolder
from forgetscope.core.storage import write_text

# The package may be on this process's path alone.
COMMAND = f"""import sys
sys.path.append({str(Path(__file__).parents[3])!r})
from forgetscope.cli import main
main()"""


def run(
    study: Mapping[str, Any],
    *targets: str,
    name: str = "mine",
    cores: int | None = None,
    directory: str | Path = ".",
    **options: Any,
) -> Results:
    """Run a study, and return its results.

    `study` is what stands under a study's name in a config, and `options` its top-level keys.
    """
    if "studies" in study:
        raise UserError('this is a whole config. Give one study of it: config["studies"][name].')
    given = to_jsonable_python(options | {"study": name, "studies": {name: study}}, fallback=_plain)
    Path(directory).mkdir(parents=True, exist_ok=True)
    with chdir(directory):
        config = read_yaml(Path("config.yaml")) if Path("config.yaml").is_file() else {}
        if name in load({}).studies or name in studies_in(config):
            raise UserError(
                f"a study called '{name}' is built in, or stands in config.yaml. Give yours "
                f'another name. To start from that one, add "extends": "{name}".'
            )
        study_of(load(given, Path("config.yaml")))
        folder = StudyFolder(StudyFolder.named(name).root.absolute())
        write_text(
            folder.path("config"), yaml.safe_dump(given, sort_keys=False, allow_unicode=True)
        )
        flags = ["--cores", str(cores or "all"), "--configfile", str(folder.path("config"))]
        _follow([sys.executable, "-c", COMMAND, "run", *targets, *flags])
    return Results(folder.root)


def _plain(value: Any) -> Any:
    if not hasattr(value, "tolist") and not isinstance(value, range):
        raise UserError(
            f"a study cannot hold {value!r}. Jobs run in processes of their own, so put code in a "
            ".py file and data in an .npz, and name that file."
        )
    return list(value) if isinstance(value, range) else value.tolist()


def _follow(command: list[str]) -> None:
    """Run a command and print its output, since a notebook does not show another process's."""
    lines = []
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as process:
        try:
            for line in process.stdout or ():
                print(line, end="", flush=True)
                lines.append(line)
        except KeyboardInterrupt:
            process.send_signal(signal.SIGINT)  # so that it frees its lock, and ends its jobs
            process.communicate()
            raise
    if process.returncode:
        _, found, message = "".join(lines).rpartition(PREFIX)
        said = message if found else "".join(lines[-12:])
        raise UserError(said.strip())
