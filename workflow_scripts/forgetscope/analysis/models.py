"""Which of the two models predicts a cell's errors, and fitting that of few runs."""

from collections.abc import Sequence
from typing import Literal

import pandas as pd

from forgetscope.analysis.order_design import propose_orders
from forgetscope.analysis.order_model import OrderModel
from forgetscope.config.methods import ImportedRuns
from forgetscope.config.schema import DesignSettings
from forgetscope.config.sets import FEWEST_SEQUENCES, SAMPLED
from forgetscope.config.study import Cell, Study
from forgetscope.core.errors import UserError, at_key
from forgetscope.core.tables import matching
from forgetscope.tasks.pool import Pool

NOTHING_TO_PREDICT = (
    f"the predictor needs a cell with runs of {FEWEST_SEQUENCES} or more sequences, whose order is "
    "known."
)


def model_for(study: Study, cell: Cell) -> Literal["properties", "orders"] | None:
    """The ridge on properties needs listed tasks, and each task's error on `random` sequences."""
    if isinstance(entry := cell.recipe.learner, ImportedRuns):
        return "orders" if entry.orders >= FEWEST_SEQUENCES else None
    is_listed = cell.is_ours and not study.datasets[cell.dataset].has_class_orders
    if is_listed and cell.sizes.get("random", 0) >= FEWEST_SEQUENCES:
        return "properties"
    imported = (own for own in study.cells if own.is_imported and own.setting == cell.setting)
    sizes = [size for name, size in cell.sizes.items() if name in SAMPLED]
    is_beside = "imported" in cell.sizes and any(model_for(study, own) for own in imported)
    return "orders" if is_beside or max(sizes, default=0) >= FEWEST_SEQUENCES else None


def check_shaping(study: Study, cells: Sequence[Cell], settings: DesignSettings) -> None:
    """The model of few runs proposes sequences like those that were run."""
    if cells and all(model_for(study, cell) == "orders" for cell in cells):
        for key in (key for key in ("length", "task_set") if getattr(settings, key)):
            raise UserError(
                f"design.{key}: these cells are predicted from their orders alone, and so only for "
                "sequences like those that they ran. Remove the key."
            )


def order_model(measures: pd.DataFrame, cell: Cell, pool: Pool) -> OrderModel:
    """On all the cell's runs that the leaderboard has."""
    own = matching(measures, **cell.names)
    runs = own[own["set"].isin(SAMPLED)].drop_duplicates(["sequence", "seed"])
    errors = runs.groupby("sequence")["final_error"].agg(list)
    with at_key(f"{cell.setting}/{cell.algorithm}"):
        return OrderModel({pool.order(str(text)): values for text, values in errors.items()})


def proposed_for(cell: Cell, model: OrderModel, settings: DesignSettings) -> pd.DataFrame:
    """Our own cells need no `next` orders: they can simply train more."""
    proposed = propose_orders(model, settings.count, settings.seed)
    return proposed[proposed["label"] != "next"] if cell.is_ours else proposed
