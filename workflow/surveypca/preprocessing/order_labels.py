"""Infer the order of text response labels. An ambiguous order is reported as None."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise, takewhile
from math import inf
from operator import eq

from surveypca.io.lexicon import (
    OrdinalLabelSet,
    get_label_sets,
    get_yes_no_label_sets,
    has_degree_word,
    load_lexicons,
    make_phrase_key,
    normalize_text,
)
from surveypca.text import normalize_key

NUMBERED_LABEL_PATTERNS = [
    re.compile(r"([-+]?\d+)(?:$|\s*[-=.:)]\s*[^\d\s].*|\s+\(.*)"),  # 4, 4 - Agree, 4 (Agree)
    re.compile(r"[(\[]([-+]?\d+)[)\]].*"),  # (4) Agree
    re.compile(r".*[(\[]([-+]?\d+)[)\]]"),  # Agree (4)
    re.compile(r"([-+]?\d+)\s+\D+"),  # 4 Agree
    re.compile(r"\D+?(?:\s*[=:]\s*|\s+-\s+|\s+)([-+]?\d+)"),  # Agree = 4, Agree 4
]
TIME_UNIT_PATTERN = re.compile(r"\b(times?|seconds?|minutes?|hours?|days?|weeks?|months?|years?)\b")
NUMBER_PATTERN = re.compile(r"(\d{1,3}(?:[,. ]\d{3})+(?!\d))|(\d+(?:[.,]\d+)?)")
UPPER_BOUND_PATTERN = re.compile(
    r"[<≤]|\b(under|below|less|fewer|up to|younger|menos|moins|unter|weniger|meno|minder|kurang)\b|以下"
)
LOWER_BOUND_PATTERN = re.compile(
    r"[>≥+]|\b(over|above|more|older|plus|m[aá]s|mais|[uü]ber|mehr|più|oltre|meer|lebih)\b|以上"
)
STOP_WORDS = frozenset(
    ["to", "than", "or", "and", "a", "de", "o", "ou", "bis", "als", "oder", "di", "tot", "dan", "of"]
)
MAX_UNKNOWN_PROPORTION = 0.02  # an unknown label up to this proportion of responses is treated as a typo


@dataclass(frozen=True)
class LabelOrder:
    values: dict[float, str]  # {code: label}, in ascending order
    misspellings: dict[str, float] = field(default_factory=dict)  # {misspelled label: code}
    unknown_labels: list[str] = field(default_factory=list)  # rare labels that are not on the scale


def order_labels(labels: Sequence[str]) -> dict[float, str] | None:
    """Return {code: label} in ascending order, or None if the order of `labels` is unknown."""
    return _order_labels_cached(tuple(sorted(labels)))


@lru_cache(maxsize=2**12)
def _order_labels_cached(labels: tuple[str, ...]) -> dict[float, str] | None:
    if len(labels) < 2:
        return None
    return (
        _order_by_embedded_codes(labels)
        or _order_by_lexicon(labels)
        or _order_by_endpoint_labels(labels)
        or _order_by_intervals(labels)
    )


def is_yes_label_first(labels: Sequence[str]) -> bool | None:
    """Return whether the first of two labels means "yes"; None unless they are a yes/no pair."""
    for label_set in get_yes_no_label_sets():
        ranks = [label_set.get_rank(label) for label in labels]
        if ranks in ([0, 1], [1, 0]):
            return ranks == [1, 0]
    return None


def order_labels_fuzzy(label_counts: Mapping[str, int]) -> LabelOrder | None:
    """Order the labels in `label_counts`, tolerating misspellings and a few rare unknown labels."""
    labels = sorted(label_counts, key=lambda label: -label_counts[label])
    if labels_by_code := order_labels(labels):
        return LabelOrder(labels_by_code)
    if len(labels) < 3:
        return None
    max_rare_count = max(2, MAX_UNKNOWN_PROPORTION * sum(label_counts.values()))
    label_set = max(
        _iter_label_sets(labels),
        key=lambda candidate: sum(candidate.get_rank(label) is not None for label in labels),
    )
    known_ranks = {label: rank for label in labels if (rank := label_set.get_rank(label)) is not None}
    if len(known_ranks) < max(2, len(labels) / 2) or len(set(known_ranks.values())) < len(known_ranks):
        common_labels = [label for label in labels if label_counts[label] > max_rare_count]
        return _exclude_unknown_labels(order_labels(common_labels), {}, labels[len(common_labels) :])
    labels_by_rank = {rank: label for label, rank in known_ranks.items()}
    misspellings, unknown_labels = {}, []
    for label in labels:
        if label in known_ranks:
            continue
        if (rank := _match_misspelling(label, label_set, known_ranks)) is None:
            unknown_labels.append(label)
        elif labels_by_rank.setdefault(rank, label) != label:
            misspellings[label] = labels_by_rank[rank]
    if any(label_counts[label] > max_rare_count for label in unknown_labels):
        return None
    return _exclude_unknown_labels(
        _assign_codes(list(labels_by_rank.values()), list(labels_by_rank), label_set),
        misspellings,
        unknown_labels,
    )


def _exclude_unknown_labels(
    labels_by_code: dict[float, str] | None, misspellings: dict[str, str], unknown_labels: list[str]
) -> LabelOrder | None:
    """Build a LabelOrder that excludes `unknown_labels`, or return None if excluding them is unsafe.

    An unknown label with a degree word may be a rare endpoint of the scale, so it is never excluded.
    """
    if (
        not labels_by_code
        or len(unknown_labels) > 3
        or (
            unknown_labels
            and len(labels_by_code) < 3
            and is_yes_label_first(list(labels_by_code.values())) is None
        )
    ):
        return None
    scale_tokens = {
        token
        for label in labels_by_code.values()
        for token in normalize_text(label).split()
        if len(token) > 3
    }
    if any(
        has_degree_word(label) or scale_tokens.intersection(normalize_text(label).split())
        for label in unknown_labels
    ):
        return None
    codes_by_label = {label: code for code, label in labels_by_code.items()}
    return LabelOrder(
        labels_by_code,
        {misspelling: codes_by_label[correct_label] for misspelling, correct_label in misspellings.items()},
        unknown_labels,
    )


def _match_misspelling(label: str, label_set: OrdinalLabelSet, known_ranks: Mapping[str, int]) -> int | None:
    """Return the rank of the phrase at edit distance 1 from `label`, if that rank is unique."""
    key = make_phrase_key(label)
    ranks_by_phrase = label_set.ranks | {make_phrase_key(text): rank for text, rank in known_ranks.items()}
    ranks_by_phrase |= {"neutral": 0} if label_set.midpoint_pattern else {}
    matching_ranks = {
        rank
        for phrase, rank in ranks_by_phrase.items()
        if len(phrase) >= 5 and _is_edit_distance_one(key, phrase)
    }
    return matching_ranks.pop() if len(matching_ranks) == 1 and key.isascii() else None


def _is_edit_distance_one(first: str, second: str) -> bool:
    """Return whether the Damerau–Levenshtein distance is at most 1.

    The first letters must match, so that "wildly" is not read as "mildly".
    """
    if abs(len(first) - len(second)) > 1 or first[:1] != second[:1]:
        return False
    prefix_length = len(list(takewhile(bool, map(eq, first, second, strict=False))))
    first, second = first[prefix_length:], second[prefix_length:]
    transposition = first[1:2] + first[:1] + first[2:]
    return second in (first[1:], transposition) or second[1:] in (first, first[1:])


def _order_by_embedded_codes(labels: Sequence[str]) -> dict[float, str] | None:
    keys = [normalize_key(label) for label in labels]
    if len({unit.rstrip("s") for key in keys for unit in TIME_UNIT_PATTERN.findall(key)}) > 1:
        patterns = NUMBERED_LABEL_PATTERNS[:3]  # the number in "2 times a week" is not a code
    else:
        patterns = NUMBERED_LABEL_PATTERNS
    labels_by_code = {}
    for label, key in zip(labels, keys, strict=True):
        code_match = next(filter(None, (pattern.fullmatch(key) for pattern in patterns)), None)
        if not code_match:
            return None
        labels_by_code[float(code_match[1])] = label
    is_compact_range = max(labels_by_code) - min(labels_by_code) <= max(10, len(labels_by_code))
    return (
        dict(sorted(labels_by_code.items()))
        if len(labels_by_code) == len(labels) and is_compact_range
        else None
    )


def _order_by_lexicon(labels: Sequence[str]) -> dict[float, str] | None:
    for label_set in _iter_label_sets(labels):
        if label_set.get_rank(labels[0]) is None:
            continue
        ranks = [rank for label in labels if (rank := label_set.get_rank(label)) is not None]
        if len(set(ranks)) == len(labels):
            return _assign_codes(labels, ranks, label_set)
    return None


def _order_by_endpoint_labels(labels: Sequence[str]) -> dict[float, str] | None:
    """Order an endpoint-labelled scale, such as "Not at all", 2, 3, 4, "Very much"; a midpoint may be
    labelled."""
    numerals_by_code = {float(label): label for label in labels if re.fullmatch(r"\d{1,2}", label)}
    text_labels = _order_by_lexicon(
        [label for label in labels if label not in numerals_by_code.values()] or [""]
    )
    if len(numerals_by_code) < 2 or not text_labels:
        return None
    codes = [float(code) for code in range(int(min(numerals_by_code)) - 1, int(max(numerals_by_code)) + 2)]
    unassigned_codes = [code for code in codes if code not in numerals_by_code]
    if len(text_labels) < 2 or len(unassigned_codes) != len(text_labels) or codes[0] not in (0, 1):
        return None
    return dict(
        sorted((numerals_by_code | dict(zip(unassigned_codes, text_labels.values(), strict=True))).items())
    )


def _iter_label_sets(labels: Sequence[str]) -> Iterator[OrdinalLabelSet]:
    """Yield the lexicon's scales, then one for an adjective that `labels` modify, as in "not at all
    tired"."""
    yield from get_label_sets()
    keys = [make_phrase_key(label) for label in labels]
    for language in load_lexicons():
        modifiers = tuple(filter(None, [*language.intensifier_ranks, *language.negation_ranks]))
        modified_keys = [key for key in keys if key.startswith(modifiers)]
        adjective_counts = Counter(
            key[len(modifier) :]
            for key in modified_keys
            for modifier in modifiers
            if key.startswith(modifier)
        )
        for adjective, frequency in adjective_counts.most_common(1):
            if frequency > 1 and len(labels) > 2 and adjective:
                yield language.build_bipolar_label_set(
                    [adjective], [prefix + adjective for prefix in ("un", "in", "dis", "on")]
                )


