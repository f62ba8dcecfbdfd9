"""Compiles each kernel once for a kind of processor, and keeps it in the user's cache.

Numba's own cache is unsafe on a shared disk: all versions of a function have one index, and two
machines may give the same number to different code. So here each version has a folder of its own,
which only ever holds one thing.
"""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite.binding as llvm
import numba
import scipy.linalg.cython_blas  # noqa: F401  # Numba's products are those of SciPy's BLAS
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from forgetscope.core.storage import digest
from forgetscope.models.costs import aside

# A division by zero gives infinity, as in NumPy. To test for it would keep loops out of vectors.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


def part(function: Function) -> Function:
    """Mark a function that only kernels call. It is compiled and kept within them."""
    return cast(
        Function, numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)(function)
    )


class Kernel:
    """This calls a function's compiled version for the types of its arguments."""

    def __init__(self, function: Callable[..., None]) -> None:
        self._function = function
        self._last: Any = None

    def __call__(self, *arguments: Any) -> Any:
        if self._last:  # to find the types takes longer than some kernels do
            with suppress(TypeError):
                return self._last(*arguments)
        self._last = _compiled(self._function, tuple(map(numba.typeof, arguments)))
        return self._last(*arguments)


@functools.cache
def _compiled(function: Callable[..., None], types: tuple[Any, ...]) -> Any:
    with _kept(function.__name__, str(types)):
        return numba.njit(types, cache=True, no_cfunc_wrapper=True, **OPTIONS)(function)


def variant(function: Callable[..., None], types: Sequence[Any], *constants: object) -> Any:
    """Compile a closure over these constants, which kernels then take as an argument.

    So a new constant costs the compiling of one loop, and not of every kernel that calls it.
    """
    with _kept(function.__name__, str(types), constants):
        compiled = numba.cfunc(numba.void(*types), cache=True, **OPTIONS)(function)
    compiled._numba_type_ = numba.typeof(compiled)  # or each call would work it out again
    return compiled


@contextmanager
def _kept(*version: object) -> Iterator[None]:
    """Keep what the block compiles in the folder of this version."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    usual, folder = numba.config.CACHE_DIR, digest([_machine(), version])[:24]
    numba.config.CACHE_DIR = str(Path(usual or home / "forgetscope", folder))
    try:
        with aside():
            yield
    finally:
        numba.config.CACHE_DIR = usual


@functools.cache
def _machine() -> object:
    """Return all else that the machine code depends on."""
    # The kernels take some constants from the files further up.
    sources = [path.read_text("utf-8") for path in sorted(Path(__file__).parents[2].rglob("*.py"))]
    processor = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    return processor, numba.config.CPU_NAME, numba.__version__, sources


@functools.cache
def one_thread_a_product() -> None:
    """Keep BLAS from sharing out our products, which are too small for that."""
    threadpool_limits(1, "blas")
