"""Select the items: a detected battery, or the columns that match --items."""

import re
import sys
from fnmatch import fnmatchcase

from surveypca.errors import InputError, suggest_close_match
from surveypca.io.readers.raw_table import find_columns
from surveypca.scaffold.detect_batteries import Battery, group_by_scale
from surveypca.scaffold.infer_scale import propose_scale
from surveypca.scaffold.profile_columns import ColumnProfile
from surveypca.text import format_count, format_quoted_list, normalize_key, truncate_middle

MAX_LISTED_BATTERIES = 40


def describe_battery(battery: Battery, scale_description: str = "") -> str:
    first_name, last_name = (
        truncate_middle(column.name, 32) for column in (battery.columns[0], battery.columns[-1])
    )
    scale_description = (
        "timers" if battery.is_timer_battery else scale_description or str(propose_scale(battery.columns))
    )
    details = (
        f"{len(battery.columns)} items, {scale_description}, {battery.median_response_count:,} responses each"
    )
    text = f"{first_name} .. {last_name} ({details})"
    question_text = battery.columns[0].metadata.wording
    return f"{text}: {truncate_middle(question_text, 50)}" if question_text else text


def select_battery(batteries: list[Battery], battery_number: int | None) -> Battery:
    if not batteries or (battery_number is None and all(battery.is_timer_battery for battery in batteries)):
        raise InputError("no adjacent columns share a response scale; specify the items with --items")
    ranked_batteries = sorted(batteries, key=lambda battery: -battery.ranking_score)
    print(f"{format_count(len(batteries), 'battery', 'batteries')}; * marks the default.")
    for list_number, battery in enumerate(batteries, 1):
        if battery in ranked_batteries[:MAX_LISTED_BATTERIES]:
            print(
                f"{'*' if battery is ranked_batteries[0] else ' '}{list_number:3}  {describe_battery(battery)}"
            )
    if len(batteries) > MAX_LISTED_BATTERIES:
        print(
            f"      and {len(batteries) - MAX_LISTED_BATTERIES} lower-ranked; specify other items with --items"
        )
    default_number = batteries.index(ranked_batteries[0]) + 1
    if battery_number is None and len(batteries) > 1 and sys.stdin.isatty():
        try:
            battery_number = int(input(f"Battery number [{default_number}]: ").strip() or default_number)
        except ValueError, EOFError:
            battery_number = 0
    battery_number = default_number if battery_number is None else battery_number
    if not 1 <= battery_number <= len(batteries):
        raise InputError(f"the battery number must be 1 to {len(batteries)}; nothing was written")
    return batteries[battery_number - 1]


def split_selectors(selectors: list[str], column_names: list[str]) -> list[str]:
    """Split `selectors` on commas, except those that are themselves a column name."""
    parts = (
        part
        for selector in selectors
        for part in ([selector] if find_columns(column_names, [selector]) else selector.split(","))
    )
    return [part.strip() for part in parts if part.strip()]


def match_columns(selector: str, column_names: list[str]) -> list[str]:
    """Return the column names that `selector` matches, as a name, a range or a glob pattern."""
    if name_indices := find_columns(column_names, [selector]):
        return [column_names[name_indices[selector]]]
    for separator_match in re.finditer(r"\.\.|:|-| to ", selector):
        endpoint_indices = find_columns(
            column_names,
            [selector[: separator_match.start()].strip(), selector[separator_match.end() :].strip()],
        )
        if len(endpoint_indices) == 2:
            return column_names[min(endpoint_indices.values()) : max(endpoint_indices.values()) + 1]
    if glob_matches := [
        name
        for name in column_names
        if fnmatchcase(normalize_key(name), normalize_key(selector).replace("[", "[[]"))
    ]:
        return glob_matches
    hint = suggest_close_match(selector, column_names)
    raise InputError(
        f"no column matches `{selector}`{hint}; the file has {format_quoted_list(column_names, 12)}"
    )


def select_compatible_columns(columns: list[ColumnProfile]) -> list[ColumnProfile]:
    """Return the `columns` that are on the most common scale.

    Binary and nominal items are kept together, as in a wealth index, except filtered items with few
    responses.
    """
    scale_groups = group_by_scale([column for column in columns if column.column_type != "other"] or columns)
    categorical_columns = [
        column
        for group in scale_groups
        for column in group
        if column.is_binary or propose_scale(group).scale_type == "nominal"
    ]
    if len(categorical_columns) < len(scale_groups[0]) or all(
        column.is_binary for column in categorical_columns
    ):
        return scale_groups[0]
    median_response_count = Battery(categorical_columns).median_response_count
    return [
        column
        for column in columns
        if column in categorical_columns and column.response_count >= 0.9 * median_response_count
    ]
