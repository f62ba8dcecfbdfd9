"""Running users' own code, and saying where in it something went wrong."""

import ast
import functools
import inspect
import pkgutil
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from pydantic import ConfigDict, create_model

from forgetscope.config.plugins import UserFile
from forgetscope.config.section import Section, parse
from forgetscope.core.errors import UserError, suggest
from forgetscope.core.storage import digest
from forgetscope.runtime.out_of_memory import is_out_of_memory
from forgetscope.runtime.watching import start_listening

T = TypeVar("T")


def built_in(code: str) -> Any:
    """Return the object of this package that a name such as "methods.si:SI" stands for."""
    return pkgutil.resolve_name(f"forgetscope.{code}")


@contextmanager
def blaming(plugin: UserFile | None) -> Iterator[None]:
    """Turn an exception into a `UserError` that names the line in the user's file."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        if plugin is None or is_out_of_memory(error):
            raise
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if Path(frame.filename) == plugin.path]
        where = f"{plugin.file}, line {lines[-1]}" if lines else plugin.file
        blamed = UserError(f"{where}: {type(error).__name__}: {error}")
        raise blamed.with_traceback(error.__traceback__) from error  # for a debugger to stop there


def module_of(plugin: UserFile) -> ModuleType:
    start_listening(plugin.path)
    return _module_of(plugin)


def has_run_a_plugin() -> bool:
    return _module_of.cache_info().misses > 0


@functools.cache
def _module_of(plugin: UserFile) -> ModuleType:
    source = plugin.path.read_bytes()
    plugin.unchanged()
    # Its name is the same in every job, so that checkpoints can hold its classes.
    module = ModuleType(f"forgetscope_plugin_{digest([plugin.file, plugin.digest])[:12]}")
    if module.__name__ in sys.modules:
        return sys.modules[module.__name__]
    module.__file__ = str(plugin.path)
    sys.path.append(str(plugin.path.parent.absolute()))
    sys.modules[module.__name__] = module
    try:
        with blaming(plugin):
            exec(compile(source, plugin.path, "exec"), vars(module))
    except UserError:
        del sys.modules[module.__name__]
        raise
    return module


def member_of(plugin: UserFile, name: str) -> Any:
    members = vars(module_of(plugin))
    if not callable(members.get(name)):
        known = [key for key, value in members.items() if callable(value)]
        raise UserError(f"{plugin.file} defines no '{name}'. {suggest(name, known)}")
    return members[name]


def subclass_in(plugin: UserFile, base: type[T] | tuple[type[T], ...], spelled: str) -> type[T]:
    """Return the class that is named, or else the only one that no other in the file uses."""
    module = module_of(plugin)
    given = [member_of(plugin, plugin.name)] if plugin.name else list(vars(module).values())
    classes = [kind for kind in given if inspect.isclass(kind) and issubclass(kind, base)]
    defined = [kind for kind in classes if plugin.name or kind.__module__ == module.__name__]
    leaves = [kind for kind in defined if not any(kind in other.__mro__[1:] for other in defined)]
    if len(leaves) > 1:
        leaves = [kind for kind in leaves if not _is_a_helper(kind, plugin)] or leaves
    if not leaves:
        which = f"{plugin.name} does not extend" if plugin.name else "no class in it extends"
        raise UserError(f"{plugin.file}: {which} {spelled}.")
    if len(leaves) > 1:
        names = " and ".join(kind.__name__ for kind in leaves)
        raise UserError(
            f"{plugin.file} defines {names}. Name one: {plugin.file}:{leaves[-1].__name__}"
        )
    return leaves[0]


def _is_a_helper(kind: type, plugin: UserFile) -> bool:
    """Say whether another of the file's classes names it, be it through the file's functions."""
    body = ast.parse(plugin.path.read_bytes()).body
    definitions = [node for node in body if isinstance(node, ast.ClassDef | ast.FunctionDef)]
    uses = {d.name: {n.id for n in ast.walk(d) if isinstance(n, ast.Name)} for d in definitions}
    reached = [
        d.name for d in definitions if isinstance(d, ast.ClassDef) and d.name != kind.__name__
    ]
    for name in reached:  # which grows as uses are found
        reached += uses.get(name, set()) - set(reached)
    return kind.__name__ in reached


class _Settings(Section):
    model_config = ConfigDict(
        arbitrary_types_allowed=True, validate_default=False, protected_namespaces=()
    )


def typed_settings(
    fields: Mapping[str, tuple[Any, Any]], given: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the given settings, checked against `fields` of a type and a default or `...`."""
    model = create_model("Settings", __base__=_Settings, **fields)  # type: ignore[call-overload]
    parsed = parse(model, given)
    return {name: getattr(parsed, name) for name in parsed.model_fields_set}
