"""The table of methods: all that is known of one without importing it, and with it PyTorch.

Settings are plain classes, so that a `forgetscope.Learner` can inherit them as its own.
"""

from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, SerializeAsAny, create_model

from forgetscope.config.plugins import OwnSettings, UserFile
from forgetscope.config.section import Count, NonNegative, Positive, Real, Section, Whole


class SISettings:
    epochs: Count = 10
    batch_size: Count = 64
    learning_rate: Positive = 1e-3
    strength: NonNegative = 1
    damping: Positive = 1e-3


class VCLSettings:
    epochs: Count = 120
    learning_rate: Positive = 1e-3
    strength: NonNegative = 1
    initial_log_variance: Real = -6
    sampling: Literal["local", "weights"] = "local"
    weight_samples: Count = 10
    prediction_samples: Count = 100


class CoresetVCLSettings(VCLSettings):
    coreset_size: Count = 40
    coreset_selection: Literal["random", "k-center"] = "random"


class FineTuningSettings:
    epochs: Count = 4
    batch_size: Count = 128
    learning_rate: Positive = 1e-3


class EWCSettings(FineTuningSettings):
    strength: NonNegative = 100
    fisher_samples: Count = 256


class LwFSettings(FineTuningSettings):
    strength: NonNegative = 1
    temperature: Positive = 2


class ReplaySettings(FineTuningSettings):
    memory_size: Whole = 1100


class NCMSettings:
    pass


class RidgeSettings:
    penalty: Positive = 1


class Method(NamedTuple):
    title: str
    code: str  # its class in this package: a `Learner`, or a `StackLearner`
    settings: type
    revision: int = 0  # raise it with any change to this method's results
    kernels: bool = False  # it is quicker with a C compiler
    mlp_only: bool = False
    widest_input: int | None = None  # in values
    holds_back: str | None = None  # the setting that says how many of a task's images
    # The rest is for the cost of a job. The defaults allow for keeping, and using, earlier tasks.
    passes: Callable[[Any], int] = lambda settings: 3  # of each batch through the network
    copies: int = 5  # of the weights, in a model's state
    full_batch: bool = False  # each step takes the whole task
    plain_first_fit: bool = False  # before a sequence's first task, which costs one more model


_VCL = Method("VCL", "methods.vcl:VCL", VCLSettings, kernels=True, mlp_only=True)._replace(
    passes=lambda settings: 2 if settings.sampling == "local" else settings.weight_samples,
    copies=1,
    full_batch=True,
    plain_first_fit=True,
)
# In the order in which results show them.
METHODS = {
    "si": Method("SI", "methods.si:SI", SISettings, kernels=True, passes=lambda _: 1, copies=1),
    "vcl": _VCL,
    "coreset_vcl": _VCL._replace(
        title="Coreset VCL",
        code="methods.coreset_vcl:CoresetVCL",
        settings=CoresetVCLSettings,
        holds_back="coreset_size",
    ),
    "finetune": Method("Fine-tuning", "baselines:FineTuning", FineTuningSettings),
    "ewc": Method("EWC", "baselines:EWC", EWCSettings),
    "lwf": Method("LwF", "baselines:LwF", LwFSettings),
    "replay": Method("Replay", "baselines:Replay", ReplaySettings),
    "agem": Method("A-GEM", "baselines:AGEM", ReplaySettings),
    "joint": Method("Joint", "baselines:Joint", FineTuningSettings),
    "ncm": Method("Nearest mean", "methods.ncm:NearestMean", NCMSettings, passes=lambda _: 1),
    "ridge": Method("Ridge", "methods.ridge:Ridge", RidgeSettings, widest_input=4096),
}
OWN = Method("", "", object)  # what is assumed of a user's learner


class MethodEntry(Section):
    """A method's name, and in each subclass its settings."""

    method: str


class OwnLearner(MethodEntry):
    method: Literal["own"] = "own"
    plugin: UserFile
    settings: OwnSettings


ENTRIES: dict[str, type[MethodEntry]] = {
    name: create_model(name, __base__=(method.settings, MethodEntry))
    for name, method in METHODS.items()
}


def _typed(given: Any) -> Any:
    return ENTRIES.get(given["method"], OwnLearner)(**given) if isinstance(given, dict) else given


AnyMethod = Annotated[SerializeAsAny[MethodEntry], BeforeValidator(_typed)]
