"""Recognise a sampling weight by its column name or variable label."""

import re
from typing import Literal

from surveypca.io.lexicon import normalize_text

WeightEvidence = Literal["strong", "weak", "none"]

# In order: DHS, WVS and EVS, Latin American statistical offices, PISA, TIMSS, NHANES, NHIS, GSS, the ACS
# and BRFSS.
PRODUCER_NAME_PATTERN = re.compile(
    r"[hm]?v005|s017a?|w_weight|gweight|f(ac(tor)?)?_?exp\w*|fex(_c\w*)?|expr|factor07|pondera|v1028|w_fstuwt|"
    r"(tot|hou|sen)wgt|wt(int|mec)(\dyr|prp)|wtpf(qx|ex)6|wtfa(_\w+)?|wtss\w*|p?wgtp|_?llcpwt"
)
WEIGHT_NAME_PATTERN = re.compile(
    r"(w|gewicht|peso|poids|weging|pond(er\w*)?|(weights?|wg?h?t|peso|poids|pond|gewicht)_\w+)\d*"
    r"|wt(?![pa]\d*(_|$))\w+|\w*(weights?|wg?h?t|gewicht)(\d*|_\w+)"
)
WEIGHT_WORD_PATTERN = re.compile(r"\bweight(s|ing)?\b|\b(wg?h?t|peso|poids|ponder\w+|weeg\w+)\b|gewicht")
SAMPLING_LABEL_PATTERN = re.compile(
    r"\b(sampl(e|ing)|survey|design|final|analysis|analytic|(post ?)?stratification|population|household|person|"
    r"case|raking|raked|sectional|longitudinal|interview|exam) (level )?weights?\b|"
    r"\bweight(ing)? (variable|factor)|\b(expansion|raising|grossing) (factor|weight)|"
    r"\bfa[ck]?t(or|eur) de (expans|ponder|elevac)|\bponderador|\bpeso (a?m(ue|o)stral|campionario)|"
    r"gewichtung|(design|personen|haushalts)gewicht|hochrechnungsfaktor|weegfactor"
)
BODY_WEIGHT_PATTERN = re.compile(
    r"body|birth|\bkg|kg\b|kilo|lbs?\b|pounds|\bgrams|\bloss|\blose|\bgain|(over|under) ?weight|bmx|"
    r"weighs|weight (of|for) (the )?(resp|child|age|height)|height|korper|corporal|nacer"
)


def rate_weight_evidence(name: str, wording: str) -> WeightEvidence:
    """Rate a column as a sampling weight. Weak evidence, such as the name `weight`, also fits other columns."""
    key, label = re.sub(r"\W+", "_", name.strip().casefold()), normalize_text(wording)
    if SAMPLING_LABEL_PATTERN.search(label) and len(label) < 150 and "replicate" not in label:
        return "strong"
    if BODY_WEIGHT_PATTERN.search(f"{normalize_text(name)} {label}"):
        return "none"
    has_weight_label = len(label) < 100 and WEIGHT_WORD_PATTERN.search(label)
    if PRODUCER_NAME_PATTERN.fullmatch(key) and (has_weight_label or label in ("", normalize_text(name))):
        return "strong"
    has_weight_name = len(key) < 30 and (
        WEIGHT_NAME_PATTERN.fullmatch(key) or PRODUCER_NAME_PATTERN.fullmatch(key)
    )
    if len(key) < 40 and SAMPLING_LABEL_PATTERN.search(normalize_text(name)):
        return "strong"
    return "weak" if has_weight_name or has_weight_label else "none"


def is_probable_weight(name: str, wording: str) -> bool:
    """Return whether a column whose values were not read is probably a sampling weight."""
    evidence = rate_weight_evidence(name, wording)
    return evidence == "strong" or (
        evidence == "weak" and bool(WEIGHT_NAME_PATTERN.fullmatch(re.sub(r"\W+", "_", name.casefold())))
    )
