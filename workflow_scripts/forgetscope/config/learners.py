"""Settings of the networks and the built-in learners."""

from typing import Annotated, Literal

from pydantic import Field

from forgetscope.config.section import Count, NonNegative, Positive, Real, Section


class NetworkSettings(Section):
    kind: Literal["mlp", "cnn"] = "mlp"
    hidden: Annotated[list[Count], Field(min_length=1)] | None = None

    @property
    def dense_layers(self) -> list[int]:
        return self.hidden or {"mlp": [256, 256], "cnn": [512]}[self.kind]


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


LearnerSettings = Annotated[
    SISettings | VCLSettings | CoresetVCLSettings, Field(discriminator="method")
]

METHODS: dict[str, type[Section]] = {
    "si": SISettings,
    "vcl": VCLSettings,
    "coreset_vcl": CoresetVCLSettings,
}
