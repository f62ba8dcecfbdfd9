"""RanPAC (McDonnell, Gong, Parvaneh, Abbasnejad and van den Hengel 2023), on frozen features.

    features   h = ReLU(xW), for a fixed W of standard normal values
    weights    (HᵀH + λI)⁻¹HᵀY with a free bias, for λ = penalty × the mean of ‖h‖²

The original may also adapt its backbone on the first task, and chooses λ anew on each. Here neither
happens, so the last model does not depend on the order.
"""

import functools

from torch import Tensor

from forgetscope.config.methods import RanPACSettings
from forgetscope.methods.ridge import Ridge
from forgetscope.runtime.streams import Stream


class RanPAC(Ridge):
    def __init__(self, settings: RanPACSettings, _: object, stream: Stream) -> None:
        super().__init__(settings)
        self.projection = functools.cache(
            lambda width: stream.at("projection").normal((width, settings.units))
        )

    def features(self, images: Tensor) -> Tensor:
        vectors = images.flatten(1)
        return (vectors @ self.projection(vectors.shape[1])).relu_()

    def strength(self, gram: Tensor) -> Tensor:
        return self.penalty * gram.diagonal()[:-1].sum() / gram[-1, -1]
