"""The per-wave input to the comparison and postestimation stages."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surveypca import limits
from surveypca.analysis.check import Check, get_severity
from surveypca.analysis.comparison.checks import (
    ConstantItemsCheck,
    EmptyCategoriesCheck,
    MissingGroupCheck,
    MissingItemsCheck,
    UnseenCategoriesCheck,
)
from surveypca.analysis.comparison.item_means import FULL_SAMPLE, Domain, ItemMeans
from surveypca.analysis.invariance.waves_and_groups import InvarianceSummary
from surveypca.analysis.scoring.scored_wave import ScoredWave
from surveypca.model.schema import Model
from surveypca.preprocessing.clean_wave import CleanWave
from surveypca.stats.survey.sample import Matrix, Vector

MIN_EXPECTED_COUNT = 10  # minimum expected count for reporting an empty category


@dataclass(frozen=True)
class WaveSummary:
    scored_wave: ScoredWave
    item_means: ItemMeans
    invariance_by_domain: dict[Domain, InvarianceSummary]
    # Score coefficients by variant, if this wave alone is the baseline.
    refit_coefficients: dict[str, Matrix]
    checks: list[Check]
    item_count: int  # number of items administered

    @property
    def invariance_severity(self) -> str | None:
        """The severity of noninvariance against the baseline, or None if this wave is the baseline."""
        return (
            self.invariance_by_domain[FULL_SAMPLE].severity
            if FULL_SAMPLE in self.invariance_by_domain
            else None
        )


def _find_empty_categories(wave: CleanWave, model: Model, usable_mask: Vector) -> list[str]:
    """Return the empty categories whose baseline proportion predicts at least `MIN_EXPECTED_COUNT` rows."""
    empty_categories = []
    for item in wave.responses.categories:
        category_counts = np.array(list(wave.responses.count_categories(item, usable_mask).values()))
        occupied_indices = wave.responses.get_category_columns(item, model.columns)[category_counts > 0]
        empty_categories += [
            column.name
            for index, column in enumerate(model.columns)
            if column.item == item
            and index not in occupied_indices
            and column.mean * category_counts.sum() >= MIN_EXPECTED_COUNT
        ]
    return empty_categories


def check_wave_coverage(wave: CleanWave, scored_wave: ScoredWave, model: Model) -> Iterator[Check]:
    """Yield checks of item, category and group coverage. `wave` has its own categories, not the model's."""
    for (grouping, level), unadministered in scored_wave.unadministered.items():
        inestimable_scores = [
            name
            for name in model.reported_score_names
            if unadministered.inestimable_mask[model.score_names.index(name)]
        ]
        yield MissingItemsCheck(
            len(unadministered.items),
            "warn",
            unadministered.items,
            len(model.items),
            grouping,
            level,
            inestimable_scores,
        )
    fitted_items = {column.item for column in wave.columns}
    if constant_items := [item for item in wave.responses.items if item not in fitted_items]:
        yield ConstantItemsCheck(len(constant_items), "warn", constant_items)
    usable_mask, unseen_by_item = ~np.logical_or.reduce(list(wave.unusable_masks.values())), {}
    for item in wave.responses.categories:
        column_indices = wave.responses.get_category_columns(item, model.columns)
        counts = zip(wave.responses.count_categories(item, usable_mask).items(), column_indices, strict=True)
        if unseen_counts := {
            name: respondent_count
            for (name, respondent_count), column_index in counts
            if column_index < 0 and respondent_count
        }:
            unseen_by_item[item] = unseen_counts
    if unseen_by_item:
        yield UnseenCategoriesCheck(
            sum(sum(unseen_counts.values()) for unseen_counts in unseen_by_item.values()),
            "warn",
            unseen_by_item,
        )
    if empty_categories := _find_empty_categories(wave, model, usable_mask):
        yield EmptyCategoriesCheck(len(empty_categories), "warn", empty_categories)
    for name, levels in scored_wave.groups.items():
        small_level_counts = levels.level_counts[
            (levels.level_counts > 0) & (levels.level_counts < limits.MIN_GROUP_SIZE)
        ]
        row_count, missing_count = len(levels.level_indices), int(np.count_nonzero(levels.level_indices < 0))
        if missing_count or len(small_level_counts):
            yield MissingGroupCheck(
                missing_count,
                get_severity(missing_count + small_level_counts.sum() > 0.2 * row_count),
                name,
                row_count,
                len(small_level_counts),
                int(small_level_counts.sum()),
            )
