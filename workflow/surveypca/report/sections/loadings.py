"""The matrices of the Components section, under the names that SPSS gives them."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd

from surveypca.report.context import ReportContext, memoize
from surveypca.report.document import Bold, TableBlock, Text, join_text
from surveypca.report.formatting.numbers import format_correlation, format_percent, format_with_interval
from surveypca.report.formatting.phrases import MIN_SALIENT_LOADING, UNSTABLE_MARKER, sort_items_by_loading
from surveypca.report.formatting.score_direction import format_direction_note
from surveypca.report.formatting.tables import (
    MAX_TRIANGLE_ITEMS,
    build_matrix_table,
    build_table,
    build_triangle_table,
)
from surveypca.stats.decomposition.unrotate import recover_unrotated_loadings

MIN_BOLD_LOADING = 0.4  # minimum absolute loading that is printed in bold
MAX_DETAIL_CELLS = 1_000  # larger detail tables are omitted; the CSV file has every value
MAX_SMALL_RESIDUAL = 0.05  # as in SPSS's note on the reproduced correlations
MIN_UNIQUENESS = 0.005
UNSTABLE_NOTE = f"{UNSTABLE_MARKER} Unstable: another sample could give other values."


@memoize
def _pivot_loadings(context: ReportContext, value_column: str) -> pd.DataFrame:
    table = context.filter_reference_wave(context.results.fit.loadings)
    return context.pivot_table(table, "item", "component", value_column)


@memoize
def pivot_main_loadings(context: ReportContext, value_column: str) -> pd.DataFrame:
    """Pivot `value_column` of the reference wave's `loadings` table to items × main components."""
    return _pivot_loadings(context, value_column)[context.model.main_component_names]


@memoize
def get_correlation_matrix(context: ReportContext) -> pd.DataFrame:
    table = context.filter_reference_wave(context.results.fit.correlations)
    return context.pivot_table(table, "item", "other", "correlation")


@memoize
def get_item_variances(context: ReportContext) -> np.ndarray:
    """Return the diagonal of the reference wave's matrix, for a factor analysis."""
    items = pivot_main_loadings(context, "loading").index
    if context.model.matrix != "covariance":
        return np.ones(len(items))
    table = context.filter_reference_wave(context.results.suitability.items)
    return np.square(table.set_index("item")["sd"][items].to_numpy())


@memoize
def get_unrotated_loadings(context: ReportContext) -> pd.DataFrame:
    """Return the reference wave's retained loadings before rotation."""
    pattern = pivot_main_loadings(context, "loading")
    if not context.is_rotated:
        return pattern
    if context.is_pca:
        return _pivot_loadings(context, "loading").iloc[:, : context.model.retained]
    structure, names = pivot_main_loadings(context, "structure").to_numpy(), range(1, pattern.shape[1] + 1)
    if np.isnan(structure).any():  # suppressed by disclosure control
        return pd.DataFrame(np.nan, pattern.index, names)
    uniquenesses = (1 - (pattern.to_numpy() * structure).sum(axis=1)).clip(MIN_UNIQUENESS)
    weights = 1 / uniquenesses if context.model.extraction == "ml" else get_item_variances(context)
    return pd.DataFrame(
        recover_unrotated_loadings(pattern.to_numpy(), structure, weights), pattern.index, names
    )


def _get_matrix_title(context: ReportContext) -> str:
    if context.is_oblique:
        return "Pattern matrix"
    return f"{'rotated ' * context.is_rotated}{context.component_noun} matrix".capitalize()


def build_loadings_table(context: ReportContext) -> TableBlock:
    communalities = context.filter_reference_wave(context.results.fit.communalities)
    return _build_journal_table(
        context,
        "loadings",
        context.reference_wave_suffix,
        pivot_main_loadings(context, "loading"),
        communalities.set_index("item")["communality"],
        context.unstable_components,
    )


def build_baseline_loadings_table(context: ReportContext) -> TableBlock:
    model = context.model
    return _build_journal_table(
        context,
        "baseline_loadings",
        f" in {context.baseline_name}, which scores every wave",
        pd.DataFrame(model.loadings, context.items, model.component_names)[model.main_component_names],
        pd.Series([column.communality for column in model.columns], context.items),
        [],
    )


def _build_journal_table(
    context: ReportContext,
    name: str,
    caption_suffix: str,
    loadings: pd.DataFrame,
    communalities: pd.Series,
    unstable_components: Sequence[str],
) -> TableBlock:
    items = sort_items_by_loading(context, loadings)
    min_loading = 0 if context.has_categories or loadings.shape[1] == 1 else MIN_SALIENT_LOADING
    columns: dict[str, Iterable[Text]] = {"Item": map(context.format_item_label, items)}
    for component, values in zip(loadings.columns, loadings.loc[items].to_numpy().T, strict=True):
        heading = context.format_component_name(component) + f" {UNSTABLE_MARKER}" * (
            component in unstable_components
        )
        columns[heading] = [_format_loading(value, min_loading) for value in values]
    columns["Communality"] = map(format_correlation, communalities[items])
    notes = [
        f"{context.model.rotation.capitalize()} rotation." if context.is_rotated else "",
        f"Absolute loadings of {format_correlation(MIN_BOLD_LOADING)} or more are bold"
        + (f", and those under {format_correlation(min_loading)} are omitted." if min_loading else "."),
        "They are regression weights, not correlations, and can exceed 1." if context.is_oblique else "",
        UNSTABLE_NOTE if unstable_components else "",
    ]
    caption = f"{_get_matrix_title(context)}{caption_suffix}."
    return build_table(name, caption, columns, note=join_text(notes), source_tables=["loadings"])


