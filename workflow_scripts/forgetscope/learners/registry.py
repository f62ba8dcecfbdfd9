"""From settings to a learner."""

from typing import Any

from forgetscope import baselines
from forgetscope.config.learners import (
    CoresetVCLSettings,
    NetworkSettings,
    OwnLearner,
    OwnNetwork,
    SISettings,
    VCLSettings,
)
from forgetscope.config.study import Recipe
from forgetscope.learners.adapter import OneModel, learner_in
from forgetscope.learners.coreset_vcl import CoresetVCL
from forgetscope.learners.modules import ModuleNetwork, Trunk
from forgetscope.learners.networks import MLP, build_network
from forgetscope.learners.protocol import Learner
from forgetscope.learners.si import SI
from forgetscope.learners.stack import Shape
from forgetscope.learners.vcl import VCL
from forgetscope.streams import Stream

BASELINES = {
    "finetune": baselines.FineTuning,
    "ewc": baselines.EWC,
    "lwf": baselines.LwF,
    "replay": baselines.Replay,
    "agem": baselines.AGEM,
    "joint": baselines.Joint,
}


def build_learner(recipe: Recipe, image_shape: Shape, stream: Stream) -> Learner[Any]:
    """`stream` carries the seed, the device and the precision."""
    match recipe.learner, recipe.network:
        case SISettings() as si, OwnNetwork() as own:
            return SI(si, ModuleNetwork(Trunk(own, image_shape), stream), stream)
        case SISettings() as si, NetworkSettings() as network:
            return SI(si, build_network(network, image_shape), stream)
        case VCLSettings() as vcl, NetworkSettings() as mlp:
            return VCL(vcl, MLP(image_shape, mlp.dense_layers), stream)
        case CoresetVCLSettings() as coreset, NetworkSettings() as mlp:
            return CoresetVCL(coreset, MLP(image_shape, mlp.dense_layers), stream)
    learner, trunk = recipe.learner, Trunk(recipe.network, image_shape)
    if isinstance(learner, OwnLearner):
        return OneModel(learner_in(learner.plugin), learner.settings, trunk, stream, learner.plugin)
    return OneModel(
        BASELINES[learner.method], learner.model_dump(exclude={"method"}), trunk, stream
    )
