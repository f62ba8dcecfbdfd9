"""The figures as the report holds them, sorted into its sections."""

import base64
import io
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from forgetscope.config.figures import figure_of
from forgetscope.core.paths import StudyFolder

LARGEST_WEBP = 16_383  # pixels a side
SECTIONS = {"accuracy": "opening", "costs": "opening", "tuning": "tuning", "transfer": "transfer"}
Sections = dict[str, list[dict[str, Any]]]


def pictures_of(
    folder: StudyFolder, stems: Sequence[str], datasets: Sequence[str]
) -> dict[str, Sections]:
    """Return them by setting and section. Those of the whole study are under no name."""
    found: dict[str, Sections] = defaultdict(
        lambda: {s: [] for s in (*SECTIONS.values(), "others")}
    )
    for stem in stems:
        (kind, subject), section = figure_of(stem), SECTIONS.get(stem.partition("-")[0], "others")
        path = folder.existing("figure", stem=stem, extension="png")
        picture = _picture(path, kind.caption.format(subject))
        found[subject * (kind.each == "setting")][section].append(picture)
    for name in datasets:
        path = folder.existing("contact_sheet", dataset=name)
        found[""]["others"].append(_picture(path, f"The dataset {name}, as it was read."))
    return found


def _picture(path: Path, caption: str) -> dict[str, Any]:
    """Return a picture of 300 dpi as the page holds it: stored at 200, and shown at 120."""
    with Image.open(path) as file:
        image = file.convert("RGB")
    width, stored = image.width * 2 // 5, io.BytesIO()
    image.thumbnail((min(image.width * 2 // 3, LARGEST_WEBP), LARGEST_WEBP))
    image.save(stored, "webp", quality=85, method=2)
    source = "data:image/webp;base64," + base64.b64encode(stored.getvalue()).decode()
    return {"caption": caption, "source": source, "width": width}
