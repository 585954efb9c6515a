"""The long-format tables that are published with a report."""

import pandas as pd

from surveypca.analysis.check import SEVERITIES
from surveypca.analysis.study_results import get_table_registry
from surveypca.analysis.table_schema import TableSchema, WaveTableSchema, define_column
from surveypca.report.context import ReportContext
from surveypca.report.formatting.phrases import to_markdown_code
from surveypca.report.messages import describe_check
from surveypca.report.sections.invariance import add_sentence_column


class ChecksTable(WaveTableSchema):
    """A check on a wave's answers or its solution"""

    check: str = define_column("Its name")
    value: float = define_column("The statistic that it judges", nullable=True)
    verdict: str = define_column(f"One of {', '.join(SEVERITIES)}")
    sentence: str = define_column("What it found")


def get_table_schemas() -> dict[str, type[TableSchema]]:
    """Return the schema of every table that a study can produce, by table name."""
    return {"checks": ChecksTable} | {name: schema for name, (_, schema) in get_table_registry().items()}


def get_published_tables(context: ReportContext) -> dict[str, pd.DataFrame]:
    """Return the study's tables as they are written, with a `synthetic` column for synthetic data."""
    tables = {
        name: table
        for name in list_table_names(context)
        if (table := get_published_table(context, name)) is not None
    }
    return {
        name: table.assign(synthetic=True) if context.study.is_synthetic else table
        for name, table in tables.items()
    }


def get_published_table(context: ReportContext, name: str) -> pd.DataFrame | None:
    if name == "checks":
        rows = [
            (
                wave,
                check.name,
                float(check.value),
                check.severity,
                to_markdown_code(describe_check(check, context).finding),
            )
            for wave, check in context.results.checks
        ]
        return ChecksTable.validate(
            pd.DataFrame(rows, columns=["wave", "check", "value", "verdict", "sentence"])
        )
    table = context.results.get_table(name) if name in get_table_registry() else None
    return (
        add_sentence_column(context, table)
        if table is not None and name in ("drift", "group_drift")
        else table
    )


def list_table_names(context: ReportContext) -> list[str]:
    """Return the sorted names of the tables that this study produces."""
    stage_table_names = [
        name
        for name, (stage, _) in get_table_registry().items()
        if getattr(getattr(context.results, stage), name, None) is not None
    ]
    return sorted({"checks", *stage_table_names})
