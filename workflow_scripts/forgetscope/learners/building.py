"""From a recipe to a learner."""

from typing import Any, cast

from forgetscope.config.methods import OwnLearner
from forgetscope.config.networks import OwnNetwork
from forgetscope.config.study import Recipe
from forgetscope.learners.adapter import OneModel, learner_in
from forgetscope.learners.interface import Learner
from forgetscope.learners.protocol import StackLearner
from forgetscope.networks.architecture import Architecture, Shape
from forgetscope.networks.modules import ModuleNetwork, Trunk
from forgetscope.networks.stacked import CNN, MLP, Network
from forgetscope.runtime.plugins import built_in
from forgetscope.runtime.streams import Stream


def build_learner(recipe: Recipe, image_shape: Shape, stream: Stream) -> StackLearner[Any]:
    """`stream` carries the seed, the device and the precision."""
    entry, network = recipe.learner, recipe.network
    if isinstance(entry, OwnLearner):
        kind, trunk = learner_in(entry.plugin, recipe.scenario), Trunk(network, image_shape)
        return OneModel(kind, entry.settings, trunk, stream, recipe.scenario, entry.plugin)
    method = built_in(recipe.method.code)
    if issubclass(method, Learner):
        settings = entry.model_dump(exclude={"method"})
        return OneModel(method, settings, Trunk(network, image_shape), stream, recipe.scenario)
    if isinstance(network, OwnNetwork):
        stacked: Network = ModuleNetwork(Trunk(network, image_shape), stream)
    else:
        stacked = (CNN if network.kind == "cnn" else MLP)(Architecture.of(network, image_shape))
    return cast(StackLearner[Any], method(entry, stacked, stream))
