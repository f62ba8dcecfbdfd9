"""Settings of the built-in networks, and of a user's."""

from typing import Annotated, Literal

from pydantic import Field

from forgetscope.config.plugins import OwnSettings, UserFile
from forgetscope.config.section import Count, Section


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
