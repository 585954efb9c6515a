"""Group differences: contrasts, effect sizes and discriminant analysis."""

import numpy as np
from pandera.typing import DataFrame

from surveypca import limits
from surveypca.analysis.comparison.aligned_waves import AlignedWaves
from surveypca.analysis.comparison.multiple_testing import adjust_p_values
from surveypca.analysis.comparison.tables import EtaSquaredTable, GroupContrastsTable
from surveypca.analysis.comparison.trend import WaveMeans, estimate_baseline_mean
from surveypca.analysis.postestimation.tables import ConfusionMatrixTable, DiscriminantTable
from surveypca.analysis.scoring.scored_wave import ScoredWave
from surveypca.analysis.table_schema import concat_frames, to_long_frame
from surveypca.errors import InputError
from surveypca.model.schema import Model
from surveypca.preprocessing.categorical import find_reference_level
from surveypca.stats.discriminant import predict_groups_out_of_fold
from surveypca.stats.survey.domain_means import DomainMeans, run_rao_scott_test

MAX_DISCRIMINANT_ROWS = 200_000


def estimate_eta_squared(
    aligned_waves: AlignedWaves, wave: ScoredWave, model: Model, means: dict[str, DomainMeans]
) -> DataFrame[EtaSquaredTable] | None:
    """Return η² and a test of equal means per grouping and score. `means` is this wave's, by grouping."""
    frames = []
    for grouping, levels in wave.groups.items():
        if np.count_nonzero(levels.level_counts) > 1:
            differences = run_rao_scott_test(
                wave.scores,
                wave.weights,
                levels.level_indices,
                means[grouping],
                aligned_waves.get_replication(wave),
            )
            axes = {"grouping": [grouping], "component": model.score_names}
            frames.append(
                to_long_frame(
                    axes,
                    eta_squared=differences.adjusted_eta_squared,
                    eta_squared_raw=differences.eta_squared,
                    p=differences.p_value,
                )
            )
    if not frames:
        return None
    table = concat_frames(
        [
            frame[frame["component"].isin(model.reported_score_names) & frame["eta_squared_raw"].notna()]
            for frame in frames
        ]
    )
    return EtaSquaredTable.from_frame(
        table, wave=wave.wave_name, p_holm=adjust_p_values(table, "p", model).to_numpy()
    )


def estimate_contrasts(
    aligned_waves: AlignedWaves, model: Model, means: WaveMeans
) -> DataFrame[GroupContrastsTable] | None:
    """Return each level's contrasts with the reference level of its grouping in the wave."""
    frames = []
    for grouping, levels in aligned_waves.groupings.items():
        baseline = estimate_baseline_mean(aligned_waves, model, means, grouping)
        for wave_name, wave_means in means[grouping].items():
            if np.count_nonzero(wave_means.respondent_counts) < 2:
                continue
            reference_index = find_reference_level(wave_means.respondent_counts)
            other_indices = [
                index for index in np.flatnonzero(wave_means.respondent_counts) if index != reference_index
            ]
            difference = wave_means.estimate[other_indices] - wave_means.estimate[[reference_index]]
            columns = difference.to_columns("difference")
            if baseline and aligned_waves.baseline_names != [wave_name]:
                columns |= (difference - (baseline[other_indices] - baseline[[reference_index]])).to_columns(
                    "change", "change_"
                )
            table = to_long_frame(
                {"group": [levels[index] for index in other_indices], "component": model.score_names},
                **columns,
            )
            table = table[table["component"].isin(model.reported_score_names)]
            frames.append(
                GroupContrastsTable.from_frame(
                    table,
                    wave=wave_name,
                    grouping=grouping,
                    reference=levels[reference_index],
                    p_holm=adjust_p_values(table, "p", model).to_numpy(),
                )
            )
    if not frames:
        return None
    table = concat_frames(frames)
    return GroupContrastsTable.from_frame(
        table, change_p_holm=adjust_p_values(table, "change_p", model, "grouping")
    )


def run_discriminant_analysis(
    aligned_waves: AlignedWaves, model: Model
) -> tuple[DataFrame[DiscriminantTable], DataFrame[ConfusionMatrixTable]]:
    reference_wave, seed = aligned_waves.reference_waves[0], aligned_waves.settings.seed
    levels = next(iter(reference_wave.groups.values()))
    # A smaller class cannot be represented in every cross-validation fold.
    eligible_mask = np.append(levels.level_counts >= limits.MIN_GROUP_SIZE, False)[levels.level_indices]
    row_indices = np.sort(
        np.random.default_rng(seed).permutation(np.flatnonzero(eligible_mask))[:MAX_DISCRIMINANT_ROWS]
    )
    observed_levels, group_indices = np.unique(levels.level_indices[row_indices], return_inverse=True)
    weights, cluster_indices = (
        reference_wave.weights[row_indices],
        reference_wave.design.cluster_index[row_indices],
    )
    if len(observed_levels) < 2 or cluster_indices.min() == cluster_indices.max():
        raise InputError(
            f"`discriminant` requires two groups of at least {limits.MIN_GROUP_SIZE} respondents "
            "and more than one PSU; change the first grouping, or remove `discriminant`"
        )
    predicted_groups = predict_groups_out_of_fold(
        reference_wave.scores[row_indices, model.main_slice], weights, group_indices, cluster_indices, seed
    )
    confusion_matrix = np.bincount(
        group_indices * len(observed_levels) + predicted_groups, weights, len(observed_levels) ** 2
    ).reshape(len(observed_levels), -1)
    group_weights, names = confusion_matrix.sum(axis=1), [levels.names[index] for index in observed_levels]
    accuracy_table = to_long_frame(
        {"wave": [reference_wave.wave_name]},
        respondents=len(row_indices),
        accuracy=np.trace(confusion_matrix) / group_weights.sum(),
        chance=group_weights.max() / group_weights.sum(),
        balanced_accuracy=(np.diag(confusion_matrix) / group_weights).mean(),
        balanced_chance=1 / len(observed_levels),
    )
    confusion_table = to_long_frame(
        {"group": names, "predicted": names}, share=confusion_matrix / group_weights[:, None]
    )
    return DiscriminantTable.from_frame(accuracy_table), ConfusionMatrixTable.from_frame(
        confusion_table, wave=reference_wave.wave_name
    )
