"""Experience replay with an asymmetric cross-entropy (Caccia et al. 2022).

    loss   mean cross-entropy of the new batch, among only the classes that occur in it
           + mean cross-entropy of a batch from the reservoir, among all the classes so far

So new examples do not push the earlier classes down.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from forgetscope import Batch
from forgetscope.methods.er import ER


class AsymmetricER(ER):
    def loss(self, new: Batch, *recalled: Batch) -> Tensor:
        units = torch.arange(new.logits.shape[1], device=new.labels.device)
        present = (new.labels[:, None] == units).any(dim=0)
        loss = F.cross_entropy(new.logits.where(present, -torch.inf), new.labels)
        return sum((F.cross_entropy(old.logits, old.labels) for old in recalled), loss)
