"""Checks of the groups, respondents and PSUs that waves have in common."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import stdtr

from surveypca.analysis.check import Check
from surveypca.analysis.comparison.aligned_waves import AlignedWaves
from surveypca.analysis.comparison.checks import NoCommonGroupsCheck, NoPanelOverlapCheck, RepeatedPsuCheck
from surveypca.analysis.scoring.scored_wave import ScoredWave
from surveypca.model.schema import Model


def check_sample_overlap(
    aligned_waves: AlignedWaves, model: Model, psus_recur: bool | None
) -> Iterator[tuple[str, Check]]:
    """Yield (wave name, check) pairs. A lack of overlap is usually caused by different spellings."""
    reference_wave = aligned_waves.reference_waves[0]
    keys = {
        wave.wave_name: wave.cluster_keys["key"]
        for wave in aligned_waves.waves
        if wave.panel_unit and wave.cluster_keys is not None
    }
    if len(keys) > 1:
        repeated_mask = pd.concat(keys).duplicated(keep=False)
    for wave in (wave for wave in aligned_waves.waves if wave is not reference_wave):
        for grouping, levels in wave.groups.items():
            if not np.minimum(levels.level_counts, reference_wave.groups[grouping].level_counts).any():
                yield wave.wave_name, NoCommonGroupsCheck(0, "warn", grouping, reference_wave.wave_name)
        if wave.panel_unit and not repeated_mask[wave.wave_name].any():
            yield wave.wave_name, NoPanelOverlapCheck(0, "warn", wave.panel_unit)
    if psus_recur is None and not reference_wave.panel_unit:
        for previous_wave, wave in pairwise(aligned_waves.waves):
            if check := _detect_repeated_psus(previous_wave, wave, model):
                yield wave.wave_name, check


def _detect_repeated_psus(previous_wave: ScoredWave, wave: ScoredWave, model: Model) -> Check | None:
    """Return a warning if the PSUs of `wave` appear to be those of `previous_wave`.

    Codes such as 1 and 2 occur in any survey, so the mean scores of PSUs with equal codes must also
    correlate.
    """
    if previous_wave.cluster_keys is None or wave.cluster_keys is None:
        return None
    current_means, previous_means = (
        _compute_psu_means(wave, wave.cluster_keys, model),
        _compute_psu_means(previous_wave, previous_wave.cluster_keys, model),
    )
    matched_psus = current_means.merge(previous_means, on=["key", "stratum"])
    degrees_of_freedom = len(matched_psus) - matched_psus["stratum"].nunique() - 1
    if len(matched_psus) < len(current_means) / 2 or degrees_of_freedom < 5:
        return None
    means = matched_psus[["mean_x", "mean_y"]]
    x, y = (means - means.groupby(matched_psus["stratum"]).transform("mean")).to_numpy().T
    correlation = min(float(x @ y / max(np.sqrt((x @ x) * (y @ y)), 1e-300)), 1 - 1e-12)
    p = stdtr(degrees_of_freedom, -correlation * np.sqrt(degrees_of_freedom / max(1 - correlation**2, 1e-12)))
    return (
        RepeatedPsuCheck(correlation, "warn", len(matched_psus), previous_wave.wave_name)
        if p < 0.01
        else None
    )


def _compute_psu_means(wave: ScoredWave, keys: pd.DataFrame, model: Model) -> pd.DataFrame:
    score = wave.scores[:, model.main_slice.start]
    weight, total = (
        np.bincount(wave.design.cluster_index, values, len(keys))
        for values in (wave.weights, wave.weights * score)
    )
    return keys[weight > 0].assign(mean=total[weight > 0] / weight[weight > 0])
