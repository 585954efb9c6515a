"""Build the codebook of the study's input variables and of the columns of its output tables."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import pandas as pd

from surveypca.analysis.study_results import StudyResults
from surveypca.archive.manifest import RESULTS_DIRECTORY
from surveypca.config.derived_variables import select_variables
from surveypca.config.study import StudyConfig
from surveypca.config.variables import ColumnConfig
from surveypca.report.outputs import get_table_schemas
from surveypca.text import to_text

ROLE_DESCRIPTIONS = dict.fromkeys(("quantity", "event", "outcome"), "outcome") | {
    "predictor": "covariate",
    "domain": "outcome grouping",
    "cluster": "cluster",
}
SYNTHETIC_DESCRIPTION = "No real person gave these answers"


@dataclass(frozen=True)
class CodebookRow:
    variable: str
    role: str
    label: str = ""
    scale: str = ""
    values: str = ""
    missing: str = ""
    file: str = ""  # empty for input variables


def build_codebook(results: StudyResults, outputs: Mapping[str, Path]) -> pd.DataFrame:
    study = results.study
    variables = _to_frame(dict.fromkeys([*_iter_item_rows(results), *_iter_variable_rows(study)]))
    for name, wave in study.waves.items():
        if wave.columns and study.archive.data != "extract":
            variables[f"column in {name}"] = variables["variable"].replace(wave.columns)
    return pd.concat([variables, _to_frame(_iter_table_column_rows(outputs))], ignore_index=True)


def _to_frame(rows: Iterable[CodebookRow]) -> pd.DataFrame:
    return pd.DataFrame([asdict(row) for row in rows])


def _format_value_labels(value_labels: Mapping[str, str]) -> str:
    return "; ".join(f"{code} = {label}" if label else code for code, label in value_labels.items())


def _iter_item_rows(results: StudyResults) -> Iterator[CodebookRow]:
    file_labels: dict[str, dict[str, str]] = {}
    if (labels := results.suitability.value_labels) is not None:
        reference_labels = labels.loc[
            labels["wave"] == results.study.reference_wave, ["item", "code", "label"]
        ]
        for name, code, label in reference_labels.itertuples(index=False, name=None):
            file_labels.setdefault(name, {})[code] = label
    for item in results.model.items:
        configured_labels = {to_text(code): label for code, label in item.scale.values.items()}
        yield CodebookRow(
            item.name,
            "item, reversed" if item.reverse else "item",
            item.label,
            str(item.scale),
            _format_value_labels(configured_labels or file_labels.get(item.name, {})),
            _format_value_labels(item.scale.missing),
        )


def _iter_variable_rows(study: StudyConfig) -> Iterator[CodebookRow]:
    def describe_column(column: ColumnConfig, role: str) -> CodebookRow:
        values = "; ".join(column.bin_labels) if column.cuts else _format_value_labels(column.levels)
        return CodebookRow(
            column.column, role, column.label, values=values, missing=_format_value_labels(column.missing)
        )

    variables = select_variables(study.variables, study.columns)
    for name, variable in variables.items():
        label = f"{variable.label}: {variable.definition}" if variable.label else variable.definition
        yield replace(describe_column(variable, "derived variable"), variable=name, label=label)
        yield from (
            CodebookRow(operand, f"source of {name}")
            for operand in variable.operands
            if operand not in variables
        )
    yield from (CodebookRow(name, "filter") for name in study.where)
    yield from (CodebookRow(name, "id") for name in study.id)
    yield from (describe_column(group, "group") for group in study.group)
    yield from (describe_column(variable, "supplementary") for variable in study.supplementary)
    yield from (
        describe_column(variable, ROLE_DESCRIPTIONS[role])
        for variable, role in study.list_related_variables()
        if not study.is_computed(variable, role)
    )
    if study.quantiles and study.quantiles.size:
        yield CodebookRow(study.quantiles.size, "household size")
    for wave in study.waves.values():
        design = study.get_wave_design(wave)
        yield from (CodebookRow(name, role) for role, name in design.columns_by_role.items())
        if design.replicate_weights:
            yield from (CodebookRow(name, "replicate weights") for name in design.replicate_weights.columns)
        if wave.split:
            yield CodebookRow(wave.split, "wave")
        yield from (CodebookRow(name, "filter") for name in wave.where)
        yield from (CodebookRow(name, "join key") for join in wave.join for name in join.key)


def _iter_table_column_rows(outputs: Mapping[str, Path]) -> Iterator[CodebookRow]:
    for name, schema in sorted(get_table_schemas().items()):
        if (relative_path := f"tables/{name}.csv") not in outputs:
            continue
        with outputs[relative_path].open(encoding="utf-8-sig", newline="") as csv_stream:
            header = next(csv.reader(csv_stream))
        descriptions = {column: spec.description or "" for column, spec in schema.to_schema().columns.items()}
        descriptions["synthetic"] = SYNTHETIC_DESCRIPTION
        yield CodebookRow(
            "",
            "a row of the table",
            to_text(schema.__doc__ or ""),
            file=f"{RESULTS_DIRECTORY}/{relative_path}",
        )
        for column in header:
            yield CodebookRow(
                column,
                "a column of the table",
                descriptions.get(column, ""),
                file=f"{RESULTS_DIRECTORY}/{relative_path}",
            )
