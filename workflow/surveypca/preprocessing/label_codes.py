"""Detect labelled codes that misrepresent their labels' order or spacing."""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Literal

from surveypca.config.wave_spec import WaveSpec
from surveypca.errors import InputError
from surveypca.io.lexicon import get_label_sets, is_nonresponse
from surveypca.io.parse_cells import parse_number
from surveypca.io.readers.raw_table import ColumnMetadata
from surveypca.preprocessing.encode_item import EncodedItem
from surveypca.preprocessing.order_labels import order_labels
from surveypca.text import format_quoted_list, quote_yaml, to_text

CodeDefect = Literal["out of order", "unevenly spaced"]

MAX_LABEL_COUNT = 12


def find_code_defect(labels_by_code: Mapping[float, str], metadata: ColumnMetadata) -> CodeDefect | None:
    """Compare the scale points in `labels_by_code`, which is in code order, with their labels."""
    if not 3 <= len(labels_by_code) <= MAX_LABEL_COUNT:
        return None
    if _is_out_of_order(list(labels_by_code.values())):
        return "out of order"
    return "unevenly spaced" if _has_gaps(labels_by_code, metadata) else None


def _is_out_of_order(labels: list[str]) -> bool:
    """Return whether `labels` are in neither ascending nor descending order, if their order is known."""
    if not (label_order := order_labels(labels)):
        return False
    ascending_labels = list(label_order.values())
    for expected_labels in (ascending_labels, ascending_labels[::-1]):
        misplaced = [
            label for label, expected in zip(labels, expected_labels, strict=True) if label != expected
        ]
        is_interior_swap = len(misplaced) == 2 and not {labels[0], labels[-1]}.intersection(misplaced)
        if not misplaced or (is_interior_swap and len(labels) > 4 and _are_near_synonyms(*misplaced)):
            return False
    return True


def _are_near_synonyms(first: str, second: str) -> bool:
    """Return whether questionnaires may order two labels either way, as with "occasionally" and "sometimes"."""
    rank_pairs = ((label_set.get_rank(first), label_set.get_rank(second)) for label_set in get_label_sets())
    return any(left and right and abs(left - right) == 1 for left, right in rank_pairs)


def _has_gaps(labels_by_code: Mapping[float, str], metadata: ColumnMetadata) -> bool:
    """Return whether the codes are unevenly spaced, other than by design."""
    codes = list(labels_by_code)
    steps = [upper - lower for lower, upper in pairwise(codes)]
    if (
        len(set(steps)) == 1
        or any(code % 1 for code in codes)
        or codes == [-code for code in reversed(codes)]
    ):
        return False
    is_midpoint_missing = steps == steps[::-1] and metadata.get_label((codes[0] + codes[-1]) / 2)
    quantity_count = sum(_is_stated_by_label(code, label) for code, label in labels_by_code.items())
    return not is_midpoint_missing and quantity_count < len(codes) - 1 - (len(codes) > 4)


def _is_stated_by_label(code: float, label: str) -> bool:
    """Return whether `code` is the quantity that `label` states, as 4 is for "3–5 times"."""
    numbers = list(map(float, re.findall(r"\d+", label)))
    return bool(numbers) and min(numbers) <= code <= max(numbers)


def renumber_labels(labels: list[str]) -> dict[float, str]:
    """Return {new code: label} for `labels`, which are in code order. A descending scale stays descending."""
    label_order = order_labels(labels)
    if not label_order or (not _is_out_of_order(labels) and labels[0] != label_order[min(label_order)]):
        return {float(code): label for code, label in enumerate(labels, 1)}
    return label_order


def get_recode_key(code: float | str, label: str) -> str:
    """Return the key of a labelled code in `recode`: its label, unless that is empty or a number."""
    return label if label and parse_number(label) is None else to_text(code)


def validate_label_codes(
    spec: WaveSpec, encoded_items: list[EncodedItem], metadata: Mapping[str, ColumnMetadata]
) -> None:
    """Reject codes that contradict their labels, unless the study lists them under `values` or recodes them."""
    labels_by_item: dict[str, dict[float, str]] = {}
    defects: set[str] = set()
    for item in encoded_items:
        coding, item_metadata = item.coding, metadata[item.coding.item]
        responses = [response for response in item.responses if not response.missing_reason]
        if coding.recode or coding.file_scale.values or coding.file_scale.continuous or not responses:
            continue
        if item.continuous_values is not None or not all(response.label for response in responses):
            continue
        observed_codes = {response.code for response in responses}
        labels_by_code = dict(
            sorted(
                (code, label)
                for key, label in item_metadata.labels.items()
                if (code := parse_number(key)) is not None
                and (
                    code in observed_codes or (code in coding.file_scale.codes and not is_nonresponse(label))
                )
            )
        )
        defect = find_code_defect(labels_by_code, item_metadata)
        if defect and order_labels(list(labels_by_code.values())):
            labels_by_item[coding.item] = labels_by_code
            defects.add(defect)
    if labels_by_item:
        raise InputError(_describe_defects(spec, labels_by_item, " or ".join(sorted(defects))))


def _describe_defects(spec: WaveSpec, labels_by_item: dict[str, dict[float, str]], defect: str) -> str:
    labels_by_code = max(labels_by_item.values(), key=len)
    new_codes = {label: code for code, label in renumber_labels(list(labels_by_code.values())).items()}
    recode_entries = ", ".join(
        f"{quote_yaml(get_recode_key(code, label))}: {to_text(new_codes[label])}"
        for code, label in labels_by_code.items()
    )
    return "\n".join(
        [
            f"the codes of {format_quoted_list(list(map(spec.describe_column, labels_by_item)))} are {defect}: "
            + ", ".join(f'{to_text(code)} "{label}"' for code, label in labels_by_code.items()),
            f"To number the labels in order, set `scale: {{range: [{to_text(min(new_codes.values()))}, "
            f"{to_text(max(new_codes.values()))}]}}` and add to the wave:  recode: {{{recode_entries}}}",
            f"To use the codes as they are:  scale: {{values: [{', '.join(map(to_text, labels_by_code))}]}}",
        ]
    )
