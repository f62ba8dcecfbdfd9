"""Settings of the networks and the built-in learners."""

from typing import Annotated, Literal

from pydantic import Field

from forgetscope.config.plugins import OwnSettings, UserFile
from forgetscope.config.section import Count, NonNegative, Positive, Real, Section, Whole


class NetworkSettings(Section):
    kind: Literal["mlp", "cnn"] = "mlp"
    hidden: Annotated[list[Count], Field(min_length=1)] | None = None

    @property
    def dense_layers(self) -> list[int]:
        return self.hidden or {"mlp": [256, 256], "cnn": [512]}[self.kind]


class OwnNetwork(Section):
    kind: Literal["own"] = "own"
    plugin: UserFile
    settings: OwnSettings


class SISettings(Section):
    method: Literal["si"] = "si"
    epochs: Count = 10
    batch_size: Count = 64
    learning_rate: Positive = 1e-3
    strength: NonNegative = 1
    damping: Positive = 1e-3


class VariationalSettings(Section):
    epochs: Count = 120
    learning_rate: Positive = 1e-3
    strength: NonNegative = 1
    initial_log_variance: Real = -6
    sampling: Literal["local", "weights"] = "local"
    weight_samples: Count = 10
    prediction_samples: Count = 100


class VCLSettings(VariationalSettings):
    method: Literal["vcl"] = "vcl"


class CoresetVCLSettings(VariationalSettings):
    method: Literal["coreset_vcl"] = "coreset_vcl"
    coreset_size: Count = 40
    coreset_selection: Literal["random", "k-center"] = "random"


class BaselineSettings(Section):
    """Those of forgetscope.baselines, which planning cannot import. A test keeps the two alike."""

    epochs: Count = 4
    batch_size: Count = 128
    learning_rate: Positive = 1e-3


class FineTuningSettings(BaselineSettings):
    method: Literal["finetune", "joint"] = "finetune"


class EWCSettings(BaselineSettings):
    method: Literal["ewc"] = "ewc"
    strength: NonNegative = 100
    fisher_samples: Count = 256


class LwFSettings(BaselineSettings):
    method: Literal["lwf"] = "lwf"
    strength: NonNegative = 1
    temperature: Positive = 2


class ReplaySettings(BaselineSettings):
    method: Literal["replay", "agem"] = "replay"
    memory_size: Whole = 1100


class OwnLearner(Section):
    method: Literal["own"] = "own"
    plugin: UserFile
    settings: OwnSettings


LearnerSettings = Annotated[
    SISettings
    | VCLSettings
    | CoresetVCLSettings
    | FineTuningSettings
    | EWCSettings
    | LwFSettings
    | ReplaySettings
    | OwnLearner,
    Field(discriminator="method"),
]

METHODS: dict[str, type[Section]] = {
    "si": SISettings,
    "vcl": VCLSettings,
    "coreset_vcl": CoresetVCLSettings,
    "finetune": FineTuningSettings,
    "ewc": EWCSettings,
    "lwf": LwFSettings,
    "replay": ReplaySettings,
    "agem": ReplaySettings,
    "joint": FineTuningSettings,
}
