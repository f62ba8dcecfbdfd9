"""Users' own files, as a config names them. They are known by their fingerprints."""

import ast
import functools
import re
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator

from forgetscope.config.section import Section
from forgetscope.core.errors import UserError
from forgetscope.core.paths import typed_path
from forgetscope.core.storage import digest, file_digest

CODE = re.compile(r"(.+\.py)(?::(\w+))?")
WITHOUT_SUCH_CLASSES = {"forgetscope", "numpy", "torch", *sys.stdlib_module_names}
NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


class UserFile(Section):
    file: str
    digest: str  # of it, and of the modules beside it that it imports
    name: str | None = None  # of a class or a function in it

    @classmethod
    def named(cls, spelled: str) -> Self:
        """Return the file that is spelled as `scores.csv`, `mine.py` or `mine.py:Name`."""
        file, name = match.groups() if (match := CODE.fullmatch(spelled)) else (spelled, None)
        return cls(file=file, digest=_digest(typed_path(file)), name=name)

    @property
    def path(self) -> Path:
        return typed_path(self.file)

    @property
    def files(self) -> list[Path]:
        """Return the files that `digest` covers."""
        return with_its_imports(self.path)

    @property
    def knows_its_place(self) -> bool:
        """Say whether its code may find other files from where it lies."""
        return any(b"__file__" in file.read_bytes() for file in self.files)

    def mentions(self, *names: str) -> bool:
        """Say whether its code, or that of a module which it imports, has one of these names."""
        return not _names_in(self.file, self.digest).isdisjoint(names)

    def may_declare(self, names: Collection[str]) -> bool:
        """Say whether its classes could have such a setting, of their own or from a package."""
        files = self.files
        packages = set().union(*map(_packages_in, files)) - {path.stem for path in files}
        is_named = any(name.encode() in file.read_bytes() for file in files for name in names)
        return is_named or bool(packages - WITHOUT_SUCH_CLASSES)

    def unchanged(self) -> Path:
        if _digest(self.path) != self.digest:
            raise UserError(f"{self.file} changed during this run. Run the study again.")
        return self.path


def one_spelling(value: Any) -> Any:
    """Return a value with its numbers and booleans as such, where YAML or --config gave text."""
    if isinstance(value, dict):
        return {str(key): one_spelling(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return list(map(one_spelling, value))
    if isinstance(value, str) and NUMBER.fullmatch(value):
        value = int(value) if value.lstrip("+-").isdecimal() else float(value)
    if isinstance(value, str):
        return {"true": True, "false": False}.get(value.lower(), value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


OwnSettings = Annotated[dict[str, Any], AfterValidator(one_spelling)]


def with_its_imports(path: Path) -> list[Path]:
    """Return the file, and the modules beside it that it imports."""
    files = [path]
    for file in files:  # which grows as imports are found
        files += [other for other in _imported(file, path.parent) if other not in files]
    return files


@functools.cache
def _names_in(file: str, digest: str) -> set[str]:
    """Return the names of its imports and attributes. The digest is only the cache's key."""
    trees = (ast.parse(path.read_bytes()) for path in with_its_imports(typed_path(file)))
    nodes = [node for tree in trees for node in ast.walk(tree)]
    paths = [node.name for node in nodes if isinstance(node, ast.alias)]
    paths += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    imported = {part for path in paths for part in path.split(".")}
    return imported | {node.attr for node in nodes if isinstance(node, ast.Attribute)}


def _digest(path: Path) -> str:
    try:
        return digest(list(map(file_digest, with_its_imports(path))))
    except OSError as error:
        raise UserError(f"cannot read '{error.filename}' ({error.strerror}).") from None


def _imported(file: Path, folder: Path) -> list[Path]:
    tops = sorted(_packages_in(file) - {"forgetscope"})
    globs = (glob for top in tops for glob in (f"{top}.py", f"{top}/**/*.py"))
    return [path for glob in globs for path in sorted(folder.glob(glob))]


def _packages_in(file: Path) -> set[str]:
    """Return the top-level names that a file imports."""
    try:
        nodes = ast.walk(ast.parse(file.read_bytes(), file.name)) if file.suffix == ".py" else []
    except (SyntaxError, ValueError) as error:
        raise UserError(f"{file} is not valid Python: {error}") from None
    names = set()
    for node in nodes:
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module:
            names.add(node.module)
    return {name.partition(".")[0] for name in names}
