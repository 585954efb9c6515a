"""Display names of the variables in outcomes and regressions."""

from collections.abc import Sequence

from surveypca.config.variables import VariableConfig
from surveypca.io.readers.raw_table import ColumnMetadata
from surveypca.report.context import ReportContext
from surveypca.report.sections.quantiles import get_quantile_name
from surveypca.text import to_text, truncate_middle

MAX_LABEL_LENGTH = 70


def get_variable_label(context: ReportContext, variable: VariableConfig) -> str:
    """Return the display name of `variable`, which for an unlabelled event names the values coded 1."""
    if variable.label:
        return variable.label
    label = _get_column_label(context, variable.column)
    return (
        f"{label}: {_format_event_values(context, variable.column, variable.event)}"
        if variable.event
        else label
    )


def format_level(context: ReportContext, column: str, level: str) -> str:
    """Return `level` of `column`, with a noun before the number of a quantile or an unnamed segment."""
    if not (context.study.is_classification(column) and level.isdigit()):
        return level
    return f"{'Segment' if column == 'segment' else get_quantile_name(context).capitalize()} {level}"


def describe_event(context: ReportContext, variable: VariableConfig) -> str:
    """Return a sentence on which values of `variable` are coded 1, or "" if it names no event."""
    source = variable if variable.event else context.study.variables.get(variable.column)
    if not (source and source.event):
        return ""
    values = _format_event_values(context, source.column, source.event)
    return f"The event is “{values}” on “{_get_column_label(context, source.column)}”."


def _get_column_metadata(context: ReportContext) -> dict[str, ColumnMetadata]:
    assert context.results.postestimation
    return context.results.postestimation.column_metadata


def _format_event_values(context: ReportContext, column: str, values: Sequence[str]) -> str:
    metadata = _get_column_metadata(context).get(column, ColumnMetadata())
    return " or ".join(metadata.get_label(value) or value for value in values)


def _get_column_label(context: ReportContext, name: str) -> str:
    """Return the study's label for `name`, or else the data file's if no other column in use shares it."""
    study = context.study
    if study.is_classification(name):
        score = context.format_component_name(context.model.main_component_names[0])
        return "Segment" if name == "segment" else f"{score} {get_quantile_name(context)}"
    if name in context.model.score_names:
        return context.format_component_name(name)
    if name in study.variables:
        return study.variables[name].label or name
    if label := next((grouping.label for grouping in study.group if grouping.column == name), ""):
        return label
    wordings = {column: metadata.wording for column, metadata in _get_column_metadata(context).items()}
    label = study.items[name].label if name in study.items else ""
    if not label and name in wordings and list(wordings.values()).count(wordings[name]) == 1:
        label = wordings[name]
    return truncate_middle(to_text(label), MAX_LABEL_LENGTH) or name
