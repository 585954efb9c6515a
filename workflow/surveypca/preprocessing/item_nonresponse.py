"""The choice of a missing-data method, and the rows that each method fits."""

import numpy as np

from surveypca.config.analysis import MissingDataMethod
from surveypca.config.wave_spec import WaveSpec
from surveypca.stats.survey.sample import Vector

# `auto` fits the complete cases if they are at least this proportion of the scorable rows.
MIN_COMPLETE_PROPORTION = 0.9
TOO_FEW_ITEMS_REASON = "answered too few items"


def choose_missing_method(spec: WaveSpec, is_scorable: Vector, is_complete: Vector) -> MissingDataMethod:
    """Return `spec.missing`, with `auto` resolved. `is_scorable` marks usable rows that meet `min_answered`."""
    if spec.missing != "auto":
        return spec.missing
    if np.count_nonzero(is_scorable & is_complete) >= MIN_COMPLETE_PROPORTION * np.count_nonzero(is_scorable):
        return "partial"
    return "em" if spec.supports_em else "pairwise"


def get_nonresponse_masks(method: str, has_min_answered: Vector, is_complete: Vector) -> dict[str, Vector]:
    """Return the rows that `method` excludes from the fit, by reason."""
    if method == "pairwise":
        return {}
    return {TOO_FEW_ITEMS_REASON: ~has_min_answered} if method == "em" else {"skipped an item": ~is_complete}
