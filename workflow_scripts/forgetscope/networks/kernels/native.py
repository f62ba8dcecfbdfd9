"""Small C kernels, where there is a compiler. Each has a PyTorch twin that gives its results."""

import ctypes
import functools
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the Snakefile reads this module, and does without PyTorch
    from torch import Tensor

# A kernel must round as its twin does, so it fuses multiply-adds where it asks to, and only there.
ROUNDING = "-ffp-contract=off --param=avoid-fma-max-bits=0"
FLAGS = f"-O3 -march=native -fno-math-errno -shared -fPIC {ROUNDING}"


def c_compiler() -> list[str]:
    return shlex.split(os.environ.get("CC", "")) or ["cc"]


def address(tensor: "Tensor") -> ctypes.c_void_p:
    return ctypes.c_void_p(tensor.data_ptr())


@functools.cache
def compiled(name: str, bytes_per_real: int, **constants: float) -> ctypes.CDLL | None:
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
