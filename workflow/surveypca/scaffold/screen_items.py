"""Find the columns of a battery that are not items, and the rows whose checkboxes are not responses."""

import re
from collections import Counter
from statistics import median

import numpy as np
import pandas as pd

from surveypca.io.lexicon import is_nonresponse_label, normalize_text
from surveypca.io.parse_cells import factorize_column
from surveypca.io.readers.raw_table import RawTable
from surveypca.scaffold import parse_names, response_heuristics
from surveypca.scaffold.profile_columns import ColumnProfile
from surveypca.stats.survey.sample import Matrix, Vector
from surveypca.text import format_count, normalize_key, to_text

INSTRUCTION_PATTERN = re.compile(
    r"attention|\battn|\bcheck\b|quality control|\b(select|choose|mark|tick|click|answer|seleccione|marque|"
    r"selecione|cochez|selectionnez|wahlen|kreuzen|seleziona|kies|pilih)\b"
)
NONE_OPTION_PATTERN = re.compile(
    r"\b(none|nothing|ningun[oa]|nenhuma?|aucune?|nessun[oa]|kein\w* (davon|der)|geen van|hicbiri)\b"
)
COMPLETION_COLUMN_PATTERN = re.compile(r"(.* )?complete( \d+)?")  # REDCap's follows each form
INCOMPLETE_STATUSES = ("0", "incomplete", "false")
MIN_ROW_COUNT = 10


def find_derived_items(items: list[ColumnProfile], responses: Matrix) -> list[ColumnProfile]:
    """Return the totals and duplicates of other items."""
    distinct_counts = [len(np.unique(column)) for column in responses.T]
    stem_counts = Counter(parse_names.list_name_stems(item.name)[:1] for item in items)
    candidate_mask = [
        bool(parse_names.TOTAL_PATTERN.search(item.tokenized_name))
        or distinct_count > 1.5 * median(distinct_counts)
        or (len(stem_counts) == 2 and stem_counts[parse_names.list_name_stems(item.name)[:1]] == 1)
        for item, distinct_count in zip(items, distinct_counts, strict=True)
    ]
    return [items[index] for index in response_heuristics.find_derived_columns(responses, candidate_mask)]


def find_attention_checks(items: list[ColumnProfile], responses: Matrix) -> list[ColumnProfile]:
    """Return the items with one dominant response, and an instruction as wording or no correlation."""
    modal_proportions = np.array(
        [pd.Series(column).value_counts(normalize=True).max() for column in responses.T], float
    )
    typical_proportion = np.median(modal_proportions)
    instruction_counts = np.array(
        [len(INSTRUCTION_PATTERN.findall(_get_description(item))) for item in items]
    )
    has_instruction = instruction_counts > np.median(instruction_counts)  # the stem may have one too
    correlations = np.abs(response_heuristics.compute_pairwise_correlations(responses))
    np.fill_diagonal(correlations, 0)
    is_uncorrelated = correlations.max(axis=0) < min(0.25, np.median(correlations.max(axis=0)) / 2)
    is_check = (has_instruction & (modal_proportions > max(0.7, typical_proportion + 0.2))) | (
        is_uncorrelated & (modal_proportions > 0.8) & (typical_proportion < 0.5)
    )
    return [
        item for item, is_flagged in zip(items, is_check, strict=True) if is_flagged and not item.is_binary
    ]


def _get_description(item: ColumnProfile) -> str:
    return normalize_text(" ".join([item.tokenized_name, item.metadata.wording]))


def is_nonresponse_option(item: ColumnProfile) -> bool:
    """Return whether the name, wording or ticked text of a binary item ends in "Don't know" or the like."""
    texts = [item.tokenized_name, item.metadata.wording, *item.checked_labels]
    token_lists = [normalize_text(text).split() for text in texts]
    return any(
        is_nonresponse_label(" ".join(tokens[-length:])) for tokens in token_lists for length in range(1, 6)
    )


def find_exclusive_options(items: list[ColumnProfile], responses: Matrix) -> list[ColumnProfile]:
    """Return the options of a multiple choice that rule out the others, such as "None of these"."""
    if not all(item.is_binary for item in items):
        return []
    checked_mask = responses == np.fmax.reduce(responses)
    other_mask = checked_mask.sum(axis=1, keepdims=True) > checked_mask
    checked_counts, overlap_counts = checked_mask.sum(axis=0), (checked_mask & other_mask).sum(axis=0)
    expected_overlaps = checked_counts * other_mask.mean(axis=0)
    options = []
    for item, overlap_count, expected_overlap in zip(items, overlap_counts, expected_overlaps, strict=True):
        description = " ".join([_get_description(item), *map(normalize_text, item.checked_labels)])
        is_named = is_nonresponse_option(item) or NONE_OPTION_PATTERN.search(description)
        if overlap_count <= expected_overlap / 2 if is_named else not overlap_count and expected_overlap >= 8:
            options.append(item)
    # The indicators of a single choice all exclude each other.
    return options if np.count_nonzero(overlap_counts) >= 2 and len(items) - len(options) >= 2 else []


def list_cell_values(column: pd.Series) -> list[str]:
    return list(dict.fromkeys(map(to_text, factorize_column(column).distinct_values)))


def filter_unopened_forms(
    table: RawTable, last_item: str, unchecked_mask: Vector
) -> tuple[dict[str, list[str]], list[str]]:
    """Return a `where` and warnings for the rows whose boxes are all unchecked because they never saw them."""
    names = list(table.metadata)
    completion_columns = [
        name for name in names if COMPLETION_COLUMN_PATTERN.fullmatch(parse_names.tokenize_name(name))
    ]
    status_columns = (
        [name for name in completion_columns if names.index(name) > names.index(last_item)]
        or (completion_columns if len(completion_columns) == 1 else [])
        or [name for name in names if parse_names.tokenize_name(name) == "finished"]
    )
    if not status_columns:
        return {}, []
    name = status_columns[0]
    factorization = factorize_column(table.cells[name])
    incomplete_mask = factorization.broadcast_to_rows(
        np.array(
            [normalize_key(cell) in ("", *INCOMPLETE_STATUSES) for cell in factorization.distinct_values]
        )
    )
    if not (unopened_count := int((incomplete_mask & unchecked_mask).sum())):
        return {}, []
    if (~incomplete_mask).sum() < MIN_ROW_COUNT or (
        unchecked_mask[incomplete_mask].mean() < unchecked_mask[~incomplete_mask].mean() + 0.1
    ):
        return {}, [
            f"`{name}` is incomplete in {format_count(unopened_count, 'row')} with no box checked. They count "
            'as "no"; exclude them with `where` if the form was never opened.'
        ]
    return {name: list_cell_values(table.cells[name][~incomplete_mask])}, [
        f"`where` excludes {format_count(int(incomplete_mask.sum()), 'row')} whose `{name}` is incomplete. "
        f'In {unopened_count:,} of them no box is checked, which does not mean "no".'
    ]
