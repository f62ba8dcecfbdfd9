"""Find which properties of a task sequence make continual learning hard.

Of this package only the names in `__all__` and in `forgetscope.baselines` are public. They are
imported on first use, since planning and plotting must not wait for PyTorch.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from forgetscope.analysis.results import Results
    from forgetscope.core.errors import UserError
    from forgetscope.learners.interface import Learner, Model, Task

__version__ = "0.3.0"
__all__ = ["Learner", "Model", "Results", "Task", "UserError", "__version__"]
_HOMES = {"Results": "analysis.results", "UserError": "core.errors"}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'forgetscope' has no attribute '{name}'")
    home = importlib.import_module(f"forgetscope.{_HOMES.get(name, 'learners.interface')}")
    return getattr(home, name)
