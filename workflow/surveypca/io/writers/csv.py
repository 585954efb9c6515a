"""CSV serialization that guards against formula injection."""

import re

import pandas as pd

FORMULA_PATTERN = r"^(?=[=+\-@\t\r])(?![+-]?[\d.,]+$)"


def escape_formulas(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with an apostrophe before each string that a spreadsheet would evaluate as a formula."""
    escaped_columns = {}
    for name in table.select_dtypes(["str", "object"]):
        if (formula_mask := table[name].astype("str").str.match(r"[=+\-@\t\r]", na=False)).any():
            escaped_columns[str(name)] = table[name].mask(
                formula_mask, table[name][formula_mask].map(lambda text: re.sub(FORMULA_PATTERN, "'", text))
            )
    return table.assign(**escaped_columns)


def to_csv_bytes(table: pd.DataFrame) -> bytes:
    text = escape_formulas(table).to_csv(index=False, lineterminator="\n")
    # Excel needs a byte order mark (BOM) to detect UTF-8. ASCII omits it, because some parsers mishandle it.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")
