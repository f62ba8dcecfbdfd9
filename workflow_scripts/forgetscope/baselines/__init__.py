"""The methods that train one model at a time. These classes are public, for users to extend."""

from forgetscope.baselines.agem import AGEM
from forgetscope.baselines.ewc import EWC
from forgetscope.baselines.finetune import FineTuning
from forgetscope.baselines.joint import Joint
from forgetscope.baselines.lwf import LwF
from forgetscope.baselines.replay import Replay

__all__ = ["AGEM", "EWC", "FineTuning", "Joint", "LwF", "Replay"]
