"""Stands beside a wheel's scripts as `forgetscope.py`, where a checkout has the library itself.

So a script finds the library in a conda environment too, and no other package of the host's.
"""

import importlib.util
import sys
from pathlib import Path

spec = importlib.util.spec_from_file_location(__name__, Path(__file__).parents[2] / "__init__.py")
assert spec
assert spec.loader
sys.modules[__name__] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules[__name__])
