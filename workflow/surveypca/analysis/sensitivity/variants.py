"""Variants of an analysis, each reversing one of the study's row-selection or weighting settings."""

from dataclasses import dataclass, field, replace

import numpy as np

from surveypca.preprocessing.clean_wave import CleanWave
from surveypca.stats.survey.sample import Sample


@dataclass(frozen=True)
class AnalysisVariant:
    name: str
    # Keyword arguments that override the wave's row filter.
    cleaning_overrides: dict[str, str] = field(default_factory=dict)
    is_unweighted: bool = False
    is_fit_weighted: bool = False  # reverses `analysis.weighted: false`

    def select_sample(self, wave: CleanWave) -> Sample:
        """Return the sample to fit under this variant: `wave.sample` itself if its moments are unchanged."""
        if self.is_fit_weighted:
            return wave.apply_fit_weighting(True).sample
        if self.is_unweighted and wave.sample.is_weighted:
            return replace(wave.sample, weights=np.ones(wave.sample.row_count))
        included_mask = wave.get_included_mask(**self.cleaning_overrides)
        if not np.array_equal(included_mask, wave.analysed_mask):
            return wave.full_sample.select_rows(included_mask)
        is_reestimated = "missing" in self.cleaning_overrides and wave.sample.has_missing
        return replace(wave.sample) if is_reestimated else wave.sample


def list_variants(wave: CleanWave) -> list[AnalysisVariant]:
    variants = []
    for name in ("outliers", "straight_liners"):
        alternative, action_label = (
            ("flag", "kept") if getattr(wave.spec.cleaning, name) == "drop" else ("drop", "dropped")
        )
        if not (name == "straight_liners" and alternative == "drop" and wave.is_checklist):
            variants.append(AnalysisVariant(f"{name.replace('_', '-')} {action_label}", {name: alternative}))
    if np.ptp(wave.weights[wave.analysed_mask]):
        variants.append(AnalysisVariant("unweighted", is_unweighted=True))
        if not wave.spec.is_fit_weighted:
            variants.append(AnalysisVariant("weighted fit", is_fit_weighted=True))
    return [
        *variants,
        *(AnalysisVariant(name, {"missing": name}) for name in _list_missing_alternatives(wave)),
    ]


def _list_missing_alternatives(wave: CleanWave) -> list[str]:
    complete_count = np.count_nonzero(wave.complete_mask & wave.analysed_mask)
    if wave.missing_method == "em":
        # A fit to a small minority of the rows would differ by sampling error alone.
        return ["listwise" if complete_count >= wave.respondent_count / 2 else "pairwise"]
    if wave.missing_method == "pairwise":
        return ["listwise"] if complete_count else []
    return ["pairwise"]
