"""The cells whose method has changed since each archive format. `verify` compares all other cells."""

from functools import partial

from surveypca.analysis.study_results import StudyResults
from surveypca.archive import change_filters as filters
from surveypca.archive.compare import (
    MODEL_FILE_NAME,
    RESAMPLED_COLUMN_PATTERN,
    LegacyComparisonRules,
    MethodChange,
)

FORMAT_1_KEY_COLUMNS = {
    "beside_eigenvalues": ["wave", "matrix", "component"],
    "beside_loadings": ["wave", "matrix", "item", "component"],
    "checks": ["wave", "check"],
    "communalities": ["wave", "item"],
    "component_correlations": ["wave", "component", "other"],
    "confusion": ["wave", "group", "predicted"],
    "correlations": ["wave", "item", "other"],
    "discriminant": ["wave"],
    "distributions": ["wave", "item", "answer"],
    "drift": ["wave", "item", "check"],
    "drivers": ["wave", "component", "item"],
    "eigenvalues": ["wave", "component"],
    "group_variance": ["wave", "component"],
    "items": ["wave", "item"],
    "linearity": ["wave", "predictor", "response"],
    "loadings": ["wave", "item", "component"],
    "missing": ["wave", "item", "reason"],
    "plane_recovery": ["noise", "points", "matrix"],
    "regression": ["wave", "term"],
    "retention": ["wave", "rule"],
    "rotation": ["wave", "component"],
    "sample": ["wave", "step"],
    "segment_centres": ["segment", "component"],
    "segment_choice": ["k"],
    "segment_profiles": ["segment", "item"],
    "segment_shares": ["wave", "group", "segment"],
    "sensitivity": ["wave", "variant", "component"],
    "stability": ["respondents", "component"],
    "trend": ["wave", "group", "component"],
}
FORMAT_2_KEY_COLUMNS = FORMAT_1_KEY_COLUMNS | {
    "contrasts": ["wave", "grouping", "group", "component"],
    "eigenvalue_blocks": ["wave", "first"],
    "group_drift": ["wave", "grouping", "group", "item", "check"],
    "group_variance": ["wave", "grouping", "component"],
    "item_analysis": ["wave", "subscale", "item"],
    "model_fit": ["wave", "statistic"],
    "quantile_profiles": ["wave", "quantile", "item"],
    "quantiles": ["wave", "grouping", "group", "quantile"],
    "regression": ["wave", "regression", "term"],
    "reliability": ["wave", "subscale", "statistic"],
    "robustness": ["wave", "grouping", "component", "variant"],
    "segment_shares": ["wave", "grouping", "group", "segment"],
    "sensitivity": ["wave", "variant", "extraction", "component"],
    "supplementary": ["wave", "variable", "component"],
    "trend": ["wave", "grouping", "group", "component"],
}
KEY_COLUMNS = {1: FORMAT_1_KEY_COLUMNS, 2: FORMAT_2_KEY_COLUMNS}
RENAMED_COLUMNS = {1: {"group_variance": {"eta_squared": "eta_squared_raw"}}}  # η² is now bias-corrected


def build_comparison_rules(format_version: int, results: StudyResults) -> LegacyComparisonRules:
    """Return the rules for comparing an archive of `format_version` with its rerun, `results`."""
    changes = [
        change
        for first_format, last_format in METHOD_CHANGES
        if first_format <= format_version <= last_format
        for change in METHOD_CHANGES[first_format, last_format]
        if change.study_filter is None or change.study_filter(results)
    ]
    return LegacyComparisonRules(
        KEY_COLUMNS[format_version], RENAMED_COLUMNS.get(format_version, {}), changes, results
    )


RANDOM_DRAWS = "thresholds and borderline counts of parallel analysis, whose random draws changed"
STRAIGHT_LINING = "straight-lining, which is no longer checked for binary items"
OBLIQUE_VARIANCE = "oblique components' proportions of variance, which are now additive"
CONVERGENCE = "rotated results beyond 4 decimals, because the convergence tolerance is now tighter"
DRIFT_VERDICTS = "drift verdicts, whose null distribution changed"
ANCHOR_ITEMS = "DIF, which is now tested only against anchor items on the item's own factor"
POOLED_LOADINGS = "DIF between groups, which now uses their pooled loadings"
FACTOR_COUNT = "the automatic number of factors, which now follows the salient-loadings rule"
WITHHELD_ROWS = "results from which a few respondents were withheld, and no longer are"