def _assign_codes(
    labels: Sequence[str], ranks: Sequence[int], label_set: OrdinalLabelSet
) -> dict[float, str]:
    """Code `labels` by rank. On a bipolar scale, reserve a code for an unobserved mirror-image category."""
    scale_ranks = set(ranks)
    positive_ranks, mirrored_negative_ranks = (
        {rank for rank in ranks if rank > 0},
        {-rank for rank in ranks if rank < 0},
    )
    if (
        label_set.midpoint_pattern
        and positive_ranks
        and mirrored_negative_ranks
        and (positive_ranks < mirrored_negative_ranks or mirrored_negative_ranks < positive_ranks)
        and not _is_unipolar(labels, ranks)
    ):
        scale_ranks |= {-rank for rank in ranks}
    codes = [float(sorted(scale_ranks).index(rank) + 1) for rank in ranks]
    return dict(sorted(zip(codes, labels, strict=True)))


def _is_unipolar(labels: Sequence[str], ranks: Sequence[int]) -> bool:
    """Return whether the scale is unipolar with no midpoint, as in "not at all important" to "very
    important"."""
    negation_prefixes = tuple(
        template.partition("{}")[0]
        for language in load_lexicons()
        for template in language.negation_ranks
        if template[0] != "{"
    )
    negative_keys = [make_phrase_key(label) for label, rank in zip(labels, ranks, strict=True) if rank < 0]
    return 0 not in ranks and all(key.startswith(negation_prefixes) for key in negative_keys)


