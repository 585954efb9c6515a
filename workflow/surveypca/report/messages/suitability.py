"""Messages for the checks on the items' suitability: collinearity, KMO, sphericity, linearity and scale."""

import math

import numpy as np

from surveypca.analysis.suitability import checks
from surveypca.report.context import MATRIX_DISPLAY_NAMES, ReportContext
from surveypca.report.document import Code, Text
from surveypca.report.formatting.numbers import format_against_threshold, format_p_clause, format_percent
from surveypca.report.formatting.phrases import format_item, format_item_list
from surveypca.report.messages.registry import CheckMessage, describe_check, format_config_line
from surveypca.text import format_list

COLLINEARITY_ADVICE = ["See the caution on collinearity; this check returns once that is mended."]


def _sort_items(context: ReportContext, items: list[str], columns: list[str], sign: int) -> list[str]:
    """Sort `items` by their most extreme value in `columns`: the lowest first, or the highest if `sign` is −1."""
    table = context.results.suitability.items
    extremes = (sign * table[columns]).min(axis=1).groupby(table["item"]).min()
    return sorted(items, key=lambda item: extremes.get(item, 0))


@describe_check.register
def _describe_collinearity(check: checks.CollinearityCheck, context: ReportContext) -> CheckMessage:
    cause: Text = [
        format_item_list(context, check.items),
        " are collinear: each can be worked out from the others.",
    ]
    advice: Text = [
        "What they share counts twice. Take one of them out of ",
        Code("items"),
        " before using the results.",
    ]
    config_snippet = ""
    if check.has_too_few_respondents:
        cause = "With no more respondents than items, the items are bound to be collinear."
        advice = "Do not report the structure. Analyse fewer items, or more people."
    elif check.is_smoothed:
        cause = "The pairwise correlations contradict each other, and are collinear once repaired."
        advice = "Use the results only if a fit to the complete cases agrees with them."
        config_snippet = format_config_line("analysis", "missing", "partial")
    return CheckMessage("Collinearity", [cause, " The last eigenvalues are zero."], advice, config_snippet)


@describe_check.register
def _describe_kmo(check: checks.KmoCheck, context: ReportContext) -> CheckMessage:
    if math.isnan(check.value):
        return CheckMessage("KMO", "KMO is not defined for collinear items.", COLLINEARITY_ADVICE)
    if len(context.items) == 2:
        return CheckMessage(
            "KMO",
            "KMO is always .50 for two items.",
            "It says nothing here; judge them by their correlation.",
        )
    grades = ["unacceptable", "poor", "adequate", "good"]
    thresholds = [0.5, 0.6, 0.8, math.inf]
    grade_index = int(np.digitize(check.value + 1e-9, thresholds))
    grade = grades[grade_index]
    low_msa_text = (
        [
            "; MSA is under .50 for ",
            format_item_list(context, _sort_items(context, check.low_msa_items, ["kmo"], 1), 4),
        ]
        if check.low_msa_items
        else ""
    )
    finding = [
        f"KMO is {format_against_threshold(check.value, thresholds[grade_index])}, which is {grade}",
        low_msa_text,
        ".",
    ]
    if check.value >= 0.6:
        advice: Text = [
            "The results can be used. If those items do not belong, take them out of ",
            Code("items"),
            ".",
        ]
    else:
        advice = [
            f"The items are related pair by pair more than as a set. The {context.component_noun}s still "
            f"describe these data, but do "
            "not read them as traits that lie behind the answers. To build a scale, add related items, "
            "or take those with the lowest MSA out of ",
            Code("items"),
            ".",
        ]
    return CheckMessage("KMO", finding, advice)


@describe_check.register
def _describe_bartlett(check: checks.BartlettCheck, context: ReportContext) -> CheckMessage:
    if math.isnan(check.value):
        return CheckMessage(
            "Bartlett's test", "Bartlett's test is not defined for collinear items.", COLLINEARITY_ADVICE
        )
    return CheckMessage(
        "Bartlett's test",
        f"Bartlett's χ² is {check.value:,.1f} on {check.degrees_of_freedom:,} df ({format_p_clause(check.p_value)}): "
        f"the items {'are correlated' if check.p_value < 0.05 else 'may be uncorrelated'}.",
        f"The {context.component_noun}s may be noise, so do not interpret them. Check that these are the "
        f"right columns, "
        "and otherwise report the items one by one.",
    )


