"""Loading a backbone: through timm for images, and sentence-transformers for text.

Neither is allowed to run code that comes with a model.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from forgetscope.config.datasets import EXAMPLE_BACKBONES, BackboneSettings, Kind
from forgetscope.core.errors import UserError
from forgetscope.core.extras import require
from forgetscope.data.backbones.libraries import check_vocabulary, is_timms, loading, timm_model
from forgetscope.data.backbones.names import folder_of, on_the_hub
from forgetscope.data.pictures import Pixels

LIBRARY_FOR = {"images": "timm", "text": "sentence-transformers"}


class Backbone(NamedTuple):
    prepare: Callable[[Any], Any]  # one example, so that no batch holds whole photographs
    encode: Callable[[list[Any]], Tensor]  # those that were prepared, to float32 on the CPU
    width: int


def load_backbone(settings: BackboneSettings, kind: Kind, device: torch.device) -> Backbone:
    """Return the backbone, after downloading it if need be and trying it on one example."""
    if kind == "vectors":
        raise UserError("it holds vectors already. Remove the `backbone`.")
    if kind == "text" and settings.image_size:
        raise UserError("it holds text. Remove the backbone's `image_size`.")
    library = LIBRARY_FOR[kind]
    require(library)
    with loading(f"its backbone '{settings.name}'", settings.name):
        if (is_for_images := is_timms(settings.name)) != (kind == "images"):
            nature = "a timm model, for images" if is_for_images else "no timm model"
            raise UserError(
                f"it holds {kind}, but its backbone '{settings.name}' is {nature}. Name a "
                f"{library} model, such as {EXAMPLE_BACKBONES[kind]}."
            )
        if kind == "images":
            return _for_images(settings.name, settings.image_size, device)
        folder = folder_of(settings.name)
        return _for_text(*(str(folder), None) if folder else on_the_hub(settings.name), device)


def _for_images(name: str, side: int | None, device: torch.device) -> Backbone:
    import timm

    model = timm_model(name, side)
    model.to(device, memory_format=torch.channels_last).eval().requires_grad_(False)
    config = timm.data.resolve_model_data_config(model)
    channels, *sides = config["input_size"]
    # The whole of a square image, and the central square of any other.
    framing = {"input_size": (channels, *([side] * 2 if side else sides)), "crop_pct": 1.0}
    transform = timm.data.create_transform(**config | framing)

    def prepare(pixels: Pixels) -> Any:
        image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        return transform(image.convert("L" if channels == 1 else "RGB"))

    def encode(images: list[Tensor]) -> Tensor:
        vectors: Tensor = model(torch.stack(images).to(device, memory_format=torch.channels_last))
        return vectors.flatten(1).float().cpu()

    return Backbone(prepare, encode, encode([prepare(np.zeros((8, 8, 3), np.uint8))]).shape[1])


def _for_text(name: str, revision: str | None, device: torch.device) -> Backbone:
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    logging.disable_progress_bar()
    model = SentenceTransformer(
        name, revision=revision, device=str(device), trust_remote_code=False
    ).float()
    check_vocabulary(model.tokenizer)

    def encode(texts: Sequence[str]) -> Tensor:
        vectors: Tensor = model.encode(list(texts), convert_to_tensor=True, show_progress_bar=False)
        return vectors.cpu()

    return Backbone(str, encode, encode(["text"]).shape[1])
