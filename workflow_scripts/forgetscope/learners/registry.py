"""From settings to a learner."""

from typing import Any

from forgetscope.config.learners import CoresetVCLSettings, SISettings, VCLSettings
from forgetscope.config.study import Recipe
from forgetscope.learners.coreset_vcl import CoresetVCL
from forgetscope.learners.networks import MLP, build_network
from forgetscope.learners.protocol import Learner
from forgetscope.learners.si import SI
from forgetscope.learners.stack import Shape
from forgetscope.learners.vcl import VCL
from forgetscope.streams import Stream


def build_learner(recipe: Recipe, image_shape: Shape, stream: Stream) -> Learner[Any]:
    """`stream` carries the seed, the device and the precision."""
    network = build_network(recipe.network, image_shape)
    match recipe.learner, network:
        case SISettings() as si, _:
            return SI(si, network, stream)
        case VCLSettings() as vcl, MLP() as mlp:
            return VCL(vcl, mlp, stream)
        case CoresetVCLSettings() as coreset, MLP() as mlp:
            return CoresetVCL(coreset, mlp, stream)
    raise ValueError(f"{recipe.learner.method} cannot train a {recipe.network.kind}")
