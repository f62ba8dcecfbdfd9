"""Fine-tuning, the lower bound: each task is learned with no regard for the earlier ones.

loss   mean cross-entropy
"""

from forgetscope import Method


class FineTune(Method):
    pass