def _order_by_intervals(labels: Sequence[str]) -> dict[float, str] | None:
    """Order non-overlapping numeric intervals in one unit, such as "under 18", "18 - 29" and "65+"."""
    intervals, units = [], set()
    for label in labels:
        text = re.sub(r"\(\D*\)", "", normalize_key(label))
        bounds = [
            float(re.sub(r"\D", "", grouped_digits))
            if grouped_digits
            else float(decimal_text.replace(",", "."))
            for grouped_digits, decimal_text in NUMBER_PATTERN.findall(text)
        ]
        if normalize_text(text) in ("none", "never"):
            bounds, text = [0.0], ""
        if not 1 <= len(bounds) <= 2 or re.match(r"-\d", text):
            return None
        low = -inf if len(bounds) == 1 and UPPER_BOUND_PATTERN.search(text) else bounds[0]
        high = inf if len(bounds) == 1 and LOWER_BOUND_PATTERN.search(text) else bounds[-1]
        intervals.append((low, high, label))
        tokens = normalize_text(
            NUMBER_PATTERN.sub(" ", LOWER_BOUND_PATTERN.sub(" ", UPPER_BOUND_PATTERN.sub(" ", text)))
        ).split()
        units.add(frozenset(token.rstrip("s") for token in tokens if token not in STOP_WORDS))
    intervals.sort()
    are_disjoint = all(
        lower_interval[1] <= upper_interval[0] and lower_interval[:2] != upper_interval[:2]
        for lower_interval, upper_interval in pairwise(intervals)
    )
    has_interval_or_unit = any(low < high for low, high, _ in intervals) or units != {frozenset()}
    if not (are_disjoint and has_interval_or_unit) or len(units - {frozenset()}) > 1:
        return None
    return {float(code): label for code, (_, _, label) in enumerate(intervals, 1)}
