"""Detect item batteries: runs of adjacent columns that share a response scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from surveypca.preprocessing.detect_replicate_weights import detect_replicate_sets
from surveypca.preprocessing.detect_weights import is_probable_weight
from surveypca.preprocessing.order_labels import order_labels, order_labels_fuzzy
from surveypca.scaffold import parse_names
from surveypca.scaffold.profile_columns import ColumnProfile, merge_label_counts

MAX_COLUMN_GAP = 6  # columns allowed between two items, as in a file sorted by column name
RARE_CODE_PROPORTION = 0.03  # a category with a lower proportion may be unobserved in another item
SMALL_SAMPLE_SIZE = 100


@dataclass(frozen=True, eq=False)
class Battery:
    columns: list[ColumnProfile]
    is_alternative: bool = False  # an alternative partition of the same columns; never the default

    @property
    def median_response_count(self) -> int:
        return sorted(column.response_count for column in self.columns)[len(self.columns) // 2]

    @cached_property
    def label_counts(self) -> dict[str, int]:
        return merge_label_counts([column.label_counts for column in self.columns])

    @cached_property
    def complete_case_rate(self) -> float:
        """The proportion of rows with a response to every item."""
        observed_masks = [column.observed_mask for column in self.columns if column.observed_mask is not None]
        return float(np.logical_and.reduce(observed_masks).mean()) if observed_masks else 1.0

    @property
    def is_timer_battery(self) -> bool:
        return sum(column.is_timer for column in self.columns) > len(self.columns) / 2

    @cached_property
    def ranking_score(self) -> float:
        """The ranking score: high for long, complete, ordinal batteries; low for binary or continuous
        ones."""
        if self.is_alternative or self.is_timer_battery:
            return 0
        return min(len(self.columns), 30) * max(self.complete_case_rate, 0.01) * self._get_item_type_weight()

    def _get_item_type_weight(self) -> float:
        first_column = self.columns[0]
        if first_column.column_type == "quantity":
            is_slider = 99 <= max(column.maximum for column in self.columns) <= 101
            return 0.8 if is_slider and all(column.median >= 10 for column in self.columns) else 0.1
        if (
            first_column.column_type == "nominal"
            or len(self.label_counts or {point for column in self.columns for point in column.scale_points})
            <= 2
        ):
            return 0.1
        if first_column.column_type == "codes":
            return 0.2 if first_column.is_possibly_nominal else 1
        return 1 if first_column.metadata.order or order_labels_fuzzy(self.label_counts) else 0.3


def have_compatible_scales(first: ColumnProfile, second: ColumnProfile, are_siblings: bool = False) -> bool:
    """Return whether two columns could share a scale, allowing for unobserved categories.

    The criteria are looser if `are_siblings`, which means that the names indicate parts of one question.
    """
    if first.column_type != second.column_type or first.column_type == "other":
        return False
    if first.column_type == "text":
        return _have_compatible_labels(first, second, are_siblings)
    if first.column_type in ("nominal", "checkbox"):
        return are_siblings or first.column_type == "checkbox"
    if first.column_type == "quantity":
        return first.is_timer == second.is_timer
    first_keys, second_keys = first.point_label_keys, second.point_label_keys
    if first.code_defect or second.code_defect:
        if len(first_keys & second_keys) > len(first_keys | second_keys) / 2:
            return True
    elif first.has_ordinal_labels and first_keys == second_keys and first.scale_points != second.scale_points:
        return True
    if first.endpoint_labels and second.endpoint_labels:
        are_ordinal_siblings = (
            are_siblings
            and len(first.scale_points) > 2
            and not (first.is_possibly_nominal or second.is_possibly_nominal)
        )
        return first.scale_points == second.scale_points and (
            first.endpoint_labels == second.endpoint_labels or are_ordinal_siblings
        )
    is_small_sample = min(first.response_count, second.response_count) < SMALL_SAMPLE_SIZE and (
        are_siblings or not (first.is_binary or second.is_binary)
    )
    return all(
        _have_compatible_endpoint(first, second, endpoint_index, 2 if is_small_sample else int(are_siblings))
        for endpoint_index in (0, -1)
    )


def _have_compatible_labels(first: ColumnProfile, second: ColumnProfile, are_siblings: bool) -> bool:
    shared_keys, all_keys = first.label_keys & second.label_keys, first.label_keys | second.label_keys
    if len(shared_keys) > len(all_keys) / 2:
        return True
    label_counts = merge_label_counts([first.label_counts, second.label_counts])
    if are_siblings:
        return len(shared_keys) >= 2 or bool(order_labels(list(label_counts)))
    return bool(shared_keys and order_labels_fuzzy(label_counts))


def _have_compatible_endpoint(
    first: ColumnProfile, second: ColumnProfile, endpoint_index: int, tolerance: int
) -> bool:
    """Return whether the endpoints at `endpoint_index` differ by at most `tolerance`, or by rare codes
    only."""
    low, high = sorted([first.scale_points[endpoint_index], second.scale_points[endpoint_index]])
    if high - low <= tolerance:
        return True
    wider_column = (
        first if first.scale_points[endpoint_index] == (low if endpoint_index == 0 else high) else second
    )
    extra_codes = [
        code for code in wider_column.scale_points if (code < high if endpoint_index == 0 else code > low)
    ]
    are_ordinal = min(len(first.scale_points), len(second.scale_points)) > 3
    return (
        are_ordinal
        and high - low <= 2
        and sum(map(wider_column.get_code_proportion, extra_codes)) < RARE_CODE_PROPORTION
    )


def assign_name_stems(columns: Sequence[ColumnProfile]) -> dict[ColumnProfile, str]:
    """Map each column to its first name stem that a nearby compatible column shares, or to ""."""
    stems_by_column = {}
    for index, column in enumerate(columns):
        neighbours = [
            *columns[max(0, index - MAX_COLUMN_GAP) : index],
            *columns[index + 1 : index + 1 + MAX_COLUMN_GAP],
        ]
        stems_by_column[column] = ""
        for stem in parse_names.list_name_stems(column.name):
            stem_neighbours = (
                neighbour for neighbour in neighbours if stem in parse_names.list_name_stems(neighbour.name)
            )
            if any(
                have_compatible_scales(column, neighbour, are_siblings=True) for neighbour in stem_neighbours
            ):
                stems_by_column[column] = stem
                break
    return stems_by_column


def find_batteries(columns: list[ColumnProfile]) -> list[Battery]:
    """Return the batteries in file order, followed by alternative partitions of their columns."""
    replicate_columns = {
        name
        for replicate_set in detect_replicate_sets([column.name for column in columns])
        for name in replicate_set.columns
    }
    candidates = [
        column for column in columns if column.name not in replicate_columns and _is_item_candidate(column)
    ]
    column_indices = {column: index for index, column in enumerate(columns)}
    stems = assign_name_stems(candidates)
    runs: list[list[ColumnProfile]] = []
    open_runs: list[list[ColumnProfile]] = []  # by their last column
    for column in candidates:
        open_runs = [
            run for run in open_runs if column_indices[column] - column_indices[run[-1]] <= MAX_COLUMN_GAP + 1
        ]
        for run in reversed(open_runs):
            if _can_extend_run(
                run,
                column,
                stems,
                _has_intervening_column(
                    columns[column_indices[run[-1]] + 1 : column_indices[column]], column
                ),
            ):
                open_runs.remove(run)
                break
        else:
            runs.append(run := [])
        run.append(column)
        open_runs.append(run)
    runs = _merge_enclosed_items(runs, column_indices)
    batteries = [Battery(run) for run in runs if len(run) >= 3] or [
        Battery(run) for run in runs if len(run) == 2
    ]
    return (
        batteries
        + _split_into_subscales(batteries, stems)
        + _merge_adjacent_batteries(batteries, column_indices)
    )


def _is_item_candidate(column: ColumnProfile) -> bool:
    if (
        column.column_type == "other"
        or parse_names.NON_ITEM_PATTERN.fullmatch(column.tokenized_name)
        or parse_names.DISPLAY_ORDER_PATTERN.search(column.tokenized_name)
    ):
        return False
    return column.column_type != "quantity" or not (
        parse_names.ID_PATTERN.fullmatch(column.tokenized_name)
        or is_probable_weight(column.name, column.metadata.wording)
    )


def _has_intervening_column(intervening_columns: list[ColumnProfile], column: ColumnProfile) -> bool:
    """Return whether an unrelated column intervenes. Totals, comment fields and constant items do not."""
    column_stems = set(parse_names.list_name_stems(column.name))
    return any(
        not (intervening_column.column_type == "other" or intervening_column.is_almost_constant)
        or column_stems.isdisjoint(parse_names.list_name_stems(intervening_column.name))
        for intervening_column in intervening_columns
        if not parse_names.TOTAL_PATTERN.search(intervening_column.tokenized_name)
    )


def _can_extend_run(
    run: list[ColumnProfile], column: ColumnProfile, stems: dict[ColumnProfile, str], has_gap: bool
) -> bool:
    last_column = run[-1]
    question_stem, previous_stem = (
        stem if parse_names.is_question_stem(stem) else "" for stem in (stems[column], stems[last_column])
    )
    if question_stem != previous_stem:
        return False
    if column.name != (base_name := parse_names.strip_duplicate_suffix(column.name)) and any(
        parse_names.strip_duplicate_suffix(member.name) == base_name for member in run
    ):
        return False  # a second matrix question with the same row labels
    are_siblings = bool(question_stem)
    if has_gap and not are_siblings:
        is_sorted_by_name = (
            column.endpoint_labels
            and len(column.scale_points) > 2
            and last_column.name[:3] == column.name[:3]
        )
        is_interleaved = stems[column] == stems[last_column] and stems[column][-1:].isalpha()
        if not ((is_sorted_by_name and last_column.endpoint_labels) or is_interleaved):
            return False
    recent_columns = run[-3:]
    if column.column_type == "codes" and not _has_same_respondent_base(recent_columns, column, are_siblings):
        return False
    return any(have_compatible_scales(member, column, are_siblings) for member in recent_columns)


def _has_same_respondent_base(run: list[ColumnProfile], column: ColumnProfile, are_siblings: bool) -> bool:
    """Return whether `column` has the same respondent base as `run`, with no filter or split ballot.

    One item may have no nonresponse although the others have much. But an item with far fewer responses than
    every preceding item is a filtered follow-up, such as item 10 of the PHQ.
    """
    is_follow_up = len(run) > 1 and column.response_count < 0.75 * min(
        member.response_count for member in run
    )
    for member in run:
        if member.observed_mask is None or column.observed_mask is None:
            return True
        intersection_size, union_size = (
            (member.observed_mask & column.observed_mask).sum(),
            (member.observed_mask | column.observed_mask).sum(),
        )
        use_low_threshold = not is_follow_up and (
            are_siblings or member.observed_mask.all() or column.observed_mask.all()
        )
        if (
            intersection_size
            >= (0.3 if union_size <= SMALL_SAMPLE_SIZE else 0.45 if use_low_threshold else 0.75) * union_size
        ):
            return True
    return False


def _merge_enclosed_items(
    runs: list[list[ColumnProfile]], column_indices: dict[ColumnProfile, int]
) -> list[list[ColumnProfile]]:
    """Merge each single, differently named column into the compatible run that surrounds it."""
    singletons_by_index = {column_indices[run[0]]: run for run in runs if len(run) == 1}
    for run in runs:
        enclosed_indices = range(column_indices[run[0]], column_indices[run[-1]]) if len(run) > 2 else ()
        for index in enclosed_indices:
            if (
                singletons_by_index.get(index)
                and have_compatible_scales(run[0], singletons_by_index[index][0])
                and _has_same_respondent_base(run, singletons_by_index[index][0], False)
            ):
                run.append(singletons_by_index.pop(index)[0])
        run.sort(key=column_indices.__getitem__)
    return runs


def _split_into_subscales(batteries: list[Battery], stems: dict[ColumnProfile, str]) -> list[Battery]:
    """Split each battery into the subscales that its name stems indicate."""
    subscales = []
    for battery in batteries:
        stem_groups = [
            list(stem_group) for stem, stem_group in groupby(battery.columns, stems.__getitem__) if stem
        ]
        subscales += [
            Battery(stem_group, is_alternative=True)
            for stem_group in stem_groups
            if 3 <= len(stem_group) < len(battery.columns)
        ]
    return subscales


def _merge_adjacent_batteries(
    batteries: list[Battery], column_indices: dict[ColumnProfile, int]
) -> list[Battery]:
    """Concatenate consecutive batteries on the same scale, which may be subscales of one inventory."""
    sequences: list[list[Battery]] = []
    for battery in batteries:
        first_column, previous_column = (
            battery.columns[0],
            sequences[-1][-1].columns[-1] if sequences else None,
        )
        if (
            previous_column
            and first_column.column_type in ("codes", "text")
            and column_indices[first_column] == column_indices[previous_column] + 1
            and have_compatible_scales(previous_column, first_column)
        ):
            sequences[-1].append(battery)
        else:
            sequences.append([battery])
    return [
        Battery([column for battery in sequence for column in battery.columns], is_alternative=True)
        for sequence in sequences
        if len(sequence) > 1
    ]


def group_by_scale(columns: Sequence[ColumnProfile]) -> list[list[ColumnProfile]]:
    """Partition `columns` into groups that share a scale, largest group first."""
    stems = assign_name_stems(columns)
    groups: list[list[ColumnProfile]] = []

    def matches_group(column: ColumnProfile, members: list[ColumnProfile]) -> bool:
        return column.column_type != "nominal" and any(
            have_compatible_scales(
                column, member, parse_names.is_question_stem(stems[column]) and stems[column] == stems[member]
            )
            for member in members[:20]
        )

    for column in columns:
        if (
            matching_group := next((group for group in groups if matches_group(column, group)), None)
        ) is None:
            groups.append(matching_group := [])
        matching_group.append(column)
    return sorted(groups, key=len, reverse=True)
