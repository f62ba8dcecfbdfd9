"""Find which properties of a task sequence make continual learning hard.

The public interface is the command, the config keys, the targets and the result files. Of this
package only the names in `__all__` are public: every module is private and may change.
"""

__version__ = "0.1.0"
__all__ = ["__version__"]
