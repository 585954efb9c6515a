"""Write score files in CSV, Parquet, Stata and SPSS formats."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from surveypca.analysis.postestimation.tables import PostestimationResults
from surveypca.analysis.scoring.score_table import build_export_table, get_passthrough_metadata
from surveypca.analysis.scoring.variable_labels import build_column_metadata
from surveypca.config.study import StudyConfig
from surveypca.io.writers.csv import escape_formulas
from surveypca.model.schema import Model
from surveypca.text import format_count
lazy from surveypca.io.writers.merge_scores import attach_scores
lazy from surveypca.io.writers.readstat import LabelledDataset, write_spss, write_stata


def write_scores(
    study: StudyConfig,
    model: Model,
    rows_by_wave: Mapping[str, pd.DataFrame],
    postestimation: PostestimationResults | None,
    output_directory: Path,
) -> list[str]:
    """Write the files that `study.scores` requests to the empty `output_directory`, and return warnings."""
    assert study.scores
    table = build_export_table(rows_by_wave, model, postestimation, study.scores.raw)
    passthrough_metadata, formats = get_passthrough_metadata(table), study.scores.formats
    metadata = build_column_metadata(study, model, passthrough_metadata)
    if study.is_synthetic:
        table["synthetic"] = 1
    table.attrs = {}
    warnings = []
    if "csv" in formats:
        warnings += _write_csv(table, list(passthrough_metadata), output_directory / "scores.csv")
    if "parquet" in formats:
        table.to_parquet(output_directory / "scores.parquet", index=False)
    if "stata" in formats or "spss" in formats:
        dataset = LabelledDataset.from_frame(table, metadata)
        if "stata" in formats:
            warnings += write_stata(dataset, output_directory / "scores.dta")
        if "spss" in formats:
            warnings += write_spss(dataset, output_directory / "scores.sav")
    if study.scores.attach:
        copied_columns = [name for name in passthrough_metadata if name not in study.variables]
        warnings += attach_scores(study, table.drop(columns=copied_columns), metadata, output_directory)
    if warnings:
        (output_directory / "notes.txt").write_text("".join(f"{warning}\n" for warning in warnings), "utf-8")
    return warnings


def _write_csv(table: pd.DataFrame, passthrough_columns: list[str], path: Path) -> list[str]:
    escaped_table = escape_formulas(table)
    header = escape_formulas(pd.DataFrame({"name": table.columns}))["name"].tolist()
    pyarrow.csv.write_csv(
        pa.Table.from_pandas(escaped_table, preserve_index=False).rename_columns(header), path
    )
    escaped_counts = {
        name: int((escaped_table[name].ne(table[name]) & table[name].notna()).sum())
        for name in passthrough_columns
    }
    return [
        f"{path.name}: {format_count(cell_count, 'value')} of `{name}` got a leading apostrophe, because "
        "spreadsheets evaluate text that starts with =, +, - or @ as a formula. Remove it before merging, "
        "or use the Parquet, Stata or SPSS file, whose values are unchanged"
        for name, cell_count in escaped_counts.items()
        if cell_count
    ]
