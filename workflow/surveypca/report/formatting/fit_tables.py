"""The columns that the tables of confirmatory model fit have in common."""

from collections.abc import Iterable

import pandas as pd

from surveypca.report.document import Text
from surveypca.report.formatting.numbers import (
    format_correlation,
    format_decimal,
    format_integer,
    format_p_value,
)
from surveypca.report.messages.confirmatory import STATUS_LABELS

FIT_NOTE = "χ² is scaled, and the fit indices are robust."
STATISTICS = ["chi2", "chi2_scaled", "df", "p", "cfi", "tli", "rmsea", "rmsea_lower", "rmsea_upper", "srmr"]


def build_fit_columns(values: pd.DataFrame) -> dict[str, list[Text]]:
    """Format `values`, which has a row for each model and a column for each statistic."""
    values = values.reindex(columns=STATISTICS)
    indices = values.map(lambda value: format_correlation(value, 3))
    return {
        "χ²": [format_decimal(value, 1) for value in values["chi2_scaled"].fillna(values["chi2"])],
        "df": list(map(format_integer, values["df"])),
        "p": list(map(format_p_value, values["p"])),
        "CFI": list(indices["cfi"]),
        "TLI": list(indices["tli"]),
        "RMSEA [90% CI]": [
            f"{row.rmsea} [{row.rmsea_lower}, {row.rmsea_upper}]" if is_defined else "–"
            for row, is_defined in zip(indices.itertuples(), values["rmsea"].notna(), strict=True)
        ],
        "SRMR": list(indices["srmr"]),
    }


def build_status_column(rows: pd.DataFrame, key_column: str, keys: Iterable[str]) -> list[str]:
    """Return the suffix for each model's name, which marks a solution that is not admissible."""
    labels = {
        key: STATUS_LABELS[status] for key, status in zip(rows[key_column], rows["status"], strict=True)
    }
    return [f" ({labels[key]})" if labels[key] else "" for key in keys]