# By the first and the last archive format that used the earlier method.
METHOD_CHANGES: dict[tuple[int, int], list[MethodChange]] = {
    (1, 1): [
        MethodChange(
            "standard errors, intervals and p-values, whose methods were corrected",
            ".*",
            RESAMPLED_COLUMN_PATTERN,
        ),
        MethodChange(
            "the checks `alpha` and `separation`, which were redefined",
            "checks",
            row_filter=filters.match_values(check=["alpha", "separation"]),
        ),
        MethodChange(RANDOM_DRAWS, "eigenvalues", "threshold"),
        MethodChange(RANDOM_DRAWS, MODEL_FILE_NAME, r"noise_eigenvalues\..*"),
        MethodChange(RANDOM_DRAWS, "sensitivity", "above_noise", filters.match_count_off_by_one),
        MethodChange(
            RANDOM_DRAWS,
            "retention",
            "components",
            filters.match_borderline_waves(rule=["parallel analysis"]),
        ),
        MethodChange(RANDOM_DRAWS, "checks", "verdict", filters.match_borderline_waves(check=["components"])),
        MethodChange(
            STRAIGHT_LINING,
            "checks",
            ".*",
            filters.match_values(check=["straight_liners"]),
            filters.has_only_binary_items,
        ),
        MethodChange(
            STRAIGHT_LINING,
            "sensitivity",
            ".*",
            filters.match_values(variant=["straight-liners dropped"]),
            filters.has_only_binary_items,
        ),
        MethodChange(
            "segment item means, which now impute missing responses",
            "segment_profiles",
            "mean|standardised",
            study_filter=lambda results: results.study.analysis.missing == "pairwise",
        ),
        MethodChange(
            "drift in loadings and means, which is now measured on Pearson correlations",
            "drift",
            "value",
            filters.match_values(check=["congruence", "direction", "loading", "shift"]),
            lambda results: results.model.matrix != "correlation",
        ),
        MethodChange(DRIFT_VERDICTS, "drift", "verdict"),
        MethodChange(DRIFT_VERDICTS, "drift", "value", filters.match_values(check=["overall"])),
        MethodChange(DRIFT_VERDICTS, ".*", "comparable"),
        MethodChange(
            "η², which now includes groups of under 10",
            "group_variance",
            "eta_squared",
            study_filter=filters.has_small_first_group,
        ),
        MethodChange(
            OBLIQUE_VARIANCE,
            "rotation|sensitivity",
            "proportion|eigenvalue",
            filters.match_rotated_components,
            filters.is_oblique,
        ),
        MethodChange(
            OBLIQUE_VARIANCE, MODEL_FILE_NAME, r"components\.\d+\.variance", study_filter=filters.is_oblique
        ),
        MethodChange(
            CONVERGENCE, "regression|segment_.*|discriminant|drift", ".*", None, filters.is_rotated, 1e-4
        ),
        MethodChange(
            CONVERGENCE,
            "|".join(FORMAT_1_KEY_COLUMNS),
            ".*",
            filters.match_rotated_components,
            filters.is_rotated,
            1e-4,
        ),
        MethodChange(CONVERGENCE, MODEL_FILE_NAME, r"components\..*", None, filters.is_rotated, 1e-4),
    ],
    (1, 2): [
        MethodChange("sentences, which were reworded", ".*", "sentence"),
        MethodChange(
            "segments, because k-means now keeps the outliers in a segment of under 10",
            "segment_.*",
            study_filter=filters.has_small_segment,
        ),
        MethodChange(
            "regressions with a small level of a covariate, whose rows were pooled or dropped",
            "regression",
            row_filter=filters.match_small_level_regressions,
        ),
        MethodChange(ANCHOR_ITEMS, "drift", "value|verdict|p|cause|detail", filters.match_anchor_loss_waves),
        MethodChange(
            "the check `sign`, which now proposes only an anchor that loads most on its component",
            "checks",
            ".*",
            filters.match_values(check=["sign"]),
            filters.is_rotated,
        ),
    ],
    (2, 2): [
        MethodChange(
            "Holm's correction, which no longer adjusts the first component for other scores",
            ".*",
            ".*p_holm|holds",
        ),
        MethodChange(
            "differences under 0.005, because variants' estimates were rounded",
            "robustness",
            "value",
            tolerance=0.005,
        ),
        MethodChange(
            "the standard error of `change_without`, which was too small", "trend", "change_without_se"
        ),
        MethodChange(
            "upper limits, which are now bounded by the total variance",
            "eigenvalues|eigenvalue_blocks",
            "upper|proportion_upper",
            filters.match_reduced_upper_limits,
        ),
        MethodChange(
            "the null for segments, which now has the items' response categories",
            "segment_choice",
            "one_cloud|distinct",
        ),
        MethodChange(
            "standard errors, which now come from a fit under each replicate weight",
            "regression",
            RESAMPLED_COLUMN_PATTERN,
            study_filter=filters.has_replicate_weights,
        ),
        MethodChange(ANCHOR_ITEMS, ".*", "comparable|change_without", study_filter=filters.has_anchor_loss),
        MethodChange(POOLED_LOADINGS, "trend", "mean_without"),
        MethodChange(
            POOLED_LOADINGS,
            "group_drift",
            "value|verdict|p|cause|detail",
            filters.match_values(check=["shift", "overall"]),
        ),
        MethodChange(
            POOLED_LOADINGS, "group_drift", "value|verdict|p|cause|detail", filters.match_flagged_groupings
        ),
        MethodChange(FACTOR_COUNT, "sensitivity", "above_noise", filters.match_factor_extractions),
        MethodChange(
            FACTOR_COUNT,
            "checks",
            "verdict",
            filters.match_values(check=["components"]),
            filters.is_common_factor,
        ),
        MethodChange(
            FACTOR_COUNT, MODEL_FILE_NAME, r"noise_eigenvalues\..*", study_filter=filters.is_common_factor
        ),
        MethodChange(WITHHELD_ROWS, "trend", row_filter=filters.match_withheld_groups),
        MethodChange(
            WITHHELD_ROWS,
            "contrasts|group_variance|group_drift|robustness|quantiles|segment_shares",
            row_filter=filters.match_exposed_groupings,
        ),
        MethodChange(
            WITHHELD_ROWS, "discriminant|confusion", study_filter=filters.has_exposed_first_grouping
        ),
        MethodChange(WITHHELD_ROWS, "supplementary", row_filter=filters.match_exposed_supplementary),
        MethodChange(
            WITHHELD_ROWS, "segment_profiles", study_filter=partial(filters.is_exposed, name="segment")
        ),
        MethodChange(
            WITHHELD_ROWS, "quantile_profiles", study_filter=partial(filters.is_exposed, name="quantile")
        ),
        MethodChange(WITHHELD_ROWS, "checks", "verdict", filters.match_values(check=["ungrouped"])),
    ],
}
