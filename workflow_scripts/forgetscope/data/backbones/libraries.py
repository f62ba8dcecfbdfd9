"""Loading a pretrained model through its library, and saying why that failed."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError
from torch import nn

from forgetscope.core.errors import UserError
from forgetscope.core.extras import require
from forgetscope.data.backbones.names import folder_of, on_the_hub
from forgetscope.runtime.out_of_memory import is_out_of_memory

FEWEST_WORDS = 3  # an empty tokeniser has up to two tokens beside its special ones


@contextmanager
def loading(subject: str, name: str | None = None) -> Iterator[None]:
    """Turn a library's or the network's error, which share no base, into a `UserError`."""
    is_on_the_hub = name and not folder_of(name)
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise
        reason = str(error).strip().partition("\n")[0][:200]
        fix = " Check its spelling. With no network, give a folder that holds it."
        failure = f"{subject} does not load ({type(error).__name__}: {reason})."
        raise UserError(failure + fix if is_on_the_hub else failure) from None


def is_timms(name: str) -> bool:
    """Say whether the model is timm's, whose config alone has an `architecture`."""
    folder, (repository, revision) = folder_of(name), on_the_hub(name)
    try:
        path = (
            folder / "config.json"
            if folder
            else Path(hf_hub_download(repository, "config.json", revision=revision))
        )
        return "architecture" in json.loads(path.read_bytes())
    except LocalEntryNotFoundError:  # there is no network, or no such model
        raise
    except (EntryNotFoundError, FileNotFoundError):
        return False


def check_vocabulary(tokenizer: Any) -> None:
    """Refuse the empty tokeniser that transformers makes up where a model's files lack one."""
    if not hasattr(tokenizer, "all_special_ids"):  # it is not one of transformers'
        return
    if len(tokenizer) - len(tokenizer.all_special_ids) < FEWEST_WORDS:
        raise UserError(
            f"'{tokenizer.name_or_path}' lacks its tokeniser, so the model would know no word. "
            "Add the files that were published with it, such as tokenizer.json."
        )


def timm_model(name: str, side: int | None) -> Any:
    """Return a model with no classifier, for images of this side or else of its own."""
    require("timm")
    import timm

    name = f"local-dir:{folder}" if (folder := folder_of(name)) else f"hf-hub:{name}"
    model = timm.create_model(name, pretrained=True, num_classes=0)
    check_side(model, side or 0)
    if side and model.pretrained_cfg.get("fixed_input_size"):  # a transformer, built for one size
        model = timm.create_model(name, pretrained=True, num_classes=0, img_size=side)
    return model


def check_side(model: nn.Module, *sides: int) -> None:
    """Refuse images that a model's patches do not tile, since it would drop their last rows."""
    first = next((part for part in model.modules() if isinstance(part, nn.Conv2d)), None)
    if first is None or first.kernel_size != first.stride or first.padding != (0, 0):
        return
    for side in (side for side in sides if side % first.stride[0]):
        below = side - side % (patch := first.stride[0])
        raise UserError(
            f"the model cuts images into patches of {patch} pixels, so at an image_size of {side} "
            f"it would not see their last {side - below} rows. Use {below or patch} or "
            f"{(below or patch) + patch}."
        )
