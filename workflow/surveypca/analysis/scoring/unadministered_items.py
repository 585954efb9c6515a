"""Items not administered to a wave or group, and the scores that are inestimable as a result."""

from dataclasses import dataclass

import numpy as np

from surveypca import limits
from surveypca.model.schema import Model
from surveypca.preprocessing.categorical import CategoricalVariable
from surveypca.stats.survey.sample import Matrix, Vector, get_missing_mask

UNADMINISTERED_MISSING_RATE = 0.95  # nonresponse rate in a group from which an item counts as unadministered


@dataclass(frozen=True)
class UnadministeredItems:
    items: list[str]
    inestimable_mask: Vector  # over `Model.score_names`; these scores are not reported


def find_unadministered_items(model: Model, unadministered_mask: Vector) -> UnadministeredItems:
    """Return the items of the model's columns in `unadministered_mask`, and the scores that require them."""
    items = dict.fromkeys(model.columns[index].item for index in np.flatnonzero(unadministered_mask))
    return UnadministeredItems(list(items), model.get_inestimable_mask(unadministered_mask))


def find_unadministered_by_level(
    model: Model,
    responses: Matrix,
    row_indices: Vector,
    levels: CategoricalVariable,
    complete_mask: Vector,
    wave_unadministered_mask: Vector,
) -> dict[str, UnadministeredItems]:
    """Return, by level name, the unadministered items of levels that lack more columns than the wave.

    `levels` and `complete_mask` are aligned with `row_indices`.
    """
    items_by_level, complete_counts = {}, levels.select_rows(complete_mask).level_counts
    for level_index in np.flatnonzero(
        (levels.level_counts >= limits.MIN_GROUP_SIZE)
        & (complete_counts <= (1 - UNADMINISTERED_MISSING_RATE) * levels.level_counts)
    ):
        unadministered_mask = (
            get_missing_mask(responses[row_indices[levels.level_indices == level_index]]).mean(axis=0)
            >= UNADMINISTERED_MISSING_RATE
        )
        if (unadministered_mask & ~wave_unadministered_mask).any():
            items_by_level[levels.names[level_index]] = find_unadministered_items(model, unadministered_mask)
    return items_by_level
