"""Small C kernels, where there is a compiler. Each has a twin in PyTorch."""

import ctypes
import functools
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # the Snakefile reads this module, and does without PyTorch
    from torch import Tensor

# A kernel must round as its twin does, so it fuses multiply-adds where it asks to, and only there.
ROUNDING = "-ffp-contract=off --param=avoid-fma-max-bits=0"
FLAGS = (
    f"-O3 -march=native -fno-math-errno -fno-trapping-math -fopenmp-simd -shared -fPIC {ROUNDING}"
)


def c_compiler() -> list[str]:
    return shlex.split(os.environ.get("CC", "")) or ["cc"]


def address(tensor: "Tensor") -> ctypes.c_void_p:
    return ctypes.c_void_p(tensor.data_ptr())


def structure(*fields: Any) -> ctypes.Structure:
    """A C struct of integers, doubles and pointers. It keeps alive what it points to."""

    def in_c(field: Any) -> Any:
        if isinstance(field, int | float):
            return ctypes.c_int64(field) if isinstance(field, int) else ctypes.c_double(field)
        if isinstance(field, ctypes.Structure):
            return ctypes.c_void_p(ctypes.addressof(field))
        if hasattr(field, "data_ptr"):
            assert field.is_contiguous()
            return address(field)
        return ctypes.cast(field.ctypes if hasattr(field, "ctypes") else field, ctypes.c_void_p)

    values = list(map(in_c, fields))
    made = _struct_of(*map(type, values))(*values)
    made.fields = fields
    return made


@functools.cache
def _struct_of(*types: type) -> type[ctypes.Structure]:
    return type(
        "Struct",
        (ctypes.Structure,),
        {"_fields_": [(f"f{i}", kind) for i, kind in enumerate(types)]},
    )


@functools.cache
def blas(bytes_per_real: int) -> ctypes.c_void_p:
    """The address of the matrix product that SciPy exports for compiled code."""
    from scipy.linalg import cython_blas
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")  # as a job has it anyway. The products are too small to share out
    exported = cython_blas.__pyx_capi__
    capsule = ctypes.py_object(exported["sgemm"] if bytes_per_real == 4 else exported["dgemm"])
    name, pointer = (ctypes.pythonapi[f"PyCapsule_Get{part}"] for part in ("Name", "Pointer"))
    name.restype, pointer.restype = ctypes.c_char_p, ctypes.c_void_p
    return ctypes.c_void_p(pointer(capsule, name(capsule)))


@functools.cache
def compiled(name: str, bytes_per_real: int, **constants: float | str) -> ctypes.CDLL | None:
    """Built afresh in each job, which takes a fraction of a second and suits the job's node."""
    source = Path(__file__).with_name(f"{name}.c")
    macros = {"REAL": {4: "float", 8: "double"}[bytes_per_real], **constants}
    flags = [*FLAGS.split(), *(f"-D{name}={value}" for name, value in macros.items())]
    with tempfile.TemporaryDirectory() as folder:
        library = str(Path(folder, "kernels.so"))
        try:
            command = [*c_compiler(), *flags, str(source), "-o", library, "-lm"]
            subprocess.run(command, check=True, capture_output=True)
            return ctypes.CDLL(library)
        except (OSError, subprocess.CalledProcessError) as error:
            # For the job's log alone: the workflow tells the user once, as it starts.
            print(f"Running without {source.name}: {error}", file=sys.stderr)
            return None
