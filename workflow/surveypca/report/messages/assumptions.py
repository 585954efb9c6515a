"""The result, threshold and action that the table of assumptions gives for linearity, outliers and scale."""

from dataclasses import dataclass

from surveypca.analysis.check import Check
from surveypca.analysis.suitability import checks
from surveypca.analysis.suitability.run_checks import (
    MAX_FLAGGED_PROPORTION,
    MAX_VARIANCE_RATIO,
    NONLINEARITY_THRESHOLD,
)
from surveypca.report.context import ReportContext
from surveypca.report.document import Code, Text
from surveypca.report.formatting.numbers import format_correlation, format_percent
from surveypca.report.messages.registry import describe_check

ASSUMPTIONS: dict[type[Check], str] = {
    checks.LinearityCheck: "Linearity",
    checks.OutlierCheck: "Outliers",
    checks.VarianceRatioCheck: "Scale",
}


@dataclass(frozen=True)
class AssumptionSummary:
    result: str
    threshold: str
    action: Text  # if the check warns or fails


def summarize_assumption(check: Check, context: ReportContext) -> AssumptionSummary:
    section, _, setting = describe_check(check, context).config_snippet.partition(":\n  ")
    remedy: Text = ["set ", Code(f"{section}: {{{setting}}}")] if setting else "drop the item that causes it"
    if isinstance(check, checks.LinearityCheck):
        return AssumptionSummary(
            f"{check.nonlinear_count:,} of {check.pair_count:,} ordered item pairs nonlinear",
            f"No significant η² − r² over {format_correlation(NONLINEARITY_THRESHOLD)}",
            ["Inspect the curves; ", remedy],
        )
    if isinstance(check, checks.OutlierCheck):
        treatment = "" if not check.value else ", dropped" if check.is_dropped else ", kept"
        return AssumptionSummary(
            f"{check.value:,.0f} ({format_percent(check.value / check.row_count, 1)}){treatment}",
            f"At most {format_percent(MAX_FLAGGED_PROPORTION)} with Mahalanobis p < .001",
            [f"If they are {'valid' if check.is_dropped else 'errors'}, ", remedy],
        )
    assert isinstance(check, checks.VarianceRatioCheck)
    if context.model.matrix == "covariance" and not check.is_covariance_suitable:
        result = f"Variance ratio {check.value:,.1f}{'' if check.common_scale else '; no common scale'}"
        return AssumptionSummary(
            result, f"One scale; variance ratio at most {MAX_VARIANCE_RATIO}", ["To standardise, ", remedy]
        )
    category_counts = [
        len(item.scale.codes) for item in context.model.items if item.scale.codes and not item.scale.nominal
    ]
    if check.nominal_count:
        return AssumptionSummary("Nominal items enter as indicators", "None with nominal items", "")
    result = f"At least {min(category_counts)} categories" if category_counts else "Continuous items"
    if check.has_few_categories:
        result = f"As few as {min(category_counts, default=2)} categories"
    return AssumptionSummary(
        result, "5 categories, or polychoric correlations", ["Loadings are attenuated; ", remedy]
    )