def _format_loading(value: float, min_loading: float) -> Text:
    text, magnitude = format_correlation(value), round(abs(value), 2)
    return Bold(text) if magnitude >= MIN_BOLD_LOADING else "" if magnitude < min_loading else text


def build_detail_tables(context: ReportContext) -> Iterable[TableBlock]:
    """Yield the unrotated and structure matrices, intervals, contributions, coefficients and residuals."""
    pattern, model = pivot_main_loadings(context, "loading"), context.model
    if pattern.size > MAX_DETAIL_CELLS:
        return
    items, noun, suffix = (
        sort_items_by_loading(context, pattern),
        context.component_noun,
        context.reference_wave_suffix,
    )

    def format_columns(
        template: str, format_cell: Callable[..., str], *value_columns: str
    ) -> dict[str, list[str]]:
        matrices = [pivot_main_loadings(context, name).loc[items].to_numpy().T for name in value_columns]
        return {
            template.format(name + f" {UNSTABLE_MARKER}" * (name in context.unstable_components)): list(
                map(format_cell, *values, strict=True)
            )
            for name, *values in zip(model.main_component_names, *matrices, strict=True)
        }

    def build_detail_table(
        name: str, caption: str, columns: dict[str, list[str]], note: str = ""
    ) -> TableBlock:
        return build_table(
            name,
            caption,
            {"Item": map(context.format_item_label, items), **columns},
            note=join_text([note, UNSTABLE_NOTE if context.unstable_components else ""]),
            source_tables=["loadings"],
        )

    def build_item_matrix(name: str, caption: str, matrix: pd.DataFrame, note: str = "") -> TableBlock:
        labelled_matrix = matrix.rename(index=context.format_item_label)
        return build_matrix_table(
            name, caption, "Item", labelled_matrix, lambda value: format_correlation(value, 3), note=note
        )

    if context.is_rotated:
        yield build_item_matrix(
            "unrotated", f"Unrotated {noun} matrix{suffix}.", get_unrotated_loadings(context)
        )
    if context.is_oblique:
        columns = format_columns("{}", format_correlation, "structure")
        yield build_detail_table(
            "structure", f"Structure matrix{suffix}.", columns, f"Correlations of the items with the {noun}s."
        )
    if pivot_main_loadings(context, "lower").notna().any(axis=None):
        columns = format_columns("{}", format_with_interval, "loading", "lower", "upper")
        yield build_detail_table(
            "loading_intervals", f"Loadings{suffix}, with 95% confidence intervals.", columns
        )
    if context.is_pca and context.has_categories:
        columns = format_columns("Contribution to {}", lambda value: format_percent(value, 1), "contribution")
        columns |= format_columns("cos² on {}", format_correlation, "cos2")
        yield build_detail_table("contributions", f"Contributions and cos²{suffix}.", columns)
    yield build_item_matrix(
        "score_coefficients",
        f"{noun.capitalize()} score coefficient matrix.",
        pd.DataFrame(model.coefficients, context.items, model.component_names)[model.main_component_names],
        "The coefficients apply to the standardised items.",
    )
    if model.retained and len(items) <= MAX_TRIANGLE_ITEMS:
        yield _build_residuals_table(context)


def _build_residuals_table(context: ReportContext) -> TableBlock:
    pattern, structure = (pivot_main_loadings(context, name) for name in ("loading", "structure"))
    observed = get_correlation_matrix(context).loc[pattern.index, pattern.index].to_numpy()
    residuals = observed - pattern.to_numpy() @ structure.to_numpy().T
    magnitudes = np.abs(residuals[np.tril_indices(len(residuals), -1)])
    return build_triangle_table(
        "residuals",
        f"Residual correlations{context.reference_wave_suffix}.",
        list(map(context.format_item_label, pattern.index)),
        residuals,
        note=f"Observed minus reproduced correlations. Of {np.isfinite(magnitudes).sum():,}, "
        f"{(magnitudes > MAX_SMALL_RESIDUAL).sum():,} exceed {format_correlation(MAX_SMALL_RESIDUAL)} in "
        f"absolute value.",
    )


def build_component_correlation_table(context: ReportContext) -> TableBlock | None:
    if not context.is_oblique or (table := context.results.fit.component_correlations) is None:
        return None
    matrix = context.pivot_table(context.filter_reference_wave(table), "component", "other", "correlation")
    noun = context.component_noun.capitalize()
    return build_matrix_table(
        "component_correlations",
        f"{noun} correlation matrix{context.reference_wave_suffix}.",
        noun,
        matrix.rename(index=context.format_component_name),
        format_correlation,
    )


def build_supplementary_table(context: ReportContext) -> TableBlock | None:
    results = context.results.postestimation
    if not (context.study.supplementary and results) or results.supplementary is None:
        return None
    if (table := context.filter_reference_wave(results.supplementary)).empty:
        return None
    matrices = [
        context.pivot_table(table, "variable", "component", name)
        for name in ("correlation", "lower", "upper")
    ]
    columns = {"Variable": list(matrices[0].index)} | {
        name: list(map(format_with_interval, *(matrix[name] for matrix in matrices), strict=True))
        for name in context.model.main_component_names
    }
    caption = (
        f"Correlations of the supplementary variables with the scores{context.reference_wave_suffix}"
        f"{context.include_if_resampled(', with 95% confidence intervals')}."
    )
    return build_table(
        "supplementary",
        caption,
        columns,
        note=format_direction_note(context, context.model.main_component_names),
    )