@describe_check.register
def _describe_linearity(check: checks.LinearityCheck, context: ReportContext) -> CheckMessage:
    max_nonlinearity_text: Text = [
        f"a curve would explain {format_percent(check.max_nonlinearity, 1)} more of the variance of ",
        format_item(context, check.response),
        " from ",
        format_item(context, check.predictor),
        " than a straight line does.",
    ]
    if not check.nonlinear_count:
        finding: Text = [
            "No relation between two items bends enough to matter. In the least straight, ",
            max_nonlinearity_text,
        ]
    else:
        verb = "is" if check.nonlinear_count == 1 else "are"
        finding = [
            f"Of the {check.pair_count:,} ways to predict one item from another, {check.nonlinear_count:,} "
            f"{verb} clearly "
            "curved. At worst, ",
            max_nonlinearity_text,
        ]
    if check.severity == "fail":
        advice = (
            f"Correlations miss much of what these items share, so the {context.component_noun}s are a "
            f"poor summary."
        )
    else:
        advice = "Only the curved relations are understated; the figure of the least linear pairs shows them."
    if context.model.matrix != "correlation" or context.has_categories:
        return CheckMessage(
            "Linearity", finding, f"{advice} If one item causes them, consider leaving it out."
        )
    alternative_matrix = (
        "polychoric" if all(column.scale.codes for column in context.model.columns) else "spearman"
    )
    advice += (
        f" If the curves only rise or only fall, {MATRIX_DISPLAY_NAMES[alternative_matrix]} allow for them:"
    )
    return CheckMessage(
        "Linearity",
        finding,
        advice,
        format_config_line("analysis", "matrix", alternative_matrix),
        f"{alternative_matrix} matrix",
    )


@describe_check.register
def _describe_measurement_scale(check: checks.VarianceRatioCheck, context: ReportContext) -> CheckMessage:
    counts_by_type = {
        "ordinal": check.ordinal_count,
        "continuous": check.continuous_count,
        "nominal": check.nominal_count,
    }
    nonzero_counts = {item_type: item_count for item_type, item_count in counts_by_type.items() if item_count}
    measurement_level = format_list(
        [
            f"{item_type} ({item_count})" if len(nonzero_counts) > 1 else item_type
            for item_type, item_count in nonzero_counts.items()
        ]
    )
    if check.nominal_count and check.severity == "ok":
        return CheckMessage("Scale", f"The items are {measurement_level}.", "")
    common_scale_text = (
        f"share the scale {check.common_scale}" if check.common_scale else "have no stated scale in common"
    )
    finding = f"The items are {measurement_level}, and {common_scale_text}."
    if context.model.matrix == "covariance" and not check.is_covariance_suitable:
        return CheckMessage(
            "Scale",
            f"{finding} The largest variance is {check.value:,.1f} times the smallest.",
            "The covariance matrix lets an item count by its variance. Unless you mean that, use correlations.",
            format_config_line("analysis", "matrix", "correlation"),
            "correlation matrix",
        )
    if check.has_few_categories:
        finding += " With fewer than five categories, this matrix understates the items' associations."
    else:
        finding += f" The largest variance is {check.value:,.1f} times the smallest."
    advice = "The loadings err on the low side. Polychoric correlations allow for the few answers:"
    return CheckMessage(
        "Scale", finding, advice, format_config_line("analysis", "matrix", "polychoric"), "polychoric matrix"
    )


@describe_check.register
def _describe_floor_ceiling(check: checks.FloorCeilingCheck, context: ReportContext) -> CheckMessage:
    title = "Floors and ceilings"
    finding: Text = f"At most {format_percent(check.value)} of an item's answers are at one end of its scale."
    if check.flagged_items:
        finding = [
            "Most answers are at one end of the scale on ",
            format_item_list(context, _sort_items(context, check.flagged_items, ["floor", "ceiling"], -1), 4),
            f" (up to {format_percent(check.value)}).",
        ]
    advice = "The scores can be used, but they tell people at that end apart poorly."
    if context.has_categories:
        return CheckMessage(title, finding, advice)
    if context.model.matrix == "polychoric":
        return CheckMessage(title, finding, advice + " The polychoric correlations already allow for it.")
    advice += " Polychoric correlations allow for lopsided answers:"
    return CheckMessage(
        title, finding, advice, format_config_line("analysis", "matrix", "polychoric"), "polychoric matrix"
    )
