"""Detect sets of replicate weights from a file's column names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from surveypca.text import quote_yaml

ReplicationMethod = Literal["jk1", "jk2", "brr", "fay", "sdr", "bootstrap"]

NUMBERED_NAME_PATTERN = re.compile(r"(.*?\D)(\d{1,4})")
WEIGHT_PATTERN = r"(weights?|wg?h?t|wgt|w)"
METHOD_PATTERN = r"(rep(l(ic(ate)?)?)?|brr|jk(n|rep)?|jack(knife)?|boot(strap)?|sdr)"
# Stems that unambiguously denote a replicate weight, such as REPWTP, WTIREP, BRRWT and BSW.
UNAMBIGUOUS_STEM_PATTERN = re.compile(
    rf".*{METHOD_PATTERN}{WEIGHT_PATTERN}[a-z]?|.*(weights?|wg?h?t|wgt)[a-z]{{0,2}}{METHOD_PATTERN}|w{METHOD_PATTERN}|wrpp|rwg?t|wtbs|bsw(g?t)?"
)
# Ambiguous stems, which may denote another type of weight, such as weekly body weight.
AMBIGUOUS_STEM_PATTERN = re.compile(
    r".*(weight|wg?h?t|wgt|finalw|rakedw)[a-z]?|.*fin(al)?w[a-z]*|.*pw|rw|wm|brr|jk|replicate"
)
NON_SAMPLING_PATTERN = re.compile(
    r"body|growth|birth|baby|child|kg|lbs?|gain|loss|week|wk|day|month|visit|wave|self|over|under"
)
MIN_UNAMBIGUOUS_COUNT = 8
MIN_AMBIGUOUS_COUNT = 28

# Surveys whose column names determine the method. Maps (stem, replicate count) to (method, Fay's rho).
KNOWN_METHODS: dict[tuple[str, int], tuple[ReplicationMethod, float | None]] = {
    ("wfstr", 80): ("fay", 0.5),  # PISA to 2012
    ("wfsturwt", 80): ("fay", 0.5),  # PISA from 2015
    ("pwgtp", 80): ("sdr", None),  # the ACS, from the Census Bureau
    ("wgtp", 80): ("sdr", None),
    ("repwtp", 80): ("sdr", None),  # the ACS, from IPUMS
    ("repwt", 80): ("sdr", None),
    ("repwtp", 160): ("sdr", None),  # the CPS, from IPUMS
    ("repwt", 160): ("sdr", None),
    ("pwwgt", 160): ("sdr", None),  # the CPS, from the Census Bureau
    ("nweight", 60): ("jk1", None),  # RECS 2020
    ("brrwt", 96): ("fay", 0.5),  # RECS 2015
    ("rakedw", 80): ("jk2", None),  # CHIS
    ("personfinwt", 50): ("jk1", None),  # HINTS
    ("wtirep", 52): ("jk1", None),  # NHANES 1999–2000: interview, examination
    ("wtmrep", 52): ("jk1", None),
    ("wtpqrp", 52): ("fay", 0.3),  # NHANES III: interview, examination
    ("wtpxrp", 52): ("fay", 0.3),
}
# PIAAC's method differs by country, and is given in its column VEMETHOD.
VARIABLE_METHOD_STEMS = ("spfwt",)


@dataclass(frozen=True)
class ReplicateSet:
    columns: tuple[str, ...]
    weight: str | None = None  # the full-sample weight, if the names identify it
    type: ReplicationMethod | None = None
    rho: float | None = None

    @property
    def column_range(self) -> str:
        return f"{self.columns[0]}..{self.columns[-1]}"

    @property
    def setting(self) -> str:
        """The value of `design.replicates`, as YAML. An unknown method is the placeholder TYPE."""
        rho_setting = f", rho: {self.rho:g}" if self.rho else ""
        return f"{{columns: {quote_yaml(self.column_range)}, type: {self.type or 'TYPE'}{rho_setting}}}"


def detect_replicate_sets(names: Sequence[str]) -> list[ReplicateSet]:
    """Return each set of columns that is numbered consecutively from 1 and has a replicate-weight stem."""
    columns_by_stem: dict[str, dict[int, str]] = {}
    for name in names:
        if match := NUMBERED_NAME_PATTERN.fullmatch(name.strip()):
            columns_by_stem.setdefault(_normalize_name(match[1]), {}).setdefault(int(match[2]), name)
    name_by_key = {_normalize_name(name): name for name in names}
    detected_sets = []
    for stem, name_by_number in columns_by_stem.items():
        weight = name_by_number.pop(0, None) or _find_full_sample_weight(stem, name_by_key)
        if sorted(name_by_number) == list(range(1, len(name_by_number) + 1)) and _is_replicate_set(
            stem, len(name_by_number), weight
        ):
            method, rho = KNOWN_METHODS.get((stem, len(name_by_number)), (None, None))
            detected_sets.append(
                ReplicateSet(tuple(name for _, name in sorted(name_by_number.items())), weight, method, rho)
            )
    return detected_sets


def select_replicate_sets(replicate_sets: list[ReplicateSet], weight: str) -> list[ReplicateSet]:
    """Return the sets that may replicate `weight`: its own, else those of no known weight, else all."""
    key = _normalize_name(weight)
    matching_sets = [
        candidate for candidate in replicate_sets if _normalize_name(candidate.weight or "") == key
    ]
    return (
        matching_sets or [candidate for candidate in replicate_sets if not candidate.weight] or replicate_sets
    )


def _normalize_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _find_full_sample_weight(stem: str, name_by_key: dict[str, str]) -> str | None:
    weight_names_by_stem = {
        "wfstr": ["wfstuwt"],
        "wfsturwt": ["wfstuwt"],
        "repwtp": ["asecwt", "perwt"],
        "repwt": ["asecwth", "hhwt"],
        "brrwt": ["nweight"],
        "wtirep": ["wtint2yr"],
        "wtmrep": ["wtmec2yr"],
        "wtpqrp": ["wtpfqx6"],
        "wtpxrp": ["wtpfex6"],
    }
    return next(
        (name_by_key[name] for name in (*weight_names_by_stem.get(stem, []), stem) if name in name_by_key),
        None,
    )


def _is_replicate_set(stem: str, column_count: int, weight: str | None) -> bool:
    if column_count < MIN_UNAMBIGUOUS_COUNT:
        return False
    if (
        stem in VARIABLE_METHOD_STEMS
        or any(stem == known_stem for known_stem, _ in KNOWN_METHODS)
        or UNAMBIGUOUS_STEM_PATTERN.fullmatch(stem)
    ):
        return True
    if (
        column_count < MIN_AMBIGUOUS_COUNT
        or NON_SAMPLING_PATTERN.search(stem)
        or not AMBIGUOUS_STEM_PATTERN.fullmatch(stem)
    ):
        return False
    # weight1 to weight52 may be weekly body weights, even with a baseline weight0.
    return stem not in ("weight", "wt", "wgt", "wght") or (weight is not None and column_count in (80, 160))
